"""Which paths hold secrets, and which decide what a model may do."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from arcli.core.folders import cache_folder, config_folder, data_folder
from arcli.core.host import Host
from arcli.core.secrets import is_env_name

# Wherever they lie: git runs what its hooks and config name, and these files mark a project
# and a skill.
_PROTECTED_NAMES = frozenset({".git", "arcli.yaml", "arcli.yml", "skill.md"})


def real_path(path: Path) -> Path:
    """Follow every symlink. Unlike `Path.resolve`, this does not fail on a loop."""
    return Path(os.path.realpath(path))


def folder_holding(path: Path, folders: Iterable[Path]) -> Path | None:
    return next((folder for folder in folders if path.is_relative_to(folder)), None)


def holds_secrets(path: Path, host: Host) -> bool:
    """Whether this is a `.env` file, by its own name or through a symlink."""
    real = real_path(path)
    return is_env_name(path.name) or is_env_name(real.name) or real == project_env(host)


def project_env(host: Host) -> Path:
    return real_path(host.root / ".env")


def is_protected(path: Path, host: Host, also: Iterable[Path] = ()) -> bool:
    """Whether writing here could widen a model's own rights."""
    own = (config_folder(), data_folder(), cache_folder(), Path(sys.prefix))
    # These matter where the working folder holds them: a home folder, a project with a `.venv`.
    inside = (each for each in own if real_path(host.workdir) in real_path(each).parents)
    places = {form for each in (*host.protected, *also, *inside) for form in _spellings(each)}
    return holds_secrets(path, host) or any(
        _PROTECTED_NAMES.intersection(each.parts) or places.intersection((each, *each.parents))
        for each in _spellings(path)
    )


def _spellings(path: Path) -> set[Path]:
    # Letter case is ignored, as it is by the usual file systems of macOS and Windows.
    return {Path(form(path).casefold()) for form in (os.path.normpath, os.path.realpath)}
