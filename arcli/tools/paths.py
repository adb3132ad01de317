"""Which paths hold secrets, and which decide what a model may do."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from arcli.core.folders import cache_folder, config_folder, data_folder
from arcli.core.secrets import is_env_name
from arcli.core.tool import ToolContext

# Wherever they lie: git runs what its hooks and config name, and these files mark a project
# and a skill.
_PROTECTED_NAMES = frozenset({".git", "arcli.yaml", "arcli.yml", "skill.md"})


def real_path(path: Path) -> Path:
    """Follow every symlink. Unlike `Path.resolve`, this does not fail on a loop."""
    return Path(os.path.realpath(path))


def folder_holding(path: Path, folders: Iterable[Path]) -> Path | None:
    return next((folder for folder in folders if path.is_relative_to(folder)), None)


def holds_secrets(path: Path, context: ToolContext) -> bool:
    """Whether this is a `.env` file, by its own name or through a symlink."""
    real = real_path(path)
    return is_env_name(path.name) or is_env_name(real.name) or real == project_env(context)


def project_env(context: ToolContext) -> Path:
    return real_path(context.root / ".env")


def is_protected(path: Path, context: ToolContext, also: Iterable[Path] = ()) -> bool:
    """Whether writing here could widen a model's own rights."""
    own = (config_folder(), data_folder(), cache_folder(), Path(sys.prefix))
    # These matter where the working folder holds them: a home folder, a project with a `.venv`.
    inside = (each for each in own if real_path(context.workdir) in real_path(each).parents)
    places = {form for each in (*context.protected, *also, *inside) for form in _spellings(each)}
    return holds_secrets(path, context) or any(
        _PROTECTED_NAMES.intersection(each.parts) or places.intersection((each, *each.parents))
        for each in _spellings(path)
    )


def _spellings(path: Path) -> set[Path]:
    # Letter case is ignored, as it is by the usual file systems of macOS and Windows.
    return {Path(form(path).casefold()) for form in (os.path.normpath, os.path.realpath)}
