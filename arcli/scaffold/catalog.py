"""The skills and plugins that a source has, and picking among them by name."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from arcli.core.errors import SetupError
from arcli.core.frozen import frozen
from arcli.core.text import suggest
from arcli.scaffold.lockfile import content_hash
from arcli.scaffold.marketplace import Plugin, fetch_manifests, read_plugins, skill_folders
from arcli.scaffold.origin import Fetcher, Origin
from arcli.skills.discovery import SkillFile, find_skill_files, skill_file_at
from arcli.skills.document import read_document
from arcli.skills.fields import name_fault, styled_name


@frozen(slots=True)
class AvailableSkill:
    """A skill of a source. Only its SKILL.md need be on disk."""

    # The name of the folder that it will get.
    name: str
    description: str
    file: SkillFile
    # Its folder, from the top of the catalog.
    folder: str
    # The folders of the skills that it lies inside, the nearest first.
    inside: tuple[str, ...]
    catalog: "SourceCatalog"


class SourceCatalog:
    """Looks into one source, fetching only the files that each question needs."""

    def __init__(self, origin: Origin, fetcher: Fetcher) -> None:
        self.origin = origin
        self.tree = fetcher.open(origin)
        self.top = self.tree.root / origin.path
        self._fetcher = fetcher
        if not self.tree.exists(self.top):
            remedy = "Check the path."
            if origin.kind == "git":
                remedy += " Submodules are not fetched."
            raise SetupError(f"{self} has no folder `{origin.path}`.", remedy)

    def __str__(self) -> str:
        if self.tree.commit:
            return f"{self.origin} at {self.tree.commit[:12]}"
        return str(self.origin)

    @cached_property
    def skills(self) -> list[AvailableSkill]:
        """Every skill, those inside other skills too."""
        self.tree.fetch_documents([self.top])
        return self._scan(lambda file: True)

    @cached_property
    def plugins(self) -> dict[str, Plugin]:
        return read_plugins(self.tree, self._marketplace_folder)

    def named(self, names: Collection[str]) -> dict[str, list[AvailableSkill]]:
        """The skills that each name could mean, which are none for an unknown name."""
        if not names:
            return {}
        # A skill nearly always lies in a folder of its name, which spares reading the others.
        self.tree.fetch_documents([self.top], named=names)
        likely = self._scan(lambda file: file.expected_name in names or self._is_top(file))
        found = {}
        for name in names:
            matches = [skill for skill in likely if skill.name == name]
            if not any(_is_original(skill) for skill in matches):
                matches = [skill for skill in self.skills if skill.name == name]
            found[name] = matches
        return found

    def plugin_skills(self, name: str) -> list[AvailableSkill]:
        """The skills of a plugin, from another repository if the marketplace points there."""
        if not self.plugins:
            remedy = "See its skills with --list, and choose with --skill."
            raise SetupError(f"{self.origin} is not a plugin marketplace.", remedy)
        if name not in self.plugins:
            raise SetupError(f"{self.origin} has no plugin `{name}`.", suggest(name, self.plugins))
        plugin = self.plugins[name]
        if plugin.problem:
            message = f"The plugin `{name}` cannot be fetched: {plugin.problem}."
            raise SetupError(message, "Download it, and give its folder as the source.")
        catalog = self
        if plugin.repository:
            catalog = SourceCatalog(plugin.repository, self._fetcher)
        folders = skill_folders(catalog.tree, catalog._marketplace_folder, plugin)
        catalog.tree.fetch_documents(folders)
        is_wanted = _lies_in(folders)
        skills = outermost(catalog._scan(is_wanted))
        if not skills:
            remedy = "arcli installs skills, and not a plugin's agents, commands or hooks."
            raise SetupError(f"The plugin `{name}` has no skills.", remedy)
        return skills

    def plugin_sizes(self) -> dict[str, int]:
        """How many skills each plugin has, apart from the plugins that are kept elsewhere."""
        top = self._marketplace_folder
        own = [each for each in self.plugins.values() if not (each.repository or each.problem)]
        fetch_manifests(self.tree, top, own)
        below = defaultdict(list)
        for skill in self.skills:
            for parent in Path(os.path.realpath(skill.file.folder), "file").parents:
                below[parent].append(skill)
        sizes = {}
        for plugin in own:
            folders = skill_folders(self.tree, top, plugin)
            skills = [each for folder in folders for each in below[Path(os.path.realpath(folder))]]
            sizes[plugin.name] = len(outermost(list(dict.fromkeys(skills))))
        return sizes

    @cached_property
    def _marketplace_folder(self) -> Path:
        """The top, or the one folder in which a zip of a repository wraps its files."""
        if self.tree.unpacked and self.origin.kind != "git" and self.top.is_dir():
            entries = list(self.top.iterdir())
            if len(entries) == 1 and entries[0].is_dir():
                return entries[0]
        return self.top

    def _is_top(self, file: SkillFile) -> bool:
        return file.folder == str(self.top)

    def _scan(self, is_wanted: Callable[[SkillFile], bool]) -> list[AvailableSkill]:
        """The wanted skills among those whose SKILL.md is on disk."""
        if self.top.is_file():
            top = self.top.parent
            files = list(filter(None, [skill_file_at(self.top)]))
        else:
            top = self.top
            files = _without_aliases(
                find_skill_files(top, nested=True, named=not self.tree.unpacked)
            )
        folders = {file: Path(file.path).parent.relative_to(top) for file in files}
        every_folder = set(folders.values())
        skills = []
        for file in filter(is_wanted, files):
            document = read_document(file)
            folder = folders[file]
            skills.append(
                AvailableSkill(
                    name=_folder_name(document.name or file.expected_name),
                    description=document.description,
                    file=file,
                    folder=_as_text(folder),
                    inside=tuple(_as_text(p) for p in folder.parents if p in every_folder),
                    catalog=self,
                )
            )
        return skills


def pick(catalog: SourceCatalog, names: Sequence[str]) -> list[AvailableSkill]:
    """The skills with these names. A name that no skill has may be that of a plugin."""
    picked = []
    for name, matches in catalog.named(names).items():
        if matches:
            picked.append(only_one(matches))
        elif name in catalog.plugins:
            picked += catalog.plugin_skills(name)
        else:
            known = {*(skill.name for skill in catalog.skills), *catalog.plugins}
            remedy = f"{suggest(name, known, most=10)} --list shows them all.".strip()
            raise SetupError(f"{catalog.origin} has no skill `{name}`.", remedy)
    return picked


def outermost(skills: Sequence[AvailableSkill]) -> list[AvailableSkill]:
    """Without those that are installed anyway, as part of another of these skills."""
    folders = {skill.folder for skill in skills}
    return [skill for skill in skills if folders.isdisjoint(skill.inside)]


def by_name(skills: Iterable[AvailableSkill]) -> dict[str, list[AvailableSkill]]:
    groups = defaultdict(list)
    for skill in dict.fromkeys(skills):
        groups[skill.name].append(skill)
    return groups


def only_one(namesakes: Sequence[AvailableSkill]) -> AvailableSkill:
    """The skill that a shared name means. Raises `SetupError` if it could be either of two."""
    best = min(map(_rank, namesakes))
    rivals = [skill for skill in namesakes if _rank(skill) == best]
    if len(rivals) == 1:
        return rivals[0]
    for skill in rivals:
        skill.catalog.tree.fetch_skills([Path(skill.file.folder)])
    if len({content_hash(Path(skill.file.folder)) for skill in rivals}) == 1:
        return rivals[0]
    first = rivals[0]
    paths = ", ".join(path_in_source(skill) for skill in rivals)
    message = f"{first.catalog.origin} holds different skills named `{first.name}`."
    raise SetupError(message, f"Choose one with --path: {paths}")


def path_in_source(skill: AvailableSkill) -> str:
    """What to give as `--path` to get this skill."""
    return Path(skill.catalog.origin.path, skill.folder).as_posix()


def _rank(skill: AvailableSkill) -> tuple[int, bool]:
    """A skill inside another, or made of a link, gives way to a plain one of its name."""
    return len(skill.inside), Path(skill.file.path).is_symlink()


def _is_original(skill: AvailableSkill) -> bool:
    """Whether no skill elsewhere in the source would outrank this one."""
    return not any(skill.inside) and not Path(skill.file.path).is_symlink()


def _without_aliases(files: list[SkillFile]) -> list[SkillFile]:
    """Collections link each SKILL.md into a folder per host. The link lacks the bundled files."""
    links = {file for file in files if Path(file.path).is_symlink()}
    originals = {os.path.realpath(file.path) for file in files if file not in links}
    aliases = {
        file
        for file in links
        if os.path.realpath(file.path) in originals or not Path(file.path).exists()
    }
    return [file for file in files if file not in aliases]


def _lies_in(folders: Sequence[Path]) -> Callable[[SkillFile], bool]:
    real = [os.path.realpath(folder) for folder in folders]
    # A plugin's folder of skills may hold links to skills that plugins share.
    for folder in filter(Path.is_dir, folders):
        real += [os.path.realpath(entry) for entry in folder.iterdir() if entry.is_symlink()]
    prefixes = tuple(path + os.sep for path in real)
    return lambda file: (os.path.realpath(file.folder) + os.sep).startswith(prefixes)


def _folder_name(name: str) -> str:
    if name_fault(name):
        name = styled_name(name)
    return name[:64].strip("-") or "skill"


def _as_text(folder: Path) -> str:
    return "/".join(folder.parts)
