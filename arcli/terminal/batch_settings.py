"""What a batch's answers depend on, so that `--continue` can say what has changed."""

import inspect
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from arcli.agent.config import folder_of_agent
from arcli.agent.shapes import output_shape
from arcli.core.files import expand_home
from arcli.core.model import ModelConfig
from arcli.sessions.batch_journal import digest
from arcli.terminal.launch import Launch


def batch_settings(launch: Launch) -> dict[str, str]:
    """The model's name, and a digest of each other part. The keys are worded for the user."""
    agent = launch.state.agent
    model = launch.model() or ModelConfig()
    output = output_shape(agent.output)
    files = [folder_of_agent(agent) / expand_home(each) for each in agent.instructions]
    skills = [[each.name, each.description, each.instructions] for each in launch.definition.skills]
    parts = {
        "model settings": model.parameters,
        "prompt": [_source(agent.prompt), *map(_contents, files)],
        "skills": [skills, launch.state.loaded_skills()],
        "declared output": output and output.schema,
    }
    written = {name: json.dumps(part, sort_keys=True, default=str) for name, part in parts.items()}
    return {"model": model.name, **{name: digest(text) for name, text in written.items()}}


def changed_settings(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """A setting that the journal does not hold counts as unchanged."""
    changed = [name for name in now if then.get(name, now[name]) != now[name]]
    if "model" in changed and then["model"]:
        changed[changed.index("model")] = f"model (it was {then['model']})"
    return changed


def _source(prompt: object) -> str:
    if not callable(prompt):
        return str(prompt)
    with suppress(OSError, TypeError):
        return inspect.getsource(prompt)
    return ""


def _contents(path: Path) -> str:
    with suppress(OSError):
        return path.read_bytes().hex()
    return ""
