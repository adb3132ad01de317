"""The ways in which skills tell a model to start a script, and the words that really start it."""

import re
import shutil
import sys
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from arcli.core.frozen import frozen
from arcli.tools.paths import real_path
from arcli.tools.shell.scripts import Script, find_script, language

# Options that may stand between an interpreter and its script, as they run nothing themselves.
_PLAIN_OPTIONS = {"python": ("-u", "-B"), "bash": ("-e", "-x"), "pwsh": ("-File", "-NoProfile")}
_PLAIN_UV_OPTIONS = ("--script", "--quiet", "-q", "--no-project")
# Otherwise files that a model can write would choose what uv builds, installs and runs.
_UV_ALONE = ("--no-project", "--no-config", "--no-cache")
# What `python -m` does, but importing from the skill and never from the working folder.
_RUN_MODULE = (
    "import sys; sys.path[:] = sys.argv.pop(1), *filter(None, sys.path); import runpy; "
    'runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)'
)


@frozen
class ScriptStart:
    script: Script
    # What takes the place of some of the command's words, by position.
    changes: Mapping[int, Sequence[str]]

    @property
    def first_argument(self) -> int:
        return max(self.changes) + 1


@frozen
class ScriptRecogniser:
    """Recognises the commands that start a script in `folders`."""

    # Where a relative path may start, in order.
    bases: Sequence[Path]
    folders: Collection[Path]
    search_path: str
    # Whether the agent may run uv as it likes.
    trusts_uv: bool

    def find(
        self, literals: Sequence[str | None], paths: Sequence[str | None]
    ) -> ScriptStart | None:
        """Each word is given as the text that it surely is, and as the path that it would name."""
        program = literals[0] or ""
        # A bare name is looked up on PATH, wherever the shell is.
        if "/" in (paths[0] or ""):
            return self._directly(paths[0])
        if list(literals[:2]) == ["uv", "run"]:
            return self._with_uv(literals, paths)
        interpreter = language(program)
        if not interpreter:
            return None
        at = _past(_PLAIN_OPTIONS.get(interpreter, ()), literals, 1)
        if interpreter == "python" and literals[at] == "-m" and literals[at + 1 :]:
            return self._module(literals[at + 1] or "", at)
        script = self._script(paths[at])
        if at and script and script.runs_with(program):
            return ScriptStart(script, {at: [str(script.path)]})
        return None

    def _script(self, written: str | None) -> Script | None:
        if not written:
            return None
        return find_script(written, self.bases, self.folders)

    def _directly(self, written: str | None) -> ScriptStart | None:
        script = self._script(written)
        if not script:
            return None
        words = list(script.launcher)
        if ("uv", "run") in pairwise(words):
            at = words.index("run") + 1
            words[at:at] = self._uv_options(words)
        return ScriptStart(script, {0: (*words, str(script.path))})

    def _module(self, name: str, at: int) -> ScriptStart | None:
        for base in map(real_path, self.bases):
            for file in module_files(name):
                script = find_script(file, [base], self.folders)
                if script and base.is_relative_to(script.folder):
                    return ScriptStart(script, {at: ("-c", _RUN_MODULE, str(base)), at + 1: [name]})
        return None

    def _with_uv(
        self, literals: Sequence[str | None], paths: Sequence[str | None]
    ) -> ScriptStart | None:
        at = _past(_PLAIN_UV_OPTIONS, literals, 2)
        if literals[at] in ("python", "python3") and literals[at + 1 :]:
            at += 1
        script = self._script(paths[at]) if at > 1 else None
        if not script or script.path.suffix != ".py":
            return None
        options = self._uv_options(literals[:at])
        return ScriptStart(script, {1: ("run", *options), at: [str(script.path)]})

    def _uv_options(self, given: Sequence[str | None]) -> list[str]:
        if self.trusts_uv:
            return []
        options = [each for each in _UV_ALONE if each not in given]
        if not any(re.match(r"-p|--python", word or "") for word in given):
            # Left to itself, uv would start the Python of any `.venv` in the working folder.
            options += ["-p", shutil.which("python3", path=self.search_path) or sys.executable]
        return options


def module_files(name: str) -> list[str]:
    """The relative paths of what `python -m` could run for this name."""
    stem = name.replace(".", "/")
    is_module = re.fullmatch(r"\w[\w-]*(?:\.\w[\w-]*)*", name)
    if is_module:
        return [f"{stem}/__main__.py", f"{stem}.py"]
    return []


def _past(options: Sequence[str], words: Sequence[str | None], start: int) -> int:
    """The position of the first word that is none of these options, or else of the last word."""
    return next((at for at in range(start, len(words)) if words[at] not in options), len(words) - 1)
