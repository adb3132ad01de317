"""Reading a SKILL.md. The loader and the linter both start here, so they cannot disagree."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from arcli.core.diagnostics import Severity
from arcli.core.errors import DefinitionError
from arcli.core.files import MAX_TEXT_BYTES, decode, detect_encoding, read_bytes
from arcli.core.node import Node
from arcli.skills import fields as keys
from arcli.skills.discovery import FILE_NAME, SkillFile
from arcli.skills.frontmatter import read_frontmatter
from arcli.skills.report import Place, Report
from arcli.skills.skill import Skill

_ENCODING_NAMES = {"utf-8-sig": "UTF-8 with a byte order mark", "cp1252": "Windows-1252"}
# Western text has its accents one or two at a time. Longer runs are some other encoding.
_NOT_WESTERN = re.compile(
    rb"[\x80-\xff]{4}|[\xc2-\xdf][\x80-\xbf]|\xe2[\x80-\xbf]{2}|[\x81\x8d\x8f\x90\x9d]"
)


@dataclass
class Document:
    """All that could be read. `name` and `description` are empty where they could not."""

    report: Report
    file: SkillFile | None = None
    # None if the file could not be decoded.
    encoding: str | None = None
    fields: dict[str, Node] = field(default_factory=dict)
    yaml: str = ""
    name: str = ""
    description: str = ""
    # Where the body starts in `report.text`, or 0 if the frontmatter has no end.
    body_start: int = 0

    @property
    def body(self) -> str:
        return self.report.text[self.body_start :]

    @property
    def model_invocable(self) -> bool:
        switch = self.fields.get("disable-model-invocation")
        return not switch or (switch.written or "").lower() not in ("true", "yes", "on", "1")

    @property
    def skill(self) -> Skill | None:
        if not (self.name and self.description):
            return None
        path = Path(self.file.path) if self.file else None
        return Skill(
            self.name,
            self.description,
            self.body.strip(),
            model_invocable=self.model_invocable,
            path=path,
            folder=path.parent if path and self.file and self.file.folder else None,
        )


def read_document(file: SkillFile) -> Document:
    try:
        data = read_bytes(file.path, MAX_TEXT_BYTES + 1)
    except OSError as error:
        message, remedy = f"Cannot read the file: {error.strerror}.", "Check its path and rights."
    else:
        if len(data) <= MAX_TEXT_BYTES:
            return decode_document(data, file)
        message = f"The file is larger than {MAX_TEXT_BYTES // 2**20} MiB."
        remedy = "Move its bulk to a bundled file."
    report = Report(file.path)
    report.add("error", "unreadable", Place(), message, remedy)
    return Document(report, file)


def decode_document(data: bytes, file: SkillFile) -> Document:
    report, encoding, place = Report(file.path), detect_encoding(data[:4]), Place()
    try:
        report.text = decode(data, file.path)
    except DefinitionError as error:
        found = error.diagnostics[0]
        place = Place(found.line, found.column)
        if encoding != "utf-8" or _NOT_WESTERN.search(data):
            report.add("error", "encoding", place, found.message, found.remedy)
            return Document(report, file)
        encoding = "cp1252"
        report.text = decode(data.decode(encoding).encode(), file.path)
    if encoding != "utf-8":
        severity: Severity = "error" if encoding == "cp1252" else "warning"
        named = _ENCODING_NAMES.get(encoding, encoding.upper())
        message = f"The file is in {named}, which other tools misread."
        report.add(severity, "encoding", place, message, "Save it as plain UTF-8.", fixable=True)
    if file.folder and not file.path.endswith(FILE_NAME):
        message = f"Other tools do not find `{Path(file.path).name}`."
        remedy = f"Rename it to `{FILE_NAME}`."
        report.add("warning", "file-name", Place(), message, remedy, fixable=True)
    return _parse(Document(report, file, encoding))


def parse_document(text: str, label: str) -> Document:
    """Read text that came from no file."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return _parse(Document(Report(label, text), encoding="utf-8"))


def _parse(document: Document) -> Document:
    report = document.report
    root, document.yaml, document.body_start = read_frontmatter(report)
    if root is None:
        return document
    fields = document.fields = keys.read_fields(root, report)
    folder = document.file.expected_name if document.file else ""
    if "name" in fields:
        default = "" if keys.name_fault(folder) else folder
        document.name = keys.required_text("name", fields["name"], report, default)
    if "description" in fields:
        document.description = keys.required_text("description", fields["description"], report)
    keys.check_lengths(fields, report)
    if document.name:
        _check_name(document, folder)
    return document


def _check_name(document: Document, folder: str) -> None:
    report, name, node = document.report, document.name, document.fields["name"]
    if fault := keys.name_fault(name):
        name = keys.styled_name(name, folder)
        usable = name and not keys.name_fault(name)
        remedy = f"Write `{name}`." if usable else "Choose a name such as `pdf-forms`."
        edits = keys.replacement(node, name, report) if usable else []
        report.add("error", "name-style", Place.of(node), f"The name {fault}.", remedy, edits)
    if folder and keys.normal(folder) not in (keys.normal(name), keys.normal(document.name)):
        nested = document.file is not None and document.file.nested
        report.add(
            "warning" if nested else "error",
            "name-mismatch",
            Place.of(node),
            f"The name `{document.name}` differs from that of the folder, `{folder}`.",
            "Rename the folder or the skill, so that they agree.",
        )
