"""Finding the commands that a skill's instructions show."""

import re
from collections.abc import Iterable, Iterator

_SHELL_LANGUAGES = frozenset({"bash", "sh", "shell", "zsh", "console"})
_SCRIPT = re.compile(r"[\w./-]+\.(?:py|sh|js|mjs|rb|pl)")
_INTERPRETER = re.compile(r"python[\d.]*|bash|sh|node|ruby|perl")
_PROGRAM = re.compile(r"[\w./][\w./+-]*")


def command_starts(instructions: str, commands: Iterable[str]) -> tuple[str, ...]:
    """How each example begins: its program, and the script if it runs one.

    Outside a block marked as shell, only a script or the program of one of the `commands`
    that the agent may run counts as a command.
    """
    allowed = {word for command in commands for word in command.split()[:1]} - {"*"}
    starts = []
    for line, is_shell in _candidates(instructions):
        program, *rest = line.strip().removeprefix("$ ").split() or [""]
        if rest and _INTERPRETER.fullmatch(program) and _SCRIPT.fullmatch(rest[0]):
            starts.append(f"{program} {rest[0]}")
        elif (
            program in allowed
            or (is_shell and _PROGRAM.fullmatch(program))
            or ("/" in program and _SCRIPT.fullmatch(program))
        ):
            starts.append(program)
    return tuple(dict.fromkeys(starts))


def _candidates(instructions: str) -> Iterator[tuple[str, bool]]:
    """Each line and code span, and whether it is in a block marked as shell."""
    language: str | None = None
    for line in instructions.splitlines():
        fence = re.match(r"\s*(?:```|~~~)+\s*(\w*)", line)
        if fence:
            language = fence[1].lower() if language is None else None
        elif language is None:
            yield from ((text, False) for text in [line, *re.findall(r"`([^`]+)`", line)])
        elif not language or language in _SHELL_LANGUAGES:
            yield line, bool(language)
