"""The scripts, functions and models that a replay stands in for, and whether they have changed."""

import inspect
import json
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any

from arcli.core.errors import SetupError
from arcli.core.model import ModelChoice, ModelConfig, ModelOverride
from arcli.core.tool import Arguments, Tool, Toolbox
from arcli.definitions.config import Config
from arcli.definitions.model_choice import Models
from arcli.testing.command_scripts import scripts_named, with_helpers
from arcli.testing.parts import Entry
from arcli.testing.placeholders import PLACEHOLDER, ROOT, PathPlaceholders
from arcli.testing.python_code import PythonDigests, code_of, short_digest
from arcli.testing.recording import RecordedCase

_USERS_MODEL = "the user's default"


class CaseDependencies:
    """What one run of a case has used."""

    def __init__(self, config: Config, paths: PathPlaceholders) -> None:
        # As the project's files choose them. The environment and `-m` differ between machines.
        self.models: list[str] = []
        self._chooser = Models(config, {})
        self._paths = paths
        self._python = PythonDigests(paths.root)
        # Each of these is by the name of a tool.
        self._functions: defaultdict[str, set[CodeType]] = defaultdict(set)
        self._commands: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        self._server_files: dict[str, Sequence[Path]] = {}
        self._called: set[str] = set()

    def note_model(self, choice: ModelChoice, override: ModelOverride | None) -> None:
        name = _USERS_MODEL
        with suppress(SetupError):
            model = self._chooser.choose(choice, override.model if override else None)
            name = model.name
            choice = model
        if isinstance(choice, ModelConfig) and choice.parameters:
            name += f" with {json.dumps(choice.parameters, sort_keys=True, default=str)}"
        name = self._paths.pack(name)
        if name not in self.models:
            self.models.append(name)

    def note_toolbox(self, toolbox: Toolbox, tools: Sequence[Tool]) -> None:
        for tool in tools:
            self._server_files[tool.name] = getattr(toolbox, "code", ())

    def note_call(self, tool: Tool, arguments: Arguments) -> None:
        self._called.add(tool.name)
        if tool.kind == "built_in" and "command" in arguments:
            self._commands[tool.name].add((arguments["command"], arguments.get("cwd") or "."))
        elif tool.kind == "authors":
            code = code_of(_function_of(tool))
            if code:
                self._functions[tool.name].add(code)

    def code(self, started: float) -> list[Entry]:
        """For the recording of a run that began at that time."""
        entries = []
        for tool in sorted(self._called):
            functions = {self._name(code): code for code in self._functions[tool]}
            for name, code in sorted(functions.items()):
                entries.append(
                    {"tool": tool, "function": name, "digest": self._python.digest(code)}
                )
            for script in self._scripts(tool, started):
                name = self._short(script)
                entries.append({"tool": tool, "script": name, "digest": _file_digest(script)})
        return entries

    def changed_code(self, recorded: RecordedCase, tools: Collection[str]) -> Iterator[str]:
        """A sentence for each script or function behind these tools that is not as it was."""
        for entry in recorded.code:
            tool = entry["tool"]
            if tool not in tools:
                continue
            if "function" in entry and tool in self._called:
                if entry["digest"] not in map(self._python.digest, self._functions[tool]):
                    yield f"the function {entry['function']} changed"
            elif "script" in entry:
                yield from self._changed_script(entry["script"], entry["digest"])

    def changed_models(self, recorded: RecordedCase) -> Iterator[str]:
        # An author may have written down the very model that `-m` gave the recording.
        if recorded.models and self.models not in (recorded.models, [recorded.model]):
            then = " and ".join(recorded.models)
            yield f"the model changed from {then} to {' and '.join(self.models)}"

    def _changed_script(self, name: str, digest: str) -> Iterator[str]:
        written = self._paths.unpack(name)
        if PLACEHOLDER.match(written):
            return  # The run ended before the skill was loaded, so its folder is not known.
        path = self._paths.root / written
        if not path.is_file():
            yield f"the script {name} was removed"
        elif _file_digest(path) != digest:
            yield f"the script {name} changed"

    def _scripts(self, tool: str, started: float) -> list[Path]:
        root = self._paths.root
        skills = self._paths.skill_folders
        named = {path for path in self._server_files.get(tool, ()) if path.is_relative_to(root)}
        for command, cwd in self._commands[tool]:
            named.update(scripts_named(command, cwd, root, skills))
        # What the run itself wrote, outside a skill, will not be there for a replay.
        return [
            script
            for script in with_helpers(named, skills)
            if any(map(script.is_relative_to, skills))
            or not started < script.stat().st_mtime <= time.time()
        ]

    def _name(self, code: CodeType) -> str:
        return f"{self._short(Path(code.co_filename))}:{code.co_qualname}"

    def _short(self, path: Path) -> str:
        packed: str = self._paths.pack(str(path))
        return packed.removeprefix(f"{ROOT}/")


def _function_of(tool: Tool) -> Callable[..., Any]:
    """A `Tool` runs the author's function through a closure, which holds its declaration."""
    if inspect.isfunction(tool.run):
        for held in inspect.getclosurevars(tool.run).nonlocals.values():
            function: Callable[..., Any] | None = getattr(held, "function", None)
            if function:
                return function
    return tool.run


def _file_digest(path: Path) -> str:
    with suppress(OSError):
        # Git may check a file out with other line endings.
        return short_digest(path.read_bytes().replace(b"\r\n", b"\n"))
    return ""
