"""Taking this machine out of text, so that a recording holds no key and is valid anywhere."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from arcli.core.folders import cache_folder
from arcli.core.model import Request
from arcli.core.secrets import redact
from arcli.core.text import well_formed

ROOT = "<arcli:root>"
PLACEHOLDER = re.compile(r"<arcli:[^<>\s]+>")


class PathPlaceholders:
    """Swaps this machine's folders for placeholders such as `<arcli:root>`, and back."""

    def __init__(self, root: Path, workdir: Path | None = None) -> None:
        self.root = root
        # Those of the skills that have been loaded.
        self.skill_folders: set[Path] = set()
        self._placeholders: dict[str, str] = {}
        self._folders: dict[str, str] = {}
        self._packed: dict[str, str] = {}
        self._add("root", root)
        self._add("cache", cache_folder())
        self._add("home", Path.home())
        if workdir and not workdir.is_relative_to(root):
            # Tests work in the project's root, whatever folder the conversation was held in.
            self._add("root", workdir)

    def learn_skills(self, request: Request) -> None:
        """A skill from a package or a zip lies at another place on every machine."""
        for message in request.messages:
            if message.skill and request.ingredients:
                skill = request.ingredients.loaded_skill(message.skill)
                if skill and skill.folder:
                    self.learn_skill(message.skill, skill.folder)

    def learn_skill(self, name: str, folder: Path) -> None:
        self.skill_folders.add(folder)
        in_project = folder.is_relative_to(self.root) and "site-packages" not in folder.parts
        if not in_project and str(folder) not in self._placeholders:
            self._add("skill:" + re.sub(r"[<>\s]", "_", name), folder)

    def pack(self, value: Any) -> Any:
        """Plain data with placeholders for folders, and without keys."""
        return map_text(value, self._pack_text)

    def unpack(self, value: Any) -> Any:
        """Plain data with this machine's folders for placeholders."""

        def folder(found: re.Match[str]) -> str:
            return self._folders.get(found[0], found[0])

        return map_text(value, lambda text: PLACEHOLDER.sub(folder, text))

    def _pack_text(self, text: str) -> str:
        # Every request repeats the prompt and the tools.
        if text not in self._packed:
            clean = redact(well_formed(text))
            self._packed[text] = self._any_folder.sub(lambda at: self._placeholders[at[0]], clean)
        return self._packed[text]

    def _add(self, name: str, folder: Path) -> None:
        placeholder = f"<arcli:{name}>"
        self._folders.setdefault(placeholder, str(folder))
        if folder != folder.parent:
            for spelling in (str(folder), os.path.realpath(folder)):
                self._placeholders.setdefault(spelling, placeholder)
        longest_first = sorted(self._placeholders, key=len, reverse=True)
        choices = "|".join(map(_pattern_for, longest_first)) or "(?!)"
        self._any_folder = re.compile(rf"(?:{choices})(?![\w-]|\.\w)")
        self._packed.clear()


def _pattern_for(folder: str) -> str:
    """A folder as short as `/app` counts only where a path starts, which in JSON may be `\\n`."""
    start = r"(?:(?<![\w.-])|(?<=\\[nt]))" if folder.count(os.sep) < 2 else ""
    return start + re.escape(folder)


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """Plain data like `value`, with every text in it changed."""
    if isinstance(value, Mapping):
        if {"media_type", "base64"} <= value.keys():
            return dict(value)  # An image is no text.
        return {change(str(key)): map_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_text(item, change) for item in value]
    if value is None or type(value) in (bool, int, float):
        return value
    return change(f"{value}")
