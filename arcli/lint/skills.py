"""Running every rule over a set of skills."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from arcli.core.diagnostics import Diagnostic, in_reading_order
from arcli.core.errors import DefinitionError
from arcli.core.files import decode, read_bytes, shown_path
from arcli.core.text import plural
from arcli.lint.content import check_body, check_text
from arcli.lint.frontmatter import check_frontmatter
from arcli.lint.parallel import in_shares
from arcli.lint.references import check_references
from arcli.lint.rules import RULES
from arcli.lint.scripts import check_python, check_shell, is_template, language_of
from arcli.lint.similar import similar_pairs
from arcli.skills.discovery import FILE_NAME, SkillFile, bundled_files
from arcli.skills.document import Document, read_document
from arcli.skills.fields import REQUIRED_KEYS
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


class _Checked(NamedTuple):
    """What is kept of a skill once its own rules have run: enough to compare it with the rest."""

    file: SkillFile
    # Holds only the frontmatter, and the findings of every file of the skill.
    report: Report
    name: str
    # Empty unless a model would see it.
    description: str
    places: dict[str, Place]


def lint_skills(
    targets: Sequence[Target], *, rules: Collection[str] = RULES, strict: bool = False
) -> Findings:
    files = list({file.path: file for target in targets for file in target.files}.values())
    folders = {file.folder for file in files}
    skills = in_shares(partial(_check_each, folders=folders, rules=rules, strict=strict), files)
    _check_names(skills)
    _check_descriptions(skills)
    labels = {f"{target.folder}/": target.label for target in targets if target.folder}
    diagnostics = [found for skill in skills for found in skill.report.diagnostics]
    diagnostics = [_relabelled(found, labels) for found in diagnostics if found.code in rules]
    fixable = [
        skill.file
        for skill in skills
        for found in skill.report.edits
        if found.code in rules and not skill.file.path.startswith(tuple(labels))
    ]
    files_to_fix = list(dict.fromkeys(fixable))
    return Findings(len(skills), in_reading_order(diagnostics), files_to_fix, len(fixable))


def _check_each(
    files: Sequence[SkillFile], folders: set[str], rules: Collection[str], strict: bool
) -> list[_Checked]:
    """`folders` are those of all the skills being checked."""
    skills, shell_scripts = [], []
    for file in files:
        document = read_document(file)
        bundle = bundled_files(file.folder) if file.folder else []
        check_frontmatter(document, strict=strict)
        check_body(document)
        check_text(document.report)
        check_references(document, set(bundle))
        for report in _bundled_texts(document.report, file, bundle, folders):
            check_text(report)
            language = language_of(report) if "script-syntax" in rules else None
            if not language or is_template(report.path[len(file.folder) + 1 :], report.text):
                continue
            if language == "python":
                check_python(report)
            else:
                shell_scripts.append(report)
        skills.append(_condensed(file, document))
    check_shell(shell_scripts)
    return skills


def _condensed(file: SkillFile, document: Document) -> _Checked:
    header = replace(document.report, text=document.report.text[: document.body_start])
    places = {
        key: Place.of(document.fields[key]) for key in REQUIRED_KEYS if key in document.fields
    }
    description = document.description if document.model_invocable else ""
    return _Checked(file, header, document.name, description, places)


def _bundled_texts(
    main: Report, file: SkillFile, bundle: list[str], skills: set[str]
) -> Iterator[Report]:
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
            yield Report(path, text, main.diagnostics)


def _check_names(skills: Iterable[_Checked]) -> None:
    firsts: dict[tuple[str, str], _Checked] = {}
    for skill in skills:
        first = firsts.setdefault((skill.file.collection, skill.name), skill)
        if skill.name and first is not skill:
            other = Path(first.file.path).relative_to(skill.file.collection)
            message = f"The name `{skill.name}` is also that of {other}."
            skill.report.add(
                "error", "duplicate-name", skill.places["name"], message, "Rename one."
            )


def _check_descriptions(skills: Iterable[_Checked]) -> None:
    # Copies of one skill for different tools never compete.
    rivals = list(
        {skill.name: skill for skill in skills if skill.name and skill.description}.values()
    )
    for index, other in similar_pairs([skill.description for skill in rivals]):
        rivals[index].report.add(
            "warning",
            "similar-description",
            rivals[index].places["description"],
            f"The description is nearly the same as that of `{rivals[other].name}`.",
            "Say what sets each apart, so that a model can choose between them.",
        )


def _relabelled(found: Diagnostic, labels: dict[str, str]) -> Diagnostic:
    for folder, label in labels.items():
        if found.path.startswith(folder):
            return replace(found, path=f"{shown_path(label)}/{found.path.removeprefix(folder)}")
    return found
