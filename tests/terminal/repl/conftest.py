from contextlib import closing

import pytest

from arcli.sessions.store import Store
from tests.support.chats import Talk


@pytest.fixture(autouse=True)
def helper(workspace, server):
    """An agent named `helper`, and a model that numbers its answers."""
    workspace.write("agents/helper.yaml", "prompt: You help.\n")
    server.fallback = lambda request: f"Answer {len(server.requests)}."


@pytest.fixture
def open_chat(capsys):
    with closing(Store()) as store:
        yield lambda agent="helper", **flags: Talk(store, capsys, agent, **flags)
