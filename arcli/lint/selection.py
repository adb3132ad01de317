"""What a project wants checked, from `lint` in its arcli.yaml."""

import os
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from arcli.core.node import Node
from arcli.core.text import suggest
from arcli.lint.rules import RULES
from arcli.skills.discovery import SkillFile

_KEYS = ("select", "ignore", "exclude", "ignore_for", "allowed_keys")


class LintSettings(NamedTuple):
    """A project's choices. Its patterns are globs that start at `root`."""

    rules: frozenset[str] = frozenset(RULES)
    root: str = ""
    exclude: Sequence[str] = ()
    # The rules to ignore for the skills that each pattern matches.
    ignore_for: Mapping[str, Collection[str]] = MappingProxyType({})
    allowed_keys: Collection[str] = ()

    def excludes(self, path: str) -> bool:
        return any(self._matches(pattern, path) for pattern in self.exclude)

    def rules_for(self, file: SkillFile) -> frozenset[str]:
        rules = self.rules
        for pattern, ignored in self.ignore_for.items():
            if self._matches(pattern, file.path):
                rules = rules.difference(ignored)
        return rules

    def _matches(self, pattern: str, path: str) -> bool:
        """As in .gitignore: a pattern without a `/` matches a name at any depth."""
        parts = path.removeprefix(self.root + os.sep).split(os.sep)  # noqa: PTH206
        pattern = pattern.replace("\\", "/").rstrip("/")
        if "/" not in pattern:
            return any(fnmatchcase(part, pattern) for part in parts)
        return _starts_with(parts, pattern.removeprefix("./").lstrip("/").split("/"))


def _starts_with(parts: Sequence[str], globs: Sequence[str]) -> bool:
    """Whether the first parts of a path match. `**` stands for any number of them."""
    if not globs:
        return True
    if globs[0] == "**":
        return any(_starts_with(parts[index:], globs[1:]) for index in range(len(parts)))
    return bool(parts) and fnmatchcase(parts[0], globs[0]) and _starts_with(parts[1:], globs[1:])


def lint_settings(lint: Node, root: Path) -> LintSettings:
    """Read `lint`, or raise a `DefinitionError` with all that is wrong in it."""
    lint.mapping(_KEYS)
    selected = _codes(lint["select"]) or frozenset(RULES)
    ignore_for = lint["ignore_for"].mapping()
    settings = LintSettings(
        rules=selected - _codes(lint["ignore"]),
        root=str(root),
        exclude=lint["exclude"].texts(),
        ignore_for={pattern: _codes(codes) for pattern, codes in ignore_for.items()},
        allowed_keys=lint["allowed_keys"].texts(),
    )
    lint.source.raise_errors()
    return settings


def _codes(node: Node) -> frozenset[str]:
    for item in node.items():
        code = item.text()
        if code and code not in RULES:
            item.error("unknown-rule", f"There is no lint rule `{code}`.", suggest(code, RULES))
    return frozenset(node.texts())
