"""What a command's argument can be, each name with its description."""

import os
from contextlib import suppress

from arcli.definitions.discovery import ASSISTANT, ASSISTANT_DESCRIPTION, list_agents
from arcli.runtime.skillset import skill_search
from arcli.sessions.database import StoreError
from arcli.skills.search import survey
from arcli.terminal.repl.chat import Chat

Choices = dict[str, str]


def skills(chat: Chat) -> Choices:
    """The agent's own, and then all others that can be found."""
    found = survey(skill_search(chat.state.agent, chat.state.host))
    own = {skill.name: skill.description for skill in chat.launch.definition.skills}
    others = {each.name: each.description for each in found if each.status == "ok"}
    return {**own, **others, **own}


def agents(chat: Chat) -> Choices:
    found = list_agents(chat.launch.project.root)
    return {
        **{each.name: each.problem or each.description for each in found},
        ASSISTANT: ASSISTANT_DESCRIPTION,
    }


def models(chat: Chat) -> Choices:
    from arcli.models.providers import PROVIDERS

    aliases = {alias: model.name for alias, model in chat.launch.project.config.models.items()}
    ready = {p.model: f"{p.key_variable} is set" for p in PROVIDERS if os.getenv(p.key_variable)}
    others = {"local": "A small model that runs here", "default": "The agent's own, or the default"}
    return {**aliases, **ready, **others}


def sessions(chat: Chat) -> Choices:
    writer = chat.launch.saver.writer
    with suppress(StoreError):
        found = writer.store.summaries(root=chat.launch.project.root, limit=50)
        return {each.id: each.title for each in found if each.id != writer.id}
    return {}
