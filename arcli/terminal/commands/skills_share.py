"""The `arcli skills` commands that install and share skills."""

import typer

from arcli.terminal.commands.skills_add import add
from arcli.terminal.commands.skills_pack import pack
from arcli.terminal.commands.skills_remove import remove
from arcli.terminal.commands.skills_setup import setup
from arcli.terminal.commands.skills_sync import sync
from arcli.terminal.commands.skills_update import update

__all__ = ["add", "pack", "register", "remove", "setup", "sync", "update"]


def register(group: typer.Typer) -> None:
    """Add these commands to the `skills` group."""
    for command in (add, setup, update, sync, remove, pack):
        group.command()(command)
