"""Running every rule over a set of skills."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Thread

from arcli.core.diagnostics import Diagnostic, in_reading_order
from arcli.core.errors import DefinitionError
from arcli.core.files import decode, shown_path
from arcli.core.text import plural
from arcli.lint.content import check_body, check_text
from arcli.lint.frontmatter import check_frontmatter
from arcli.lint.references import check_references
from arcli.lint.rules import RULES
from arcli.lint.scripts import check_python, check_shell, language_of
from arcli.lint.similar import similar_pairs
from arcli.skills.discovery import FILE_NAME, SkillFile, bundled_files
from arcli.skills.document import Document, read_bytes, read_document
from arcli.skills.report import Place, Report
from arcli.skills.sources import SkillSource

MAX_CHECKED_BYTES = 2**20


@dataclass(frozen=True, slots=True)
class Target:
    """Skills to check. Those that were unpacked lie in `folder` and are shown at `label`."""

    files: Sequence[SkillFile]
    folder: Path | None = None
    label: str = ""

    @classmethod
    def of(cls, source: SkillSource) -> "Target":
        contents = source.open()
        files = contents.skill_files(nested=True)
        return cls(files, contents.path, str(source)) if contents.unpacked else cls(files)


@dataclass(frozen=True, slots=True)
class Findings:
    skills: int
    diagnostics: list[Diagnostic]
    # The files that `--fix` would change, and how many of the findings it would mend.
    fixable_files: list[SkillFile]
    fixable: int

    def summary(self) -> str:
        counts = sorted(Counter(found.severity for found in self.diagnostics).items())
        found = " and ".join(plural(count, severity) for severity, count in counts)
        return f"Checked {plural(self.skills, 'skill')}: {found or 'no problems'}."


def lint_skills(
    targets: Sequence[Target], *, rules: Collection[str] = RULES, strict: bool = False
) -> Findings:
    files = list({file.path: file for target in targets for file in target.files}.values())
    folders = {file.folder for file in files}
    bundles = [bundled_files(file.folder) if file.folder else [] for file in files]
    bundled: list[Report] = []
    scripts: defaultdict[str, list[Report]] = defaultdict(list)
    for file, bundle in zip(files, bundles, strict=True):
        for report in _bundled_texts(file, bundle, folders):
            check_text(report)
            if language := language_of(report):
                scripts[language].append(report)
            if language or report.diagnostics:
                bundled.append(report)
    # Bash works on another core meanwhile.
    bash = Thread(target=check_shell, args=[scripts["shell"]], daemon=True)
    bash.start()
    for report in scripts["python"]:
        check_python(report)
    documents = [read_document(file) for file in files]
    for document, bundle in zip(documents, bundles, strict=True):
        check_document(document, strict=strict)
        check_references(document, set(bundle))
    _check_names(documents)
    _check_descriptions(documents)
    bash.join()
    reports = [document.report for document in documents] + bundled
    return _collect(targets, documents, reports, rules)


def check_document(document: Document, *, strict: bool = False) -> None:
    """The rules that need nothing but the file itself."""
    check_frontmatter(document, strict=strict)
    check_body(document)
    check_text(document.report)


def _bundled_texts(file: SkillFile, bundle: list[str], skills: set[str]) -> Iterator[Report]:
    """The text files of a skill, but not of a skill inside it, which has its own turn."""
    inner = [name.removesuffix(FILE_NAME) for name in bundle if name.endswith(f"/{FILE_NAME}")]
    taken = tuple(prefix for prefix in inner if f"{file.folder}/{prefix[:-1]}" in skills)
    for name in bundle:
        path = f"{file.folder}/{name}"
        if path == file.path or name.startswith(taken):
            continue
        try:
            data = read_bytes(path, MAX_CHECKED_BYTES + 1)
            text = decode(data, path) if len(data) <= MAX_CHECKED_BYTES else ""
        except (OSError, DefinitionError):
            continue
        if text and "\0" not in text:
            yield Report(path, text)


def _check_names(documents: Iterable[Document]) -> None:
    firsts: dict[tuple[str, str], Document] = {}
    for document in documents:
        if document.name and document.file:
            first = firsts.setdefault((document.file.collection, document.name), document)
            if first is not document:
                other = Path(first.report.path).relative_to(document.file.collection)
                message = f"The name `{document.name}` is also that of {other}."
                place = Place.of(document.fields["name"])
                document.report.add("error", "duplicate-name", place, message, "Rename one.")


def _check_descriptions(documents: Iterable[Document]) -> None:
    # Copies of one skill for different tools never compete.
    rivals = {d.name: d for d in documents if d.name and d.description and d.model_invocable}
    listed = list(rivals.values())
    for index, other in similar_pairs([document.description for document in listed]):
        listed[index].report.add(
            "warning",
            "similar-description",
            Place.of(listed[index].fields["description"]),
            f"The description is nearly the same as that of `{listed[other].name}`.",
            "Say what sets each apart, so that a model can choose between them.",
        )


def _collect(
    targets: Sequence[Target],
    documents: Sequence[Document],
    reports: Iterable[Report],
    rules: Collection[str],
) -> Findings:
    labels = {f"{target.folder}/": target.label for target in targets if target.folder}
    diagnostics = [found for report in reports for found in report.diagnostics]
    diagnostics = [_relabelled(found, labels) for found in diagnostics if found.code in rules]
    counts = {
        document.file: sum(found.code in rules for found in document.report.edits)
        for document in documents
        if document.file and not document.file.path.startswith(tuple(labels))
    }
    fixable = [file for file, count in counts.items() if count]
    return Findings(len(documents), in_reading_order(diagnostics), fixable, sum(counts.values()))


def _relabelled(found: Diagnostic, labels: dict[str, str]) -> Diagnostic:
    for folder, label in labels.items():
        if found.path.startswith(folder):
            return replace(found, path=f"{shown_path(label)}/{found.path.removeprefix(folder)}")
    return found
