"""Loaded skills as a request sends them: with today's text, and with `$ARGUMENTS` filled in."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from arcli.core.messages import Message
from arcli.runtime.history import is_turn_start

_ARGUMENTS = re.compile(r"\$(?:\{ARGUMENTS\}|ARGUMENTS\b(?:\[(\d{1,4})\])?)")


def takes_arguments(text: str) -> bool:
    return bool(_ARGUMENTS.search(text))


def with_current_skills(messages: Sequence[Message], texts: Mapping[str, str]) -> list[Message]:
    """`texts` has what each skill says now. One that has gone keeps the text that it had."""
    current = list(messages)
    for index, message in enumerate(messages):
        if message.skill:
            text = texts.get(message.skill, message.content)
            if takes_arguments(text):
                text = _filled(text, _request_for(index, messages))
            current[index] = replace(message, content=text)
    return current


def _request_for(index: int, messages: Sequence[Message]) -> str:
    """The user's message that a skill was loaded for, as the input filters left it."""
    # A user loads a skill before the message, and a model after it.
    is_users = messages[index].role == "user"
    candidates = messages[index:] if is_users else reversed(messages[:index])
    return next((message.content for message in candidates if is_turn_start(message)), "")


def _filled(text: str, arguments: str) -> str:
    def value(found: re.Match[str]) -> str:
        if found[1] is None:
            return arguments
        position = int(found[1])
        return "".join(_words(arguments)[position : position + 1])

    return _ARGUMENTS.sub(value, text)


def _words(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments)
    except ValueError:  # An apostrophe, in ordinary prose.
        return arguments.split()
