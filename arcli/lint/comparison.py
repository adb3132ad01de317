"""The rules that compare skills with each other."""

import os
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from arcli.core.diagnostics import Diagnostic
from arcli.lint.similar import similar_pairs, words_of
from arcli.skills.discovery import SkillFile
from arcli.skills.document import Document
from arcli.skills.fields import REQUIRED_KEYS
from arcli.skills.report import FileReport, Place


class SkillSummary(NamedTuple):
    """What is kept of a skill once its own rules have run."""

    name: str
    # Empty unless a model would see it.
    description: str
    # The file up to its body, and the line, column and length of the two values there.
    frontmatter: str
    places: dict[str, tuple[int, int, int]]

    @classmethod
    def of(cls, document: Document) -> "SkillSummary":
        description = ""
        if document.model_invocable:
            description = f"{document.description} {document.when_to_use}".strip()
        # Plain tuples pass between processes several times faster than `Place`s do.
        places = {
            key: (node.line, node.column, len(node.written or " "))
            for key, node in document.fields.items()
            if key in REQUIRED_KEYS
        }
        return cls(document.name, description, document.report.text[: document.body_start], places)


def compare_skills(
    files: Sequence[SkillFile], summaries: Sequence[SkillSummary], together: Collection[str]
) -> Iterator[tuple[SkillFile, Diagnostic]]:
    """Each clash, with its skill. `together` has the paths of those in a project's sources."""
    skills = [pair for pair in zip(files, summaries, strict=True) if pair[1].name]
    yield from _same_names(skills, together)
    yield from _similar_descriptions(skills)


def _same_names(
    skills: Sequence[tuple[SkillFile, SkillSummary]], together: Collection[str]
) -> Iterator[tuple[SkillFile, Diagnostic]]:
    """Elsewhere than in a project's source, only skills in one folder are offered together."""
    firsts: dict[tuple[str, str], SkillFile] = {}
    for file, summary in skills:
        group = (file.folder or file.path).rpartition(os.sep)[0]
        if file.path in together:
            group = file.collection
        first = firsts.setdefault((group, summary.name), file)
        if first is not file:
            other = os.path.relpath(first.path, group)
            message = f"The name `{summary.name}` is also that of {other}."
            remedy = "Rename one, or have agents pick one by its path."
            yield file, _finding(file, summary, "name", "duplicate-name", message, remedy)


def _similar_descriptions(
    skills: Sequence[tuple[SkillFile, SkillSummary]],
) -> Iterator[tuple[SkillFile, Diagnostic]]:
    # Copies of one skill for different tools never compete.
    by_name = {summary.name: (file, summary) for file, summary in skills if summary.description}
    rivals = list(by_name.values())
    for index, other_index in similar_pairs([summary.description for _, summary in rivals]):
        file, summary = rivals[index]
        other = rivals[other_index][1]
        if not _differ_by_subject(summary, other):
            message = f"The description is nearly the same as that of `{other.name}`."
            remedy = "Say what sets each apart, so that a model can choose between them."
            yield (
                file,
                _finding(file, summary, "description", "similar-description", message, remedy),
            )


def _differ_by_subject(one: SkillSummary, other: SkillSummary) -> bool:
    """As with `java-server` and `go-server`, whose descriptions differ in just that word."""
    subjects = words_of(one.name) ^ words_of(other.name)
    return any(
        one.description.lower().count(word) != other.description.lower().count(word)
        for word in subjects & (words_of(one.description) | words_of(other.description))
    )


def _finding(
    file: SkillFile, summary: SkillSummary, key: str, code: str, message: str, remedy: str
) -> Diagnostic:
    report = FileReport(file.path, summary.frontmatter)
    report.add("warning", code, Place(*summary.places.get(key, (1, 1, 1))), message, remedy)
    return report.diagnostics[0]
