"""Codex's settings for a skill, which it keeps in `agents/openai.yaml`."""

import os
from dataclasses import replace
from pathlib import Path

from arcli.core.diagnostics import Diagnostic
from arcli.core.errors import DefinitionError
from arcli.core.yamlfile import read_yaml


def is_user_only(folder: str, problems: list[Diagnostic]) -> bool:
    """Whether the settings keep the skill from the model. Their faults join `problems`."""
    path = f"{folder}/agents/openai.yaml"
    # Few skills have the file, and this is the quickest way to find that out.
    if not os.access(path, os.F_OK) or not Path(path).is_file():
        return False
    try:
        root = read_yaml(Path(path))
    except DefinitionError as error:
        problems.extend(_as_warning(found) for found in error.diagnostics)
        return False
    allowed = root["policy"]["allow_implicit_invocation"].boolean(default=True)
    problems.extend(_as_warning(found) for found in root.source.diagnostics)
    return not allowed


def _as_warning(found: Diagnostic) -> Diagnostic:
    """A fault in another host's file does not stop the skill from loading."""
    code = found.code
    if code not in ("unreadable", "encoding", "wrong-type", "duplicate-key"):
        code = "yaml-syntax"
    return replace(found, code=code, severity="warning")
