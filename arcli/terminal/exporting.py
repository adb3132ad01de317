"""Writing a session out, for `/export`, `/save-test` and `arcli sessions export`."""

import re
from pathlib import Path

from arcli.core.errors import SetupError
from arcli.core.files import shown_path, write_atomically
from arcli.terminal.launch import Launch
from arcli.terminal.output import can_ask, say
from arcli.terminal.questions import ask


def write_export(path: Path, document: str, *, force: bool = False) -> None:
    name = shown_path(path)
    if path.exists() and not path.is_file():
        raise SetupError(f"{name} is not a file.", "Give the name of a file to write.")
    if path.exists() and not force:
        answer = ask(f"{name} exists. Replace it? [y/N] ") if can_ask() else ""
        if answer.lower() not in ("y", "yes"):
            raise SetupError(f"{name} exists, and was left as it is.", "Give another name.")
    write_atomically(path, document)
    say(f"Wrote {name}", stderr=True)


def write_test(launch: Launch, name: str | None) -> None:
    from arcli.testing.saving import save_test

    agent = re.sub(r"[^a-z0-9]+", "-", launch.definition.agent.name.lower()).strip("-") or "chat"
    paths = save_test(
        name or f"{agent}-{launch.saver.writer.id[:6]}",
        launch.state,
        launch.project,
        reference=launch.definition.reference,
        tools=launch.flags.tools,
        components=launch.flags.components,
        started=launch.saver.describe().overview.created,
    )
    say(f"Wrote {', '.join(map(shown_path, paths))}", stderr=True)
    say(f"To replay it: arcli test {shown_path(paths[0])}", "dim", stderr=True)
