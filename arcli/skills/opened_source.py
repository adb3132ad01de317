"""The skills of one source, each read only when it is needed."""

import os
import re
from functools import cached_property
from pathlib import Path

from arcli.core.diagnostics import Diagnostic
from arcli.core.errors import ArcliError
from arcli.core.files import read_bytes, shown_path
from arcli.skills.discovery import SkillFile
from arcli.skills.document import read_document
from arcli.skills.listing import SkillListing, as_warning, problem
from arcli.skills.sources import Contents, SkillSource

# Enough of a file to hold the `name` of any real frontmatter.
_HEAD_BYTES = 8192
# Finds the `name` key and its value. The `n` is left out so that `Name` matches too, as a pattern
# that ignores case is searched more slowly.
_NAME_LINE = re.compile(rb"(?:ame|AME)[\"' ]*:[\s|>-]*([^\n]*)")


class OpenedSource:
    """A source that is opened when first needed. What goes wrong with it joins `problems`."""

    def __init__(
        self,
        source: SkillSource,
        problems: list[Diagnostic],
        *,
        base: Path | None = None,
        declared: bool = False,
    ) -> None:
        self.source = source
        self.problems = problems
        self.base = base
        self.declared = declared
        self._name_lines: dict[str, bytes] = {}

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
        if not self.contents:
            return []
        files = self.contents.skill_files()
        if self.declared and not files:
            message = f"The skill source {self.label} holds no skills."
            remedy = "A skill is a folder with a SKILL.md in it."
            self.problems.append(as_warning(problem("skill-source", message, remedy)))
        return files

    @cached_property
    def nested_files(self) -> list[SkillFile]:
        """`files`, and the skills inside those."""
        if not self.contents:
            return []
        return self.contents.skill_files(nested=True)

    def is_at(self, folder: str) -> bool:
        return self.source.location == folder

    def everything(self, *, nested: bool = False) -> list[SkillListing]:
        files = self.files
        if nested and files:
            files = self.nested_files
        return [self._read(file) for file in files]

    def named(self, name: str, *, nested: bool = False) -> list[SkillListing]:
        """The skills of this name. Only files that mention it are parsed."""
        files = self.nested_files if nested else self.files
        # The part that reads the same in every encoding.
        mention = max(name.encode("ascii", "replace").split(b"?"), key=len)
        likely = (f for f in files if f.expected_name == name or mention in self._names_in(f))
        return [listing for listing in map(self._read, likely) if listing.name == name]

    def in_folder(self, path: str) -> list[SkillListing]:
        """The skills whose folder has this name, or a path that ends with it."""
        ending = os.sep + os.path.normpath(path)
        files = (file for file in self.files if file.expected_name and file.folder.endswith(ending))
        return [self._read(file) for file in files]

    def _names_in(self, file: SkillFile) -> bytes:
        """The lines near the top of a file that could give its name."""
        if file.path not in self._name_lines:
            try:
                head = read_bytes(file.path, _HEAD_BYTES).replace(b"\0", b"")
            except OSError:
                head = b""
            frontmatter = head.partition(b"---")[2].partition(b"\n---")[0]
            self._name_lines[file.path] = b" ".join(_NAME_LINE.findall(frontmatter))
        return self._name_lines[file.path]

    def _read(self, file: SkillFile) -> SkillListing:
        return SkillListing.of(read_document(file), self.label, self.declared)
