"""Completing commands, skills, their arguments and `@file`."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from arcli.core.errors import ArcliError
from arcli.core.files import expand_home
from arcli.core.text import printable
from arcli.terminal.repl import choices, server_prompts
from arcli.terminal.repl.chat import Chat
from arcli.terminal.repl.commands import BY_NAME, COMMANDS
from arcli.terminal.repl.views import gist

_COMMAND = re.compile(r"/([\w-]*)(?: +(\S*))?")
_MENTION = re.compile(r"(?<![^\s(])@((?:\\ |\S)*)\Z")
_REACH = 1_000
_MOST_FILES = 500


def is_completable(before: str) -> bool:
    return bool(_COMMAND.fullmatch(before) or _MENTION.search(before[-_REACH:]))


class ChatCompleter(Completer):
    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._known: dict[object, choices.Choices] = {}

    def forget(self) -> None:
        """Choices are looked up once for each prompt, and not at each key."""
        self._known.clear()

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor
        mention = _MENTION.search(before[-_REACH:])
        match = _COMMAND.fullmatch(before)
        if mention:
            yield from _files(mention[1])
        elif match:
            name, argument = match.groups()
            command = BY_NAME.get(name)
            if argument is None:
                yield from _matching(f"/{name}", self._slash_names())
            elif command and command.offers:
                yield from _matching(argument, self._look_up(command.offers))

    def _slash_names(self) -> choices.Choices:
        """Commands, skills and servers' prompts. Of two with one name, the earlier is meant."""
        offers = {f"/{command.name}": command.about for command in COMMANDS}
        for source in (choices.skills, server_prompts.running_choices):
            for name, about in self._look_up(source).items():
                offers.setdefault(f"/{name}", about)
        return offers

    def _look_up(self, source: Callable[[Chat], choices.Choices]) -> choices.Choices:
        if source not in self._known:
            self._known[source] = {}
            with suppress(ArcliError, OSError):  # The command itself reports it.
                self._known[source] = source(self._chat)
        return self._known[source]


def _matching(start: str, offers: choices.Choices) -> Iterator[Completion]:
    for name, about in offers.items():
        if name.lower().startswith(start.lower()) and printable(name) == name:
            yield Completion(name, -len(start), display_meta=gist(about, 60))


def _files(typed: str) -> Iterator[Completion]:
    folder, slash, start = typed.rpartition("/")
    wanted = start.replace("\\ ", " ").lower()
    with (
        suppress(OSError, ValueError),
        os.scandir(expand_home((folder + slash).replace("\\ ", " "))) as found,
    ):
        entries = [entry for entry in found if entry.name.lower().startswith(wanted)]
        visible = [e for e in entries if (wanted or e.name[0] != ".") and e.name.isprintable()]
        for entry in sorted(visible, key=lambda entry: entry.name.lower())[:_MOST_FILES]:
            with suppress(OSError):
                name = entry.name + "/" * entry.is_dir()
                about = "folder" if entry.is_dir() else f"{entry.stat().st_size:,} bytes"
                yield Completion(name.replace(" ", "\\ "), -len(start), name, about)
