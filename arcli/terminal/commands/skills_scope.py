"""What the `skills` commands share. Nothing here runs a project's code or reads `.env`."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from arcli.core.diagnostics import Diagnostic
from arcli.core.errors import ArcliError, DefinitionError, SetupError
from arcli.core.files import expand_home
from arcli.core.text import printable, suggest
from arcli.definitions.config import read_config
from arcli.definitions.project import Project, open_project
from arcli.definitions.trust import is_trusted
from arcli.skills.query import EVERY_SKILL, SkillSearch
from arcli.skills.search import resolve_skills, survey
from arcli.skills.skill import Skill
from arcli.skills.sources import SkillSource, parse_source
from arcli.terminal.output import warn
from arcli.terminal.problems import print_diagnostics


def current_project() -> Project:
    return open_project(trusted=False)


def project_search(project: Project) -> SkillSearch:
    """The project's own remote sources are fetched only if the user trusts it."""
    search = project.skill_search()
    own = read_config(project.config.path).skill_sources
    remote = [source for source in own if source not in search.project_sources]
    if remote and is_trusted(project.root):
        users = (source for source in search.project_sources if source not in own)
        return replace(search, project_sources=(*users, *own))
    for source in remote:
        warn(
            f"{source} was left out, as you have not trusted this project. "
            "`arcli chat` asks whether you do; or give the URL as an argument."
        )
    return search


def source_at(path: str, project: Project) -> SkillSource:
    """A PATH argument: a file, a folder, a zip, any other source, or the name of a skill."""
    if expand_home(path).exists() or expand_home(path).is_symlink():
        return SkillSource.from_local_dir(path)
    source = parse_source(path, Path.cwd())
    if source.kind != "local":
        return source
    paths = {found.name: found.path for found in reversed(survey(project.skill_search()))}
    folders = {file.parent.name: file for file in paths.values() if file}
    named = paths.get(path) or folders.get(path)
    if named:
        return SkillSource.from_local_dir(named.parent)
    remedy = "" if "/" in path else suggest(path, paths)
    raise SetupError(f"{path} does not exist.", remedy or "Give a SKILL.md, a folder or a zip.")


def named_skill(name: str, project: Project) -> tuple[Skill, Sequence[Diagnostic]]:
    """The skill that an agent of this project would get for a name or a path, and its warnings."""
    if name in ("*", EVERY_SKILL):
        raise SetupError("This command takes one skill.", "See their names: arcli skills list")
    base = Path.cwd() if os.path.lexists(name) else project.root / "agents"
    search = replace(project_search(project), base=base)
    skills, diagnostics = resolve_skills([name], search)
    if not skills:
        errors = [found for found in diagnostics if found.severity == "error"]
        if not errors[0].path:
            raise SetupError(errors[0].message, errors[0].remedy)
        raise DefinitionError(found for found in diagnostics if found.path)
    return skills[0], diagnostics


def print_warnings(diagnostics: Sequence[Diagnostic]) -> None:
    print_diagnostics((found for found in diagnostics if found.path), stderr=True)
    for found in diagnostics:
        if not found.path:
            warn(f"{found.message} {found.remedy}".strip())


def no_skills(where: str) -> ArcliError:
    remedy = "A skill is a folder with a SKILL.md in it. Create one with: arcli skills new NAME"
    return ArcliError(f"No skills were found in {where}.", remedy)


def ask(prompt: str) -> str:
    """Unlike Typer's prompts, this lets Ctrl-C through, so the exit code tells of it."""
    print(printable(prompt), end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        raise ArcliError("No answer was given, so nothing more was done.")
    return answer.strip()


def agrees(question: str) -> bool:
    return ask(f"{question} [y/N] ").lower() in ("y", "yes")
