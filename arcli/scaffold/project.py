"""A new project, from the examples that ship with arcli."""

import codecs
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from arcli.core.errors import SetupError
from arcli.core.files import shown_path, write_atomically
from arcli.definitions import trust
from arcli.definitions.config import FILE_NAME, config_file
from arcli.definitions.discovery import markdown_agents
from arcli.scaffold.agent import SCHEMA_COMMENT, SCHEMA_FILE, write_schema
from arcli.tools.mcp.settings import MCP_FILE

_EXAMPLES = (
    "agents/clock.py",
    "agents/dates.yaml",
    "agents/math.yaml",
    "skills/date-calculator",
    "skills/math-calculator",
    "tests/dates.*",
)

_CONFIG = """\
# This file marks the project's root. Keys go in .env, which git ignores.
format: 1

# The agent that bare `arcli chat` opens, instead of the built-in assistant:
# agent: dates

# Short names for models, to use with -m or in an agent:
# models:
#   fast: {name: openai/gpt-4.1-mini, temperature: 0}
"""


@dataclass
class Outcome:
    created: list[Path] = field(default_factory=list)
    extended: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)


def new_project(root: Path) -> Outcome:
    """Add what is missing. Whatever is already there stays as it is."""
    if root.exists() and not root.is_dir():
        raise SetupError(f"{root} is a file.", "Name a folder.")
    outcome = Outcome()
    _ignore_env(root / ".gitignore", outcome)
    # Settings that were here before are somebody else's, and `init` cannot vouch for them.
    is_all_ours = not any((config_file(root), (root / ".env").exists(), (root / MCP_FILE).exists()))
    # A skill is one thing: ours must not be mixed into another of the same name.
    theirs = [root / name for name in _EXAMPLES if (root / name).is_dir()]
    # An example would take the name of the user's own Markdown agent.
    own_names = {agent.name for agent in markdown_agents(root)}
    examples = [each for each in _examples() if _agent_of(each[0]) not in own_names]
    config = (config_file(root) or root / FILE_NAME).name, _CONFIG.encode(), False
    for name, content, is_script in (config, *examples):
        path = root / name
        if path.exists() or path.is_symlink() or any(map(path.is_relative_to, theirs)):
            if path.exists():
                outcome.kept.append(path)
            continue
        write_atomically(path, content, mode=0o755 if is_script else None)
        outcome.created.append(path)
    if not (root / SCHEMA_FILE).exists():
        write_schema(root)
        outcome.created.append(root / SCHEMA_FILE)
    if is_all_ours:
        trust.store_answer(root, True)
    return outcome


def _agent_of(example: str) -> str:
    """The agent that a file defines or tests. A skill's file belongs to none."""
    if example.startswith("skills/"):
        return ""
    return Path(example).name.partition(".")[0]


def _examples() -> Iterator[tuple[str, bytes, bool]]:
    # A wheel has them inside the package. In a checkout they are the project's own.
    packaged = Path(__file__).with_name("examples")
    home = packaged if packaged.is_dir() else Path(__file__).parents[2]
    for found in (path for pattern in _EXAMPLES for path in sorted(home.glob(pattern))):
        for path in sorted(found.rglob("*")) if found.is_dir() else [found]:
            if path.is_file() and "__pycache__" not in path.parts:
                name = path.relative_to(home).as_posix()
                content = path.read_bytes()
                if name.startswith("agents/") and name.endswith(".yaml"):
                    content = SCHEMA_COMMENT.encode() + content
                yield name, content, content.startswith(b"#!")


def _ignore_env(path: Path, outcome: Outcome) -> None:
    """In bytes, as git reads it."""
    existed = path.exists()
    before = path.read_bytes() if existed else b""
    if json.detect_encoding(before[:4]) not in ("utf-8", "utf-8-sig"):
        message = f"{shown_path(path)} is in UTF-16, which git cannot read, so .env is not ignored."
        raise SetupError(message, "Save it as UTF-8, and run `arcli init` again.")
    lines = {line.strip() for line in before.removeprefix(codecs.BOM_UTF8).splitlines()}
    if not lines & {b".env", b"/.env", b".env*"}:
        newline = b"\r\n" if b"\r\n" in before else b"\n"
        gap = newline if before and not before.endswith(b"\n") else b""
        write_atomically(path, before + gap + b".env" + newline)
        (outcome.extended if existed else outcome.created).append(path)
