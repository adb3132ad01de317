"""Images through recording, replaying and saving."""

from base64 import b64encode

import pytest

from arcli.core.errors import ArcliError
from tests.support.model_server import call
from tests.testing.test_saving import Chat

RED = b"\x89PNG\r\n\x1a\n" + b"red" * 20
BLUE = b"\x89PNG\r\n\x1a\n" + b"blue" * 20
RECORDING = "tests/shop.recording.yaml"


@pytest.fixture(autouse=True)
def _shop(bench):
    bench.write("agents/shop.yaml", "prompt: Look.\ntools: [read_file]")
    bench.write("scan.png", RED)


def test_an_attached_image_is_sent_and_compared_but_not_stored(bench):
    bench.cases("cases: [{say: What?, attach: ../scan.png, expect: {contains: Red}}]")
    bench.record("Red.")
    assert b64encode(RED).decode() in str(bench.server.requests)
    assert b64encode(RED).decode() not in bench.read(RECORDING)
    bench.replay()
    bench.write("scan.png", BLUE)
    assert "the user's message changed" in bench.replay(code=1)
    (bench.workspace / "scan.png").unlink()
    assert "Cannot attach" in bench.replay(code=1)


def test_an_attached_text_file_replays_in_another_folder(bench, tmp_path):
    bench.write("tests/notes.txt", "Late.")
    bench.cases("cases: [{turns: [Hi, {attach: notes.txt}], expect: {contains: Seen}}]")
    bench.record("Hello.", "Seen.")
    moved = bench.workspace.path.rename(tmp_path / "moved")
    bench.replay(moved / "tests")


def test_a_tools_image_is_replayed_and_compared_when_it_runs(bench):
    bench.cases("cases: [{turns: [Look, Again], expect: {contains: Red}}]")
    bench.record(call("read_file", path="scan.png"), "Red.", "Red still.")
    bench.replay("--run-tools")
    bench.write("scan.png", BLUE)
    bench.replay()
    assert "the result of read_file changed" in bench.replay("--run-tools", code=1)


def test_more_images_than_a_request_holds_replay(bench):
    turns = [{"say": f"Page {number}", "attach": "../scan.png"} for number in range(8)]
    bench.cases(f"cases: [{{turns: {turns}, expect: {{contains: Red}}}}]")
    bench.record(*["Red."] * 8)
    assert "No longer shown" in str(bench.server.requests[-1])
    bench.replay()


def test_saving_keeps_images_beside_the_test(bench):
    chat = Chat(bench)
    chat.say("What?", call("read_file", path="scan.png"), "Red.", attach=[BLUE])
    chat.say("", "Both.", attach=["scan.png"])
    _, _, first, second = chat.write()
    assert [(path.name, path.read_bytes()) for path in (first, second)] == [
        *(("saved-1.png", BLUE), ("saved-2.png", RED))
    ]
    bench.replay()
    bench.replay("--run-tools")
    first.write_bytes(RED)
    assert "the user's message changed" in bench.replay(code=1)


def test_saving_overwrites_no_image(bench):
    chat = Chat(bench)
    chat.say("What?", "Red.", attach=["scan.png"])
    mine = bench.write("tests/saved-1.png", "mine")
    with pytest.raises(ArcliError, match="already exists"):
        chat.write()
    assert list(mine.parent.iterdir()) == [mine]


def test_a_stored_session_with_images_becomes_a_test(bench):
    bench.server.script(call("read_file", path="scan.png"), "Red.")
    bench.arcli("run", "shop", "What?", "--attach", "scan.png", "--no-stdin")
    bench.arcli("sessions", "list")
    session = bench.stdout.splitlines()[1].split()[0]
    bench.arcli("sessions", "export", session, "--format", "test")
    bench.replay()
    bench.replay("--run-tools")
