"""Write commands.md from the commands' own help: python docs/write_commands.py"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from arcli.terminal.app import build_app

_INTRODUCTION = """\
# Commands

<!-- Written by docs/write_commands.py from each command's help. -->

`--debug` works with every command. `arcli --install-completion` sets up your shell's completion.
"""


def page() -> str:
    return "\n".join([_INTRODUCTION, *_sections(get_command(build_app()), "arcli", None)])


def _sections(command: Any, name: str, parent: Any) -> Iterator[str]:
    context = command.context_class(command, parent, name, terminal_width=96)
    if not hasattr(command, "commands"):
        text = command.get_help(context).replace("  --help  ", "  -h, --help  ")
        lines = [line for line in text.splitlines() if not line.startswith("  -h, --help")]
        text = "\n".join(lines).removesuffix("\nOptions:").rstrip()
        yield f"## {context.command_path}\n\n```text\n{text}\n```\n"
    for child_name, child in getattr(command, "commands", {}).items():
        yield from _sections(child, child_name, context)


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(page(), encoding="utf-8")
