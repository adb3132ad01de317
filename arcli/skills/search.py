"""From the names that an agent lists to its skills, in the order of precedence."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from arcli.core.diagnostics import Diagnostic
from arcli.core.errors import SetupError
from arcli.core.files import expand_home, shown_path
from arcli.core.text import suggest
from arcli.skills.discovery import skill_file_at
from arcli.skills.document import parse_document, read_document
from arcli.skills.fields import name_fault
from arcli.skills.listing import SkillListing, as_warning, inline_skill, problem, rank
from arcli.skills.opened_source import OpenedSource
from arcli.skills.query import EVERY_SKILL, Resolution, SkillSearch
from arcli.skills.skill import Skill, SkillProvider
from arcli.skills.sources import SkillSource

_SHARED_FOLDERS = (".agents/skills", ".claude/skills")


def resolve_skills(wanted: Sequence[str | Skill], search: SkillSearch) -> Resolution:
    """Read the wanted skills afresh. A problem that lies in no file has an empty `path`."""
    if not wanted:
        return Resolution((), ())
    finder = _SkillFinder(search)
    skills: dict[str, Skill] = {}
    named: set[str] = set()
    for entry in dict.fromkeys(wanted):
        if entry in ("*", EVERY_SKILL):
            for skill in finder.every_skill(home=entry == EVERY_SKILL):
                skills.setdefault(skill.name, skill)
            continue
        chosen = finder.one_skill(entry)
        if chosen is None:
            continue
        if chosen.name in named and not _same(skills[chosen.name], chosen):
            places = " and ".join(_place(each) for each in (skills[chosen.name], chosen))
            message = f"Two skills are named `{chosen.name}`: {places}."
            finder.problems.append(problem("duplicate-name", message, "Keep one of them."))
        skills[chosen.name] = chosen
        named.add(chosen.name)
    for listing in finder.ambiguous:
        if listing.name not in named:
            finder.problems.append(_skipped(listing, listing.diagnostics[-1]))
    return Resolution(tuple(skills.values()), tuple(dict.fromkeys(finder.problems)))


def survey(search: SkillSearch, problems: list[Diagnostic] | None = None) -> list[SkillListing]:
    """Every skill that can be listed, the winners first. `problems` gains those of the sources."""
    finder = _SkillFinder(search)
    found = finder.survey(home=True)
    if problems is not None:
        problems.extend(finder.problems)
    return found


def survey_sources(
    sources: Sequence[SkillSource], problems: list[Diagnostic]
) -> list[SkillListing]:
    """Every skill in these sources, those inside other skills too.

    The later source wins. Within one, skills may share a name: each can be picked by its path.
    """
    opened_sources = [OpenedSource(source, problems, declared=True) for source in reversed(sources)]
    return rank((opened.everything(nested=True) for opened in opened_sources), together=False)


def search_sources(search: SkillSearch) -> list[SkillSource]:
    """The sources and folders that a search covers, in the order of precedence."""
    finder = _SkillFinder(search)
    return [opened.source for opened in finder.own + finder.project + finder.home]


class _SkillFinder:
    """The sources of one search, and the problems met in them so far."""

    def __init__(self, search: SkillSearch) -> None:
        self.search = search
        self.problems: list[Diagnostic] = []
        # What "*" left out, as another skill of its source has the same name.
        self.ambiguous: list[SkillListing] = []
        self.taken: set[SkillSource] = set()
        self.own = self.declared(search.sources)
        beside = []
        if search.base != search.root:
            beside = self.usual(search.base, ["skills"])
        in_root = self.usual(search.root, ["skills", *_SHARED_FOLDERS])
        self.project = beside + self.declared(search.project_sources) + in_root
        self.home = self.usual(search.home, _SHARED_FOLDERS) if search.home else []

    def declared(self, sources: Sequence[SkillSource]) -> list[OpenedSource]:
        """The later of two sources wins, so it comes first."""
        fresh = [source for source in dict.fromkeys(sources) if source not in self.taken]
        self.taken.update(fresh)
        return [
            OpenedSource(source, self.problems, base=self.search.base, declared=True)
            for source in reversed(fresh)
        ]

    def usual(self, parent: Path, names: Sequence[str]) -> list[OpenedSource]:
        sources = [SkillSource.from_local_dir(parent / n) for n in names if (parent / n).is_dir()]
        fresh = [source for source in sources if source not in self.taken]
        self.taken.update(fresh)
        return [OpenedSource(source, self.problems) for source in fresh]

    def survey(self, *, home: bool) -> list[SkillListing]:
        places = self.own + self.project
        if home:
            places += self.home
        inline = [inline_skill(skill) for skill in self.search.inline]
        return rank([inline, *(opened.everything() for opened in places)])

    def every_skill(self, *, home: bool) -> Iterator[Skill]:
        if self.search.request_provider is not None:
            message = '"*" finds no skills, as the provider of this request cannot list its own.'
            self.problems.append(as_warning(problem("skill-not-found", message, "Name them.")))
            return
        listed = self.survey(home=home)
        if home:
            # The built-in assistant must open even when a source is missing or out of reach.
            self.problems[:] = [
                as_warning(each) if each.code == "skill-source" else each for each in self.problems
            ]
        for listing in listed:
            if listing.status == "broken":
                self.problems.extend(_skipped(listing, each) for each in listing.diagnostics)
            elif listing.ambiguous:
                self.ambiguous.append(listing)
            elif listing.status == "ok" and listing.skill:
                self.problems.extend(listing.diagnostics)
                yield listing.skill
            elif listing.declared:
                self.problems.append(listing.diagnostics[-1])

    def one_skill(self, entry: str | Skill) -> Skill | None:
        name = entry if isinstance(entry, str) else entry.name
        if self.search.request_provider is not None:
            matches = _provided(self.search.request_provider, name)
        elif isinstance(entry, str):
            matches = self.matches(name)
        else:
            matches = [inline_skill(entry)]
        if not matches:
            self.problems.append(self.not_found(name))
            return None
        best = matches[0]
        if best.ambiguous:
            self.problems.append(replace(best.diagnostics[-1], severity="error"))
            return None
        self.problems.extend(best.diagnostics)
        self.problems.extend(each.diagnostics[-1] for each in matches if each.status == "shadowed")
        if best.status == "ok":
            return best.skill
        return None

    def matches(self, name: str) -> list[SkillListing]:
        """What the first place that has the name holds under it."""
        search = self.search
        inline = [inline_skill(skill) for skill in search.inline if skill.name == name]
        declared = [opened for opened in self.project if opened.declared]
        usual = [opened for opened in self.project + self.home if not opened.declared]
        everywhere = self.own + declared + usual
        return (
            rank([inline])
            or _provided(search.provider, name)
            or rank(opened.named(name) for opened in self.own)
            or self.at_path(name)
            or rank(opened.named(name) for opened in declared)
            or next(filter(None, (rank([opened.named(name)]) for opened in usual)), [])
            or rank(opened.named(name, nested=True) for opened in everywhere)
            or rank(opened.in_folder(name) for opened in everywhere)
        )

    def at_path(self, name: str) -> list[SkillListing]:
        base = self.search.base
        for path in (base / "skills" / name, base / expand_home(name)):
            file = skill_file_at(path) if name.strip() and "\0" not in name else None
            # A program or a note that happens to bear the skill's name is not the skill.
            if file and (file.folder or "/" in name or "." in name or read_document(file).name):
                found = SkillListing.of(read_document(file), shown_path(file.collection))
                # Asked for by name, it must be the only one of that name in its folder.
                homes = (opened for opened in self.project if opened.is_at(file.collection))
                return rank([[found, *(rival for opened in homes for rival in opened.named(name))]])
        return []

    def not_found(self, name: str) -> Diagnostic:
        message = f"There is no skill named `{name}`."
        if self.search.request_provider is not None:
            return problem("skill-not-found", message, "The request's provider did not have it.")
        names = {found.name for found in self.survey(home=True)}
        create = f"Create it with: arcli skills new {'NAME' if name_fault(name) else name}"
        remedy = suggest(name, names) or create
        for folder in (self.search.root / "skills" / name, self.search.base / name):
            if name.strip() and "\0" not in name and folder.is_dir():
                remedy = f"The folder {shown_path(folder)} holds no SKILL.md."
        return problem("skill-not-found", message, remedy)


def _skipped(listing: SkillListing, why: Diagnostic) -> Diagnostic:
    message = f"The skill `{listing.name}` was skipped. {why.message}"
    return replace(why, severity="warning", message=message)


def _provided(provider: SkillProvider | None, name: str) -> list[SkillListing]:
    text = None if provider is None else provider.load(name)
    if text is None:
        return []
    if not isinstance(text, str):
        message = f"The skill provider gave {type(text).__name__} for `{name}`."
        raise SetupError(message, "Return the text of a SKILL.md, or None.")
    return [SkillListing.of(parse_document(text, f"provider:{name}"), "provider")]


def _same(one: Skill, other: Skill) -> bool:
    if one.path and other.path:
        return one.path.samefile(other.path)
    return one == other


def _place(skill: Skill) -> str:
    if skill.path:
        return shown_path(skill.path)
    return "one that has no file"
