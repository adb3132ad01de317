"""A value in a user's file, with readers that report a wrong shape at its line and go on."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, TypeVar

from arcli.core.diagnostics import Diagnostic, Severity, has_errors
from arcli.core.errors import DefinitionError
from arcli.core.text import nearest, suggest

Word = TypeVar("Word", bound=str)

_SWITCHES = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
_DURATION = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|s|m|min|h|d|w)?")
_SECONDS = {None: 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_duration(text: str) -> float | None:
    """Seconds from `90`, `500ms`, `60s`, `5m`, `2h`, `30d` or `2w`."""
    match = _DURATION.fullmatch(text.strip().lower())
    if match:
        return float(match[1]) * _SECONDS[match[2]]
    return None


@dataclass
class Source:
    """A file being read, and every problem found in it so far."""

    path: str
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def raise_errors(self) -> None:
        if has_errors(self.diagnostics):
            raise DefinitionError(self.diagnostics)


@dataclass(slots=True, eq=False)
class Node:
    """`value` is plain data. A reader gives its default for a null, and for a wrong shape too."""

    source: Source
    value: Any
    line: int = 1
    column: int = 1
    # A scalar's text as it was written: `1.10`, not 1.1.
    written: str | None = None
    key: "Node | None" = None
    children: "dict[str | int, Node]" = field(default_factory=dict)

    @classmethod
    def of(cls, value: Any, source: Source) -> "Node":
        """Wrap data that a program gave, so that the same readers can check it."""
        node = cls(source, value)
        if isinstance(value, dict | list | tuple):
            pairs = value.items() if isinstance(value, dict) else enumerate(value)
            node.children = {name: cls.of(item, source) for name, item in pairs}
            for name, child in node.children.items():
                child.key = cls.of(name, source) if isinstance(name, str) else None
        elif isinstance(value, str | int | float):
            node.written = str(value)
        return node

    def __getitem__(self, name: str | int) -> "Node":
        """A child, or a null at this node's place where there is none."""
        return self.children.get(name) or Node(self.source, None, self.line, self.column)

    @property
    def given(self) -> bool:
        return self.value is not None

    def report(self, severity: Severity, code: str, message: str, remedy: str = "") -> None:
        length = len(self.written) if self.written and "\n" not in self.written else 1
        place = self.source.path, self.line, self.column
        self.source.diagnostics.append(Diagnostic(*place, code, severity, message, remedy, length))

    def error(self, code: str, message: str, remedy: str = "") -> None:
        self.report("error", code, message, remedy)

    def expected(self, shape: str, remedy: str = "") -> None:
        subject = f"`{self.key.written}`" if self.key else "This"
        found = "a mapping" if isinstance(self.value, dict) else "a list"
        if self.written is not None:
            found = f"`{self.written[:40]}`"
        message = f"{subject} must be {shape}, not {found}."
        self.error("wrong-type", message, remedy or f"Write {shape} here.")

    def mapping(
        self, keys: Collection[str] | None = None, *, required: Collection[str] = ()
    ) -> "dict[str, Node]":
        """The entries, reporting any key that is not among `keys` and any missing `required`."""
        if self.given and not isinstance(self.value, dict):
            self.expected("a mapping of keys to values")
            return {}
        entries = {}
        misspelt = set()
        for name, child in self.children.items():
            if keys is None or name in keys:
                entries[str(name)] = child
            else:
                remedy = suggest(str(name), keys)
                (child.key or child).error("unknown-key", f"Unknown key `{name}`.", remedy)
                misspelt.add(nearest(str(name), keys))
        for name in required:
            if not self[name].given and name not in misspelt:
                self[name].error("missing-key", f"`{name}` is missing.", f"Add `{name}: ...`.")
        return entries

    def items(self) -> "list[Node]":
        """A list's items. A lone value counts as a list of one."""
        if isinstance(self.value, list | tuple):
            return list(self.children.values())
        if self.given:
            return [self]
        return []

    def text(self, default: str = "") -> str:
        if self.given and self.written is None:
            self.expected("text", "Quote a value that starts with `[` or `{`.")
        if self.given and self.written is not None:
            return self.written
        return default

    def texts(self) -> tuple[str, ...]:
        return tuple(text for item in self.items() if (text := item.text()))

    def boolean(self, default: bool = False) -> bool:
        switch = _SWITCHES.get((self.written or "").lower())
        if self.given and switch is None:
            self.expected("true or false")
        if switch is None:
            return default
        return switch

    def integer(self, default: int = 0, *, least: int = 0) -> int:
        number = self._numeric()
        if number is not None and number == int(number) >= least:
            return int(number)
        if self.given:
            self.expected(f"a whole number of at least {least}")
        return default

    def number(self, default: float = 0.0) -> float:
        number = self._numeric()
        if number is not None:
            return number
        if self.given:
            self.expected("a number")
        return default

    def _numeric(self) -> float | None:
        """The number, even if it was written in quotes."""
        text = (self.written or "").strip()
        if re.fullmatch(r"[-+]?[0-9]{1,30}", text):
            return int(text)
        is_float = re.fullmatch(
            r"[-+]?(?:[0-9]{1,30}\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?", text
        )
        if is_float:
            return float(text)
        return None

    def duration(self, default: float = 0.0) -> float:
        seconds = parse_duration(self.written or "")
        if self.given and seconds is None:
            self.expected("a length of time, such as 30s, 5m or 1h")
        if seconds is None:
            return default
        return seconds

    def choice(self, choices: Collection[Word], default: Word) -> Word:
        word = self.text()
        for choice in choices:
            if choice.casefold() == word.casefold():
                return choice
        if word:
            self.expected("one of " + ", ".join(choices), suggest(word, choices))
        return default
