"""The packages that a skill declares: in PEP 723 blocks, requirements.txt and package.json."""

import json
import posixpath
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from arcli.core.diagnostics import Diagnostic, Severity
from arcli.core.errors import DefinitionError
from arcli.core.files import read_text
from arcli.skills.discovery import bundled_files
from arcli.skills.packages import Package, npm_package, python_package
from arcli.skills.script_imports import is_sample

_BLOCK_START = "# /// script"
_BLOCK_END = "# ///"
_INCLUDE = r"(?:-r|--requirement)[ =]*(\S+)"
_BY_NAME_ONLY = "arcli installs by name, from your own registry. Name the package with --with."


@dataclass
class Dependencies:
    # Each with the first of the skill's files that declares it.
    packages: dict[Package, str] = field(default_factory=dict)
    requires_python: SpecifierSet = field(default_factory=SpecifierSet)
    # An error is a file that cannot be read, and a warning an entry that was left out.
    diagnostics: list[Diagnostic] = field(default_factory=list)


def declared_dependencies(folder: Path) -> Dependencies:
    """Read a skill's declarations. Those among its examples, templates and tests do not count."""
    reader = _DependencyReader(folder)
    for name in reader.files:
        if not is_sample(name):
            reader.read(name)
    return reader.found


def script_block(text: str) -> tuple[str, int] | None:
    """The TOML of a script's PEP 723 block, and the line on which the block opens."""
    if _BLOCK_START not in text:
        return None
    lines = [line.rstrip() for line in text.split("\n")]
    if _BLOCK_START not in lines:
        return None
    start = lines.index(_BLOCK_START)
    end = None
    for number in range(start + 1, len(lines)):
        if not lines[number].startswith("#"):
            break
        if lines[number] == _BLOCK_END:
            end = number
    if end is None:
        return None
    return "\n".join(line[1:] for line in lines[start + 1 : end]), start + 1


class _DependencyReader:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = bundled_files(folder)
        self.found = Dependencies()
        self._read_requirements: set[str] = set()

    def read(self, name: str) -> None:
        base = posixpath.basename(name).lower()
        if base == "requirements.txt":
            self._requirements(name)
        elif base == "package.json":
            self._package_json(name)
        elif base.endswith(".py"):
            self._script(name)

    def _text(self, name: str, *, required: bool = True) -> str:
        try:
            return read_text(self.folder / name)
        except DefinitionError as error:
            if required:
                self.found.diagnostics += error.diagnostics
            return ""

    def _report(self, severity: Severity, name: str, line: int, message: str, remedy: str) -> None:
        path = str(self.folder / name)
        # The line is not shown, as a URL in it may hold a password.
        found = Diagnostic(path, line, 1, "dependency", severity, message, remedy, source_line="")
        self.found.diagnostics.append(found)

    def _add_python(self, text: str, name: str, line: int) -> None:
        try:
            self.found.packages.setdefault(python_package(text), name)
        except ValueError as error:
            self._report(
                "warning", name, line, f"An entry {error}, and is left out.", _BY_NAME_ONLY
            )

    def _requirements(self, name: str) -> None:
        if name in self._read_requirements:
            return
        self._read_requirements.add(name)
        entry = ""
        for number, line in enumerate([*self._text(name).split("\n"), ""], 1):
            line = re.sub(r"(?:^|\s)#.*", "", line).rstrip()
            entry += line.removesuffix("\\")
            if not line.endswith("\\"):
                self._requirement(entry.strip(), name, number)
                entry = ""

    def _requirement(self, entry: str, name: str, line: int) -> None:
        include = re.fullmatch(_INCLUDE, entry)
        if include:
            written = include[1].replace("\\", "/")
            other = posixpath.normpath(posixpath.join(posixpath.dirname(name), written))
            if other in self.files:
                self._requirements(other)
            else:
                message = "This line includes a file that the skill does not have."
                self._report("error", name, line, message, "Correct the path.")
        elif entry.startswith("-"):
            option = re.split(r"[^a-z-]", entry)[0]
            self._report("warning", name, line, f"The option {option} is left out.", _BY_NAME_ONLY)
        elif entry:
            self._add_python(re.sub(r"\s--hash[= ]\S+", "", entry), name, line)

    def _script(self, name: str) -> None:
        block = script_block(self._text(name, required=False))
        if block is None:
            return
        toml, line = block
        try:
            metadata = tomllib.loads(toml)
            entries = metadata.get("dependencies", [])
            if not isinstance(entries, list):
                raise TypeError("`dependencies` must be a list")
            self.found.requires_python &= SpecifierSet(str(metadata.get("requires-python", "")))
        except (tomllib.TOMLDecodeError, InvalidSpecifier, TypeError, RecursionError) as error:
            message = f"The `# /// script` block cannot be read: {error}."
            self._report("error", name, line, message, "Correct the block.")
            return
        for entry in entries:
            self._add_python(str(entry), name, line)

    def _package_json(self, name: str) -> None:
        text = self._text(name)
        try:
            manifest = json.loads(text.rstrip() or "{}")
            entries = {
                **manifest.get("optionalDependencies", {}),
                **manifest.get("dependencies", {}),
            }
        except json.JSONDecodeError as error:
            message = f"The file is not valid JSON: {error.msg}."
            self._report("error", name, error.lineno, message, "Correct the file.")
            return
        except (AttributeError, TypeError, RecursionError):
            message = "`dependencies` must be an object of names and versions."
            self._report("error", name, 1, message, "Correct the file.")
            return
        for package, version in entries.items():
            try:
                self.found.packages.setdefault(npm_package(package, str(version)), name)
            except ValueError as error:
                line = text.count("\n", 0, max(text.find(json.dumps(package)), 0)) + 1
                message = f"The entry for `{package}` {error}, and is left out."
                self._report("warning", name, line, message, _BY_NAME_ONLY)
