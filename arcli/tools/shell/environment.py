"""The variables that a command gets, and the private folders that they name."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from arcli.core.secrets import child_environment
from arcli.core.skill_environment import SkillEnvironment
from arcli.tools.paths import folder_holding, real_path

# Each of these makes bash run, or find, something other than what the line says.
_STARTUP_VARIABLES = ("BASH_ENV", "ENV", "SHELLOPTS", "BASHOPTS", "CDPATH", "POSIXLY_CORRECT")
# Folders of `~/.cache` that are of no use read-only, so that commands start with empty ones.
_WRITTEN_CACHES = frozenset(
    """arcli uv pip pip-tools pipenv pypoetry pdm hatch black pylint virtualenv yarn pnpm node
    node-gyp typescript deno go-build golangci-lint ccache sccache zig composer fontconfig
    matplotlib dconf mesa_shader_cache chromium google-chrome""".split()  # noqa: SIM905
)


@cache
def temporary_folder() -> Path:
    """Commands outside bubblewrap share it for as long as this process lives."""
    folder = tempfile.mkdtemp(prefix="arcli-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder).resolve()


def shell_environment(pass_env: Iterable[str], env: Mapping[str, str]) -> dict[str, str]:
    """arcli's own variables without secrets, and without those that change what a line means."""
    environment = {
        name: value
        for name, value in child_environment(pass_env, env).items()
        if name not in _STARTUP_VARIABLES and not name.startswith("BASH_FUNC_")
    }
    # A relative entry would let a file in the working folder pass for an allowed program.
    entries = [entry for entry in os.get_exec_path(environment) if entry.startswith("/")]
    environment["PATH"] = ":".join(entries) or os.defpath
    return environment


def with_skills(
    environment: Mapping[str, str], skills: Sequence[SkillEnvironment]
) -> dict[str, str]:
    """Add the skills' programs and variables. The first skill wins."""
    result = dict(environment)
    for skill in reversed(skills):
        result.update(skill.variables)
    entries = [str(entry) for skill in skills for entry in skill.path]
    result["PATH"] = ":".join([*entries, environment["PATH"]])
    return result


def cache_variables(
    private: Path, environment: Mapping[str, str], writable: Sequence[Path]
) -> dict[str, str]:
    """Point programs at a `private` cache, except those whose own folder is `writable`."""
    home = Path(environment.get("HOME", "/"))
    config = Path(environment.get("XDG_CONFIG_HOME") or home / ".config")
    users_cache = Path(environment.get("XDG_CACHE_HOME") or home / ".cache")
    npm_cache = Path(environment.get("npm_config_cache") or home / ".npm")

    def is_denied(folder: Path) -> bool:
        return not folder_holding(real_path(folder), writable)

    variables = {}
    if is_denied(users_cache):
        _link_caches(users_cache, private, writable)
        variables["XDG_CACHE_HOME"] = str(private)
    if is_denied(npm_cache):
        variables["npm_config_cache"] = str(private / "npm")
    for name, folder in (("UV_CACHE_DIR", "uv"), ("PIP_CACHE_DIR", "pip")):
        if name in environment and is_denied(Path(environment[name])):
            variables[name] = str(private / folder)
    # These two do not start without a profile that they can write.
    if is_denied(config / "libreoffice"):
        variables["UserInstallation"] = (private / "libreoffice-profile").as_uri()
    if is_denied(config / "chromium"):
        variables["CHROME_CONFIG_HOME"] = str(private / "chrome-profile")
    return variables


def _link_caches(users_cache: Path, private: Path, writable: Sequence[Path]) -> None:
    """Keep what was downloaded earlier within reach, such as Playwright's browsers."""
    granted = {place.name for place in writable if place.parent == real_path(users_cache)}
    existing = set()
    with suppress(OSError):
        existing = {entry.name for entry in users_cache.iterdir()}
    for name in granted | (existing - _WRITTEN_CACHES):
        with suppress(OSError):
            (private / name).symlink_to(users_cache / name)
