"""`agents check`: the loader's findings, and what would only go wrong in the middle of a run."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from arcli.agent.config import AgentConfig, AnyAgent
from arcli.core.diagnostics import Diagnostic
from arcli.core.errors import DefinitionError, SetupError
from arcli.core.files import shown_path
from arcli.core.text import suggest
from arcli.definitions.discovery import ASSISTANT, split_path
from arcli.definitions.loading import Loader, project_for
from arcli.definitions.places import Places
from arcli.tools.contract_kinds import ContractedServer
from arcli.tools.mcp.server import McpServer
from arcli.tools.mcp.settings import StdioTransport
from arcli.tools.shell.policy import ANY_LINE, entry_words, launches_programs, steers_commands

# The shell has these built in, so they need not be installed.
_BUILT_IN = {"cd", "echo", "printf", "pwd", "test", "[", "true", "false", ":", "type", "read"}
_INTERPRETER = re.compile(r"python[\d.]*|uv|node|deno|bun|tsx|ts-node|ruby|perl|php|(?:ba)?sh")
_SCRIPT = re.compile(r"[^-:][^:]*\.(?:py|[mc]?js|ts|rb|pl|php|sh)")


def check_agent(reference: str, tools: Path | None, components: Path | None) -> list[Diagnostic]:
    """Everything about an agent, found by the loader that a run uses."""
    try:
        project = project_for(reference)
        loader = Loader(project, AgentConfig, tools, components, checking=True, review=_review)
        return [*project.warnings, *loader.load(reference).warnings]
    except DefinitionError as error:
        return list(error.diagnostics)
    except SetupError as error:
        parts = split_path(reference)
        if not parts or not parts[0].is_file():
            raise
        return [Diagnostic(str(parts[0]), 1, 1, "no-agent", "error", error.message, error.remedy)]


def _review(agent: AnyAgent, places: Places) -> None:
    """Report on commands and servers. The loader calls this for each agent, valid or not."""
    if agent.name == ASSISTANT and agent.path:
        message = f"`{ASSISTANT}` always means the built-in agent, so this one cannot be named."
        places.of("name", None).report("warning", "reserved-name", message, "Rename it.")
    for key in ("allowed_commands", "ask_commands"):
        for entry in getattr(agent, key):
            for code, message, remedy in _command_problems(entry, key == "ask_commands"):
                places.of(key, entry).report("warning", code, message, remedy)
    for name in filter(steers_commands, agent.allowed_env):
        message = f"`{name}` decides which code runs, so a model can never set it."
        places.of("allowed_env", name).report("warning", "unsafe-variable", message, "Remove it.")
    if callable(agent.tools):
        return
    for entry in agent.tools:
        server = entry.server if isinstance(entry, ContractedServer) else entry
        if isinstance(server, McpServer) and isinstance(server.transport, StdioTransport):
            for code, message, remedy in _server_problems(server.transport):
                places.of("tools", entry).report("warning", code, message, remedy)


def _server_problems(transport: StdioTransport) -> Iterator[tuple[str, str, str]]:
    command = transport.command
    folder = transport.cwd or Path.cwd()
    if not folder.is_dir():
        yield "file-not-found", f"There is no folder {shown_path(folder)}.", "Correct `cwd`."
        return
    if "/" not in command and "$" not in command and not _is_installed(command):
        remedy = "Install it, or give its path."
        yield "command-not-found", f"`{command}` is not installed here.", remedy
    for word in _files_to_run(transport):
        path = folder / word
        if "$" not in word and not os.path.exists(path):  # noqa: PTH110 - takes any text
            remedy = suggest(path.name, (each.name for each in path.parent.glob(f"*{path.suffix}")))
            remedy = remedy or f"A relative path starts at {shown_path(folder)}."
            yield "file-not-found", f"The MCP server's file {word} is not there.", remedy


def _files_to_run(transport: StdioTransport) -> list[str]:
    """The program, if it is given by its path, and the script that an interpreter is to run."""
    files = [transport.command] if "/" in transport.command else []
    # With these, the script lies elsewhere, or the name is a package's or a module's.
    elsewhere = {"--directory", "--project", "-m", "-c", "-e", "--from"}.intersection(
        transport.args
    )
    if _INTERPRETER.fullmatch(Path(transport.command).name) and not elsewhere:
        files += [word for word in transport.args if _SCRIPT.fullmatch(word)][:1]
    return files


def _command_problems(entry: str, asks: bool) -> Iterator[tuple[str, str, str]]:
    if entry == ANY_LINE:
        if not asks:
            message = '"*" allows nothing here: each command that runs unasked must be named.'
            yield "unsafe-command", message, "Move it to `ask_commands`."
        return
    program = next(iter(entry_words(entry)), "")
    if program not in _BUILT_IN and not _is_installed(program):
        remedy = "Install it, or correct its name."
        yield "command-not-found", f"`{program}` is not installed here.", remedy
    if not asks and launches_programs(entry):
        yield (
            "unsafe-command",
            f"`{entry}` can launch other programs, so allowing it allows everything.",
            "Name its arguments too (`git status`), or move it to `ask_commands`. "
            "A skill's own scripts run without their interpreter being allowed.",
        )


def _is_installed(program: str) -> bool:
    return bool(shutil.which(program) or (program == "python" and shutil.which("python3")))
