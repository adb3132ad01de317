"""`arcli sessions memory` and `arcli sessions forget`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from arcli.core.errors import SetupError
from arcli.terminal import options

if TYPE_CHECKING:
    from arcli.sessions.memory import MemoryEntry, SqliteMemory

User = Annotated[
    str | None,
    typer.Option(metavar="ID", help="Only what is kept for the `user=` that a program gave."),
]


def memory(user: User = None, as_json: options.AsJson = False) -> None:
    """Show what this project's agents remember: their notes, and the values of `ctx.memory`."""
    from dataclasses import asdict

    from arcli.core.secrets import redact_data
    from arcli.terminal.output import print_json, say

    entries = _entries(_store(), user)
    if as_json:
        print_json(redact_data([asdict(entry) for entry in entries]), indent=2)
        return
    if not entries:
        say("Nothing is remembered in this project.", stderr=True)
    owner = None
    for entry in entries:
        if entry.owner != owner:
            owner = entry.owner
            say(_heading(owner), "bold")
        say(f"  {entry.key}: {json.dumps(entry.value, ensure_ascii=False)}")


def forget(
    keys: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY]...", show_default=False)
    ] = None,
    everything: Annotated[
        bool, typer.Option("--everything", help="All that `arcli sessions memory` shows.")
    ] = False,
    user: User = None,
) -> None:
    """Erase notes and values that this project's agents remember.

    \b
    Examples:
      arcli sessions forget "note/helpdesk/home town"
      arcli sessions forget --everything --user ann
    """
    from arcli.core.text import plural, suggest
    from arcli.terminal.output import say

    if bool(keys) == everything:
        raise SetupError("Give either keys or --everything.", "See them: arcli sessions memory")
    store = _store()
    entries = _entries(store, user)
    known = {entry.key for entry in entries}
    for key in keys or ():
        if key not in known:
            remedy = suggest(key, known) or "See: arcli sessions memory"
            raise SetupError(f"Nothing is remembered as `{key}`.", remedy)
    places = [(entry.owner, entry.key) for entry in entries if not keys or entry.key in keys]
    if places:
        store.delete(places)
    say(f"Erased {plural(len(places), 'value')}.")


def _store() -> "SqliteMemory":
    from arcli.definitions.project import find_root
    from arcli.sessions.memory import SqliteMemory

    return SqliteMemory(find_root())


def _entries(store: "SqliteMemory", user: str | None) -> "list[MemoryEntry]":
    from arcli.core.memory import read_owner

    return [each for each in store.entries() if user in (None, read_owner(each.owner)[1])]


def _heading(owner: str) -> str:
    from arcli.core.memory import TERMINAL_USER, read_owner

    conversation, user = read_owner(owner)
    if conversation is not None:
        return f"In the conversation {conversation}, for up to six hours"
    if user == TERMINAL_USER:
        return "For you"
    return f"For the user {user}"
