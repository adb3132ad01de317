"""The skills of one source, and which of several with one name is used."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from arcli.core.diagnostics import Diagnostic, in_reading_order
from arcli.core.errors import ArcliError
from arcli.core.files import read_bytes, shown_path
from arcli.core.folders import cache_folder
from arcli.skills.discovery import SkillFile
from arcli.skills.document import Document, read_document
from arcli.skills.skill import Skill
from arcli.skills.sources import Contents, SkillSource

# Enough of a file to hold the `name` of any real frontmatter.
_HEAD_BYTES = 8192
_NAME_LINE = re.compile(rb"(?:ame|AME)[\"' ]*:[\s|>-]*([^\n]*)")


@dataclass(frozen=True, slots=True)
class Found:
    """A skill as a listing shows it. One whose name cannot be read has its folder's."""

    name: str
    description: str
    path: Path | None
    source: str
    status: Literal["ok", "shadowed", "broken"]
    diagnostics: tuple[Diagnostic, ...]
    skill: Skill | None
    # Whether its source is an entry of `skill_sources`.
    declared: bool = False
    name_line: int = 1
    collection: str = ""

    @classmethod
    def of(cls, document: Document, source: str, declared: bool = False) -> "Found":
        """What loads has no errors: they are warnings here, and errors to the linter."""
        skill, file = document.skill, document.file
        problems = in_reading_order(document.report.diagnostics)
        return cls(
            document.name or (file and file.expected_name) or Path(document.report.path).stem,
            document.description,
            Path(file.path) if file else None,
            source,
            "ok" if skill else "broken",
            tuple(map(as_warning, problems) if skill else problems),
            skill,
            declared,
            document.fields["name"].line if document.name else 1,
            file.collection if file else "",
        )

    @property
    def is_unpacked(self) -> bool:
        return self.path is not None and self.path.is_relative_to(cache_folder())

    @property
    def place(self) -> str:
        return shown_path(self.path) if self.path and not self.is_unpacked else self.source

    def demoted(self, status: Literal["shadowed", "broken"], why: Diagnostic) -> "Found":
        why = replace(why, path=str(self.path or ""), line=self.name_line)
        return replace(self, status=status, diagnostics=(*self.diagnostics, why))


@dataclass
class Shelf:
    """A source that is opened when first needed. What goes wrong with it joins `problems`."""

    source: SkillSource
    problems: list[Diagnostic]
    base: Path | None = None
    declared: bool = False
    heads: dict[str, bytes] = field(default_factory=dict)

    @cached_property
    def label(self) -> str:
        return shown_path(str(self.source))

    @cached_property
    def contents(self) -> Contents | None:
        try:
            contents = self.source.open(self.base)
        except ArcliError as error:
            self.problems.append(problem("skill-source", error.message, error.remedy))
            return None
        if contents.warning:
            self.problems.append(as_warning(problem("skill-source", contents.warning)))
        return contents

    @cached_property
    def files(self) -> list[SkillFile]:
        files = self.contents.skill_files() if self.contents else []
        if self.contents and self.declared and not files:
            message = f"The skill source {self.label} holds no skills."
            remedy = "A skill is a folder with a SKILL.md in it."
            self.problems.append(as_warning(problem("skill-source", message, remedy)))
        return files

    @cached_property
    def nested_files(self) -> list[SkillFile]:
        return self.contents.skill_files(nested=True) if self.contents else []

    def is_at(self, folder: str) -> bool:
        return self.source.location == folder

    def everything(self, *, nested: bool = False) -> list[Found]:
        files = self.nested_files if nested and self.files else self.files
        return [self.read(file) for file in files]

    def named(self, name: str, *, nested: bool = False) -> list[Found]:
        """Only files that mention the name are parsed."""
        files = self.nested_files if nested else self.files
        # The part that reads the same in every encoding.
        mention = max(name.encode("ascii", "replace").split(b"?"), key=len)
        likely = (f for f in files if f.expected_name == name or mention in self.names_in(f))
        return [found for found in map(self.read, likely) if found.name == name]

    def in_folder(self, name: str) -> list[Found]:
        return [self.read(file) for file in self.files if file.expected_name == name]

    def names_in(self, file: SkillFile) -> bytes:
        """The lines near the top of a file that could give its name."""
        if file.path not in self.heads:
            try:
                head = read_bytes(file.path, _HEAD_BYTES).replace(b"\0", b"")
            except OSError:
                head = b""
            frontmatter = head.partition(b"---")[2].partition(b"\n---")[0]
            self.heads[file.path] = b" ".join(_NAME_LINE.findall(frontmatter))
        return self.heads[file.path]

    def read(self, file: SkillFile) -> Found:
        return Found.of(read_document(file), self.label, self.declared)


def inline_skill(skill: Skill) -> Found:
    found = Found(skill.name, skill.description, skill.path, "inline", "ok", (), skill)
    if skill.name.strip() and skill.description.strip():
        return found
    message = f"The inline skill `{skill.name}` needs both a name and a description."
    return found.demoted("broken", problem("missing-key", message))


def rank(sources: Iterable[Iterable[Found]]) -> list[Found]:
    """Of one name, the first source's skill shadows the rest, and two in a source are broken."""
    ranked: list[Found] = []
    winners: dict[str, Found] = {}
    seen: set[object] = set()
    for source in sources:
        by_name = defaultdict(list)
        for found in source:
            identity = _identity(found)
            if identity not in seen:
                seen.add(identity)
                by_name[found.name, found.collection].append(found)
        for (name, _), holders in by_name.items():
            for index, found in enumerate(holders):
                if len(holders) > 1:
                    other = holders[index - 1]
                    where = shown_path(other.path) if other.path else "another inline skill"
                    message = f"The name `{name}` is also that of {where}."
                    found = found.demoted(
                        "broken", problem("duplicate-name", message, "Rename one.")
                    )
                elif name in winners and found.status == "ok":
                    message = f"`{name}` from {found.place} is shadowed by {winners[name].place}."
                    why = problem("shadowed", message, "Rename one of them to use both.")
                    found = found.demoted("shadowed", as_warning(why))
                ranked.append(found)
            winners.setdefault(name, holders[0])
    return ranked


def _identity(found: Found) -> object:
    return os.path.realpath(found.path) if found.path else found


def problem(code: str, message: str, remedy: str = "") -> Diagnostic:
    """An error that lies in no file of ours. The caller knows which file asked for the skill."""
    return Diagnostic("", 1, 1, code, "error", message, remedy)


def as_warning(found: Diagnostic) -> Diagnostic:
    return replace(found, severity="warning")
