"""Starting pip, npm and Python so that neither a key nor the project's files reach them."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from arcli.core.errors import ArcliError
from arcli.core.secrets import child_environment, redact

# These are passed even with a login in them. Without its private index, pip would look for the
# same names in the public one.
_ADDRESS_VARIABLE = (
    r"(?i)pip_(?:index_url|extra_index_url|find_links|proxy)"
    r"|npm_config_(?:registry|proxy|https_proxy)|(?:https?|all)_proxy"
)
# These would load other code into an installer, or make it install elsewhere.
_UNWANTED_VARIABLE = (
    r"(?i)python(?:path|home)|node_(?:options|path)|arcli_skill_.*"
    r"|pip_(?:target|prefix|root|user|python|requirement|editable)"
)
_SHOWN_LINES = 15


class Installer:
    """Runs programs for the project at `project_root`, where a model may have written anything."""

    def __init__(self, project_root: Path) -> None:
        # A home folder is no project, and holds programs that the user installed.
        self._untrusted = [
            folder
            for folder in (project_root.resolve(), Path.cwd())
            if not Path.home().resolve().is_relative_to(folder)
        ]
        addresses = [name for name in os.environ if re.fullmatch(_ADDRESS_VARIABLE, name)]
        self._variables = {
            name: value
            for name, value in child_environment(addresses).items()
            if not re.fullmatch(_UNWANTED_VARIABLE, name)
        }
        self._variables["PATH"] = os.pathsep.join(filter(self._is_trusted, os.get_exec_path()))

    def which(self, program: str) -> str | None:
        """A program on PATH, unless it lies in the project or the working folder."""
        return shutil.which(program, path=self._variables["PATH"])

    def run(self, command: Sequence[str | Path], folder: Path, failure: str) -> str:
        """The command's output. If it fails, raises `ArcliError` with `failure` as its message."""
        try:
            done = subprocess.run(
                command,
                cwd=folder,
                env=self._variables,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                check=False,
            )
        except OSError as error:
            raise ArcliError(failure, f"{command[0]}: {error.strerror}.") from None
        if done.returncode:
            lines = f"{done.stdout}\n{done.stderr}".split("\n")
            ending = "\n".join([line for line in lines if line.strip()][-_SHOWN_LINES:])
            raise ArcliError(failure, redact(re.sub(r"://[^/\s]*@", "://", ending)))
        return done.stdout

    def _is_trusted(self, entry: str) -> bool:
        if not Path(entry).is_absolute():
            return False
        places = (Path(entry), Path(entry).resolve())
        return not any(place.is_relative_to(top) for place in places for top in self._untrusted)
