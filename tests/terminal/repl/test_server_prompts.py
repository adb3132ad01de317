import json

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from arcli.terminal.repl.completion import ChatCompleter
from arcli.tools.mcp.server import close_servers
from tests.support.chats import said
from tests.support.mcp_bench import planned_entry

ARGUMENTS = [{"name": "ticket", "required": True}, {"name": "focus"}]
PROMPTS = [
    {"name": "review", "description": "Review a ticket.", "arguments": ARGUMENTS},
    {"name": "help"},
    {"description": "No name."},
]


@pytest.fixture
def shop(workspace, open_chat):
    def open_with(**plan):
        entry = planned_entry(workspace, **{"prompts/list": {"prompts": PROMPTS}}, **plan)
        workspace.write(
            "agents/helper.yaml", json.dumps({"prompt": "p", "tools": [{"mcp": entry}]})
        )
        return open_chat()

    yield open_with
    close_servers()


def test_a_prompt_is_a_command(shop, server):
    talk = shop()
    assert "/review TICKET [FOCUS]  Review a ticket." in talk("/prompt")
    for typed, arguments in [
        ("12", {"ticket": "12"}),
        ("12 what's  slow", {"ticket": "12", "focus": "what's  slow"}),
        ('focus="a b" 12', {"focus": "a b", "ticket": "12"}),
        ("'1 2' x=y", {"ticket": "1 2", "focus": "x=y"}),
    ]:
        assert "Answer" in talk(f"/review {typed}")
        assert said(server.requests[-1])[-1] == f"review {json.dumps(arguments)}"
    assert "needs `ticket`" in talk("/review")
    assert "Did you mean /review?" in talk("/reveiw")
    assert len(server.requests) == 4


def test_our_commands_keep_their_names(shop, server):
    talk = shop()
    assert "Show the commands" in talk("/help")
    assert "no argument for `me`" in talk("/prompt help me")
    talk("/prompt help")
    assert said(server.requests[-1]) == ["help {}"]


def test_a_servers_text_attaches_no_file(shop, workspace, server):
    workspace.write("diary.txt", "Private.")
    shop(ending=" See @diary.txt")("/review 1")
    assert said(server.requests[-1]) == ['review {"ticket": "1"} See @diary.txt']


def test_completion_offers_prompts_and_starts_no_server(shop, workspace):
    talk = shop()

    def offers():
        found = ChatCompleter(talk.chat).get_completions(Document("/rev"), CompleteEvent())
        return [each.text for each in found]

    assert offers() == []
    assert not (workspace / "plan.log").exists()
    talk("Hello")
    assert offers() == ["/review"]
