"""The rules that compare skills with each other."""

import os
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from arcli.core.diagnostics import Diagnostic
from arcli.lint.similar import similar_pairs, words_of
from arcli.skills.discovery import SkillFile
from arcli.skills.document import Document, read_document
from arcli.skills.report import Place


class SkillSummary(NamedTuple):
    """What is kept of a skill once its own rules have run."""

    name: str
    # Empty unless a model would see it.
    description: str

    @classmethod
    def of(cls, document: Document) -> "SkillSummary":
        if not document.model_invocable:
            return cls(document.name, "")
        return cls(document.name, f"{document.description} {document.when_to_use}".strip())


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
            yield from _finding(file, "name", "duplicate-name", message, remedy)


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
            yield from _finding(file, "description", "similar-description", message, remedy)


def _differ_by_subject(one: SkillSummary, other: SkillSummary) -> bool:
    """As with `java-server` and `go-server`, whose descriptions differ in just that word."""
    different = words_of(one.description) ^ words_of(other.description)
    subjects = words_of(one.name) ^ words_of(other.name)
    return not different.isdisjoint(subjects)


def _finding(
    file: SkillFile, key: str, code: str, message: str, remedy: str
) -> Iterator[tuple[SkillFile, Diagnostic]]:
    """Reading the few files that clash again is quicker than keeping every file's text."""
    document = read_document(file)
    if key in document.fields:
        document.report.add("warning", code, Place.of(document.fields[key]), message, remedy)
        yield file, document.report.diagnostics[-1]
