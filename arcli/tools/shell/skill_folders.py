"""The folders whose scripts may run. There can be thousands, so they are resolved only once."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from functools import cache, cached_property
from pathlib import Path

# Up to this many, each folder is treated on its own.
FEW = 16


class SkillFolders:
    def __init__(self, folders: Sequence[Path]) -> None:
        self.listed = folders
        self._all_protected: Sequence[Path] = ()
        self._other_protected: Sequence[Path] = ()

    def others_among(self, protected: Sequence[Path]) -> Sequence[Path]:
        """The protected paths that are not these folders."""
        if protected is not self._all_protected:
            self._other_protected = [path for path in protected if path not in self.spellings]
            self._all_protected = protected
        return self._other_protected

    @cached_property
    def _resolved(self) -> list[Path]:
        real_parent = cache(os.path.realpath)
        resolved = []
        for folder in self.listed:
            parent = os.path.dirname(folder)  # noqa: PTH120 - pathlib is slow for thousands
            is_real = real_parent(parent) == parent and not folder.is_symlink()
            resolved.append(folder if is_real else Path(os.path.realpath(folder)))
        return resolved

    @cached_property
    def real(self) -> frozenset[Path]:
        return frozenset(self._resolved)

    @cached_property
    def by_name(self) -> dict[str, list[Path]]:
        """The real folders, by the name that they were listed under."""
        folders = defaultdict(list)
        for listed, real in zip(self.listed, self._resolved, strict=True):
            folders[listed.name].append(real)
        return dict(folders)

    @cached_property
    def spellings(self) -> frozenset[Path]:
        """Each folder as it was listed, and with its symlinks followed."""
        return self.real.union(self.listed)

    @cached_property
    def groups(self) -> set[Path]:
        """A few folders that hold most of the skills."""
        return set(sorted(grouped(self.real, {Path.cwd(), Path.home()}))[:FEW])

    def likely(self, line: str, loaded: Iterable[Path]) -> list[Path]:
        """The real folders that a line may concern: the loaded, those it names, and a few more."""
        words = dict.fromkeys(re.findall(r"[\w.-]+", line))
        named = [folder for word in words for folder in self.by_name.get(word, ())]
        return list(dict.fromkeys([*loaded, *named[:FEW], *self._resolved[:FEW]]))


def grouped(paths: Iterable[Path], never: Set[Path]) -> set[Path]:
    """Fewer paths that cover these: a folder stands for the many that lie in it.

    No folder in `never`, and none above those, stands for others.
    """
    barred = {str(each) for folder in never for each in (folder, *folder.parents)}
    names = set(map(str, paths))
    for levels in (1, 2, 3):
        if len(names) <= FEW:
            break
        above = {name: name.rsplit("/", levels)[0] or "/" for name in names}
        counts = Counter(above.values())
        crowded = {folder for folder, count in counts.items() if count > FEW} - barred
        names = {above[name] if above[name] in crowded else name for name in names}
    return set(map(Path, names))
