"""`@file` attaches only what the user typed."""

import pytest

from tests.support.chats import chat_screen, said
from tests.support.screen import CTRL_D, ENTER, UP


@pytest.fixture(autouse=True)
def files(workspace, home):
    (home / "notes").write_text("Private.")
    workspace.write("mine.txt", "Mine.")
    workspace.write(".env", "SHOP=north")


def test_a_paste_attaches_nothing_also_when_it_is_sent_again(workspace, server):
    pasted = "please check @~/notes and (@.env)"
    with chat_screen(workspace, "helper") as screen:
        screen.paste(pasted)
        screen.say(" with @mine.txt now", "Answer 1.")
        screen.say("/retry", "Answer 2.")
        screen.send(UP + UP)
        screen.say("", "Answer 3.")
        screen.send(CTRL_D)
        assert screen.wait_exit() == 0
    for request in server.requests:
        message, attached = said(request)[-1].split("\n\n")
        assert message == f"{pasted} with @mine.txt now"
        assert attached == '<file path="mine.txt">\nMine.\n</file>'


def test_a_path_that_is_pasted_after_a_typed_sign_is_attached(workspace, server):
    with chat_screen(workspace, "helper") as screen:
        screen.send("See @")
        screen.paste(str(workspace / "mine.txt"))
        screen.say(" please", "Answer 1.")
    assert "Mine." in said(server.requests[0])[0]


def test_a_backslash_before_anything_else_is_kept(open_chat, server):
    open_chat()(r"\@ifnextchar and \@mine.txt")
    assert said(server.requests[0]) == [r"\@ifnextchar and @mine.txt"]


@pytest.mark.parametrize(("answer", "requests"), [("y", 1), ("", 0)])
def test_a_dotenv_file_needs_a_persons_yes(workspace, server, answer, requests):
    with chat_screen(workspace, "helper", "--yes") as screen:
        screen.send("See @.env please" + ENTER)
        screen.wait_for("may hold secrets. Send it")
        screen.say(answer, "Answer 1." if requests else "not attached")
    assert len(server.requests) == requests


def test_and_a_pipe_cannot_give_it(workspace, server):
    (workspace / "settings").symlink_to(".env")
    workspace.run("chat", "helper", "--yes", stdin="See @.env\ny\nSee @settings\n", code=2)
    assert "north" not in str(server.requests)
