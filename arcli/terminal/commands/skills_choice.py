"""Listing the skills and plugins of a source, and choosing among them."""

import re
import sys
from collections import Counter
from collections.abc import Sequence

from arcli.core.errors import SetupError
from arcli.core.text import plural, suggest
from arcli.scaffold.catalog import (
    AvailableSkill,
    SourceCatalog,
    by_name,
    only_one,
    outermost,
    path_in_source,
    pick,
)
from arcli.terminal.commands.skills_scope import ask
from arcli.terminal.commands.skills_summary import some_of
from arcli.terminal.output import say, warn
from arcli.terminal.render.lines import crop, window

_MOST_CHOICES = 20
_WIDEST_NAME = 36
_NUMBERS = re.compile(r"([0-9]{1,6})(?:-([0-9]{1,6}))?")
_PROMPT = "Numbers (1 3-5), names, `all`, or a word to search for. Enter adds nothing: "


def print_catalog(
    catalog: SourceCatalog, names: Sequence[str], plugins: Sequence[str], *, verbose: bool
) -> None:
    """`--list`: a line for each skill, and then for each plugin."""
    skills = _requested(catalog, names, plugins)
    # A marketplace may have no skills of its own, and only point to other repositories.
    if not skills and (catalog.skills or not catalog.plugins):
        skills = _every_skill(catalog)
    sources = dict.fromkeys(str(skill.catalog) for skill in skills) or [str(catalog)]
    say(f"{plural(len(skills), 'skill')} in {' and '.join(sources)}:", "bold")
    _print_rows(_rows(skills), whole=verbose)
    if names or plugins:
        return
    try:
        sizes = catalog.plugin_sizes()
    except SetupError as error:
        warn(error.message)
        return
    rows = []
    for name, plugin in sorted(catalog.plugins.items()):
        if plugin.repository:
            rows.append((name, f"(in {plugin.repository}) {plugin.description}"))
        elif sizes.get(name):
            rows.append((name, f"({plural(sizes[name], 'skill')}) {plugin.description}"))
    if rows:
        say(f"\n{plural(len(rows), 'plugin')}:", "bold")
        _print_rows(rows, whole=verbose)
        say("\nChoose with --skill NAME or --plugin NAME.", "dim", stderr=True)
    elif len(skills) > 1:
        say("\nChoose with --skill NAME.", "dim", stderr=True)


def choose_skills(
    catalog: SourceCatalog, names: Sequence[str], plugins: Sequence[str], *, asks: bool
) -> tuple[list[AvailableSkill], int]:
    """The skills to add, and how many names were skipped because several skills have them."""
    wanted = _requested(catalog, names, plugins)
    if not wanted:
        skills = _every_skill(catalog)
        wanted = outermost(skills)
        if asks and len(skills) > 1:
            wanted = _ask_which(catalog, skills)
        _mention_inner_skills(wanted, skills)
    groups = by_name(wanted)
    chosen = []
    for namesakes in groups.values():
        try:
            chosen.append(only_one(namesakes))
        except SetupError as error:
            if len(groups) == 1:
                raise
            warn(f"{error.message} {error.remedy}")
    return chosen, len(groups) - len(chosen)


def _requested(
    catalog: SourceCatalog, names: Sequence[str], plugins: Sequence[str]
) -> list[AvailableSkill]:
    """What the options name. With plugins too, the names choose among their skills."""
    in_plugins = [skill for name in plugins for skill in catalog.plugin_skills(name)]
    if not names:
        return in_plugins
    if not plugins:
        return pick(catalog, names)
    groups = by_name(in_plugins)
    for name in names:
        if name not in groups:
            message = f"There is no skill `{name}` in {' or '.join(plugins)}."
            raise SetupError(message, suggest(name, groups))
    return [only_one(groups[name]) for name in names]


def _every_skill(catalog: SourceCatalog) -> list[AvailableSkill]:
    if catalog.skills:
        return sorted(catalog.skills, key=lambda skill: skill.name)
    remedy = "A skill is a folder with a SKILL.md in it."
    if catalog.plugins:
        remedy = "See its plugins with --list, and choose with --plugin."
    raise SetupError(f"{catalog.origin} holds no skills.", remedy)


def _mention_inner_skills(
    wanted: Sequence[AvailableSkill], skills: Sequence[AvailableSkill]
) -> None:
    holders = {skill.folder: skill for skill in wanted}
    inner: dict[str, list[str]] = {}
    for skill in skills:
        for folder in holders.keys() & skill.inside:
            inner.setdefault(holders[folder].name, []).append(skill.name)
    for name, held in inner.items():
        warn(
            f"`{name}` holds {plural(len(held), 'other skill')} ({some_of(held)}), "
            "copied as part of it. To add one by itself, use --skill NAME."
        )


def _ask_which(catalog: SourceCatalog, skills: Sequence[AvailableSkill]) -> list[AvailableSkill]:
    """A skill keeps its number from one search to the next."""
    digits = len(str(len(skills)))
    rows = [(f"{n:{digits}}. {name}", text) for n, (name, text) in enumerate(_rows(skills), 1)]
    say(f"{catalog} has {plural(len(skills), 'skill')}:", "bold", stderr=True)
    shown = rows
    while True:
        _print_rows(shown[:_MOST_CHOICES], stderr=True)
        if len(shown) > _MOST_CHOICES:
            say(f"  and {len(shown) - _MOST_CHOICES:,} more", "dim", stderr=True)
        answer = ask(_PROMPT).lower()
        if answer == "all":
            return outermost(skills)
        words = answer.replace(",", " ").split()
        meanings = [_meaning(word, skills) for word in words]
        if all(meanings):
            return [skill for meaning in meanings for skill in meaning]
        shown = [row for row in rows if all(word in " ".join(row).lower() for word in words)]
        # Matches in the name come first.
        shown.sort(key=lambda row: words[0] not in row[0])
        if not shown:
            say(f"No skill matches `{answer}`.", stderr=True)


def _meaning(word: str, skills: Sequence[AvailableSkill]) -> Sequence[AvailableSkill]:
    """The skills that a number, a range or a name stands for. Empty for any other word."""
    numbers = _NUMBERS.fullmatch(word)
    if not numbers:
        named = [skill for skill in skills if skill.name == word]
        # A shared name is searched for, which shows the numbers to choose between.
        if len(named) > 1:
            return []
        return named
    first = int(numbers[1])
    last = int(numbers[2] or first)
    if first < 1 or last > len(skills):
        return []
    return skills[first - 1 : last]


def _rows(skills: Sequence[AvailableSkill]) -> list[tuple[str, str]]:
    """Each name and description, with the path where the name does not say which skill it is."""
    counts = Counter(skill.name for skill in skills)
    rows = []
    for skill in skills:
        text = skill.description or "(cannot be loaded)"
        if counts[skill.name] > 1 or any(skill.inside):
            text = f"({path_in_source(skill)}) {text}"
        rows.append((skill.name, text))
    return rows


def _print_rows(
    rows: Sequence[tuple[str, str]], *, whole: bool = False, stderr: bool = False
) -> None:
    """One line each. A name is never cut, as the user will type it."""
    name_width = min(max((len(name) for name, _ in rows), default=0), _WIDEST_NAME)
    columns = window(sys.stdout).columns
    for name, text in rows:
        start = f"  {name:{name_width}}  "
        text = " ".join(text.split())
        if not whole:
            text = crop(text, columns - len(start))
        say(start + text, stderr=stderr)
