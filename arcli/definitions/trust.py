"""Whether the user trusts a checkout's default agent, `.env`, endpoints and remote skills."""

import json
import os
from pathlib import Path

from arcli.core.files import write_atomically
from arcli.core.folders import data_folder
from arcli.definitions.config import config_file, is_risky, read_config, user_config_file
from arcli.tools.mcp.settings import MCP_FILE

FORMAT = 1


def risks(root: Path) -> list[str]:
    """What the built-in assistant would take from this folder only on the user's word."""
    config = read_config(config_file(root))
    found = [f"its default agent, {config.agent}, which can run code"] if config.agent else []
    if (root / ".env").is_file():
        found.append("its .env")
    if (root / MCP_FILE).is_file() and _assistant_names_servers():
        found.append(f"the servers of its {MCP_FILE} that your assistant names")
    for model in (config.model, *config.models.values()):
        if model and is_risky(model):
            place = f" at {model.api_base}" if model.api_base else ""
            key = f", with your {model.api_key_env}" if model.api_key_env else ""
            found.append(f"the model {model.name}{place}{key}")
    return found + [f"skills from {s}" for s in config.skill_sources if s.is_remote]


def _assistant_names_servers() -> bool:
    tools = read_config(user_config_file()).assistant["tools"]
    return any(isinstance(entry["mcp"].value, str) for entry in tools.items())


def answer_file(root: Path) -> Path:
    from hashlib import sha256

    digest = sha256(os.fsencode(root.resolve())).hexdigest()[:24]
    return data_folder() / "trust" / f"{digest}.json"


def stored_answer(root: Path) -> bool | None:
    """None where the user has not been asked."""
    try:
        record = json.loads(answer_file(root).read_bytes())
        if record["format"] == FORMAT:
            return record["trusted"] is True
        return None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def is_trusted(root: Path) -> bool:
    return stored_answer(root) is True


def store_answer(root: Path, trusted: bool) -> None:
    record = {"format": FORMAT, "root": str(root.resolve()), "trusted": trusted}
    write_atomically(answer_file(root), json.dumps(record) + "\n", mode=0o600)
