"""Let the one Python that leads PATH import the packages of every loaded skill."""

import os
import site
import sys


def add_loaded_skills() -> None:
    """A skill's own script gets that skill's packages first, as versions may differ."""
    script = os.path.realpath(sys.argv[0])
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    for name, value in sorted(os.environ.items()):
        if not name.startswith("ARCLI_SKILL_"):
            continue
        environment, _, skill = value.partition("\n")
        packages = f"{environment}/python/lib/{version}/site-packages"
        # Importing pathlib would slow every start.
        if packages in sys.path or not os.path.isdir(packages):  # noqa: PTH112
            continue
        position = len(sys.path)
        if script.startswith(skill + os.sep):
            position = sys.path.index(site.getsitepackages()[0])
        sys.path.insert(position, packages)
        site.addsitedir(packages)
