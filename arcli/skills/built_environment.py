"""Where a skill's packages are installed, and the record of what is there."""

import json
import os
from hashlib import sha256
from pathlib import Path

from arcli.core.files import absolute, write_atomically
from arcli.core.folders import data_folder
from arcli.core.frozen import frozen

FORMAT = 1
# The user's own skills. Every project finds them, so their environments belong to no project.
HOME_FOLDERS = (".agents/skills", ".claude/skills")


@frozen(slots=True)
class BuiltEnvironment:
    folder: Path
    # Identifies the pins that it was built from.
    fingerprint: str

    @property
    def python(self) -> Path:
        """The virtual environment. It is absent if the skill has no Python packages."""
        return self.folder / "python"

    @property
    def node(self) -> Path:
        """What holds `node_modules`. It is absent if the skill has no npm packages."""
        return self.folder / "node"

    @property
    def node_startup(self) -> Path:
        return self.node / "node_startup.cjs"

    @property
    def bin_folders(self) -> tuple[Path, Path]:
        """Where its packages put their programs. Either may be absent."""
        return self.python / "bin", self.node / "node_modules" / ".bin"


@frozen(slots=True)
class EnvironmentPlace:
    """A skill's entry under `environments` in a lock file."""

    # The folder of the lock file.
    root: Path
    # The skill's folder from there, or its name if it lies elsewhere.
    key: str

    @property
    def id(self) -> str:
        return sha256(os.fsencode(f"{self.root.resolve()}\0{self.key}")).hexdigest()[:16]

    @property
    def folder(self) -> Path:
        """Among arcli's data, which a model cannot write. Each build has a folder in it."""
        return data_folder() / "environments" / self.id

    def current(self) -> BuiltEnvironment | None:
        """The build in use, if there is one."""
        try:
            record = json.loads((self.folder / "current.json").read_bytes())
            built = BuiltEnvironment(self.folder / record["build"], record["fingerprint"])
            if record["format"] == FORMAT and built.folder.is_dir():
                return built
        except (OSError, ValueError, KeyError, TypeError):
            pass
        return None

    def make_current(self, built: BuiltEnvironment) -> None:
        record = {
            "format": FORMAT,
            "root": str(self.root),
            "skill": self.key,
            "build": built.folder.name,
            "fingerprint": built.fingerprint,
        }
        write_atomically(self.folder / "current.json", json.dumps(record) + "\n")


def environment_place(name: str, folder: Path, project_root: Path) -> EnvironmentPlace:
    """Where the pins of the skill in `folder` are recorded, and its packages installed."""
    folder = absolute(folder)
    # The skill's own folder may be a link, and is then known by the link.
    parent = folder.parent.resolve()
    for home_folder in HOME_FOLDERS:
        if parent == (Path.home() / home_folder).resolve():
            return EnvironmentPlace(Path.home() / home_folder, folder.name)
    root = project_root.resolve()
    if parent.is_relative_to(root):
        return EnvironmentPlace(root, (parent / folder.name).relative_to(root).as_posix())
    return EnvironmentPlace(root, name)
