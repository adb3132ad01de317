"""Installing a skill's Python packages into a virtual environment."""

import json
import platform
import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from arcli.core.errors import ArcliError
from arcli.scaffold.installer import Installer
from arcli.scaffold.pins import Pins

_STARTUP = Path(__file__).with_name("startup") / "python_startup.py"
# Python runs a line of a .pth file that starts with `import`.
_STARTUP_LINE = "import arcli_startup; arcli_startup.add_loaded_skills()\n"
_MINOR_VERSIONS = range(20, 8, -1)
_PRINT_VERSION = "import platform; print(platform.python_version())"


def install_python(pins: Pins, venv: Path, installer: Installer) -> Pins:
    """Install the pinned versions, or where there are none, choose versions and pin them."""
    wanted = [str(each) for each in pins.wanted.packages if each.ecosystem == "python"]
    if not wanted:
        return pins
    folder = venv.parent
    python = _interpreter(SpecifierSet(pins.wanted.requires_python), folder, installer)
    failure = "Python could not create a virtual environment."
    installer.run([python, "-I", "-m", "venv", venv], folder, failure)
    report = folder / "pip-report.json"
    command = [str(venv / "bin" / "python"), "-I", "-m", "pip", "install", "--no-user"]
    command += ["--no-input", "--disable-pip-version-check", "--report", str(report)]
    command += _version_options(pins, folder)
    installer.run([*command, "--", *wanted], folder, "pip could not install the packages.")
    installed = json.loads(report.read_bytes())["install"]
    # It holds the address of each download.
    report.unlink()
    for packages in venv.glob("lib/*/site-packages"):
        shutil.copyfile(_STARTUP, packages / "arcli_startup.py")
        (packages / "arcli_startup.pth").write_text(_STARTUP_LINE)
    if pins.python is not None:
        return pins
    versions = {}
    from_source = []
    for item in installed:
        name = str(canonicalize_name(item["metadata"]["name"]))
        versions[name] = item["metadata"]["version"]
        if not item["download_info"]["url"].endswith(".whl"):
            from_source.append(name)
    return replace(
        pins, python=dict(sorted(versions.items())), from_source=tuple(sorted(from_source))
    )


def _version_options(pins: Pins, folder: Path) -> Sequence[str]:
    if pins.python is None:
        return ["--prefer-binary"]
    # As constraints, so that a package which only another system needs is left out here.
    constraints = folder / "constraints.txt"
    constraints.write_text("".join(f"{name}=={version}\n" for name, version in pins.python.items()))
    options = ["--constraint", str(constraints), "--only-binary", ":all:"]
    if pins.from_source:
        options += ["--no-binary", ",".join(pins.from_source)]
    return options


def _interpreter(required: SpecifierSet, folder: Path, installer: Installer) -> str:
    """arcli's own Python if the skill accepts it, and otherwise the newest on PATH that fits."""
    if required.contains(platform.python_version(), prereleases=True):
        return sys.executable
    for minor in _MINOR_VERSIONS:
        python = installer.which(f"python3.{minor}")
        if python is None:
            continue
        try:
            version = installer.run([python, "-I", "-c", _PRINT_VERSION], folder, "")
        except ArcliError:
            # pyenv puts a program on PATH even for a version that is not selected.
            continue
        if required.contains(version.strip(), prereleases=True):
            return python
    raise ArcliError(
        f"The skill's scripts need Python {required}, and there is none on PATH.",
        "Install one, so that a command such as `python3.13` starts it.",
    )
