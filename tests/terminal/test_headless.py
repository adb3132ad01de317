"""A run with nobody watching tells the truth, and its text stays text."""

import json
import os
import subprocess

import pytest

from tests.support.model_server import call
from tests.support.workspace import ARCLI

CAFE = "Le café est très bon, et la crème brûlée aussi."


@pytest.fixture(autouse=True)
def agent(workspace):
    workspace.write("agents/a.yaml", "prompt: p\ninputs: {note: {type: string, default: ''}}")


def test_denied_calls_are_in_the_json_and_can_fail_the_run(workspace, server):
    server.script(*[call("bash", command="touch made"), "All done!"] * 3)
    done = workspace.run("run", "assistant", "Go", "--json")
    (denied,) = json.loads(done.stdout)["denied"]
    assert (denied["tool"], denied["arguments"]) == ("bash", {"command": "touch made"})
    assert "--yes" in denied["reason"]
    assert "1 call (bash) denied" in done.stderr
    assert (
        workspace.run("run", "assistant", "Go", "--fail-on-denied", code=1).stdout == "All done!\n"
    )
    done = workspace.run("run", "assistant", "Go", "--json", "--yes", "--fail-on-denied")
    assert json.loads(done.stdout)["denied"] == []


def test_a_pipe_that_stays_open_is_named_and_still_read(workspace, server):
    server.script(lambda request: request["messages"][-1]["content"])
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*ARCLI, "run", "a", "Go"], text=True, **pipes) as process:
        assert "--no-stdin" in process.stderr.readline()
        assert process.communicate("late")[0].endswith("Go\n\nlate\n")


@pytest.mark.parametrize("in_ci", [True, False])
def test_a_model_cannot_give_commands_to_a_ci_service(workspace, server, in_ci):
    if in_ci:
        os.environ["GITHUB_ACTIONS"] = "true"
    said = "Hm.\n\n::error::Fake\n\n  ::add-mask::x ##[error]y std::vector::at"
    server.script(call("list_files", path=said), said, said)
    done = workspace.run("run", "assistant", "Go")
    logged = done.stderr + (done.stdout if in_ci else "")
    assert not any(line.lstrip().startswith("::") for line in logged.splitlines())
    assert "##[" not in logged
    assert "std::vector::at" in done.stdout
    assert (done.stdout == f"{said}\n") != in_ci
    printed = workspace.run("run", "a", "Go", "--json").stdout
    assert ("##[" in printed, json.loads(printed)["output"]) == (False, said)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_the_same_text_comes_out_one_way_and_the_reader_is_told(workspace, server, encoding):
    data = CAFE.encode(encoding)
    workspace.write("cafe.txt", data)
    workspace.skill("menu")
    workspace.write("skills/menu/cafe.txt", data)
    ways = [
        (["run", "a"], data, None),
        (["chat", "a"], data, None),
        (["run", "a", "Go", "-i", "note=@cafe.txt"], b"", None),
        (["run", "a", "--attach", "cafe.txt"], b"", None),
        (["run", "assistant", "Go"], b"", call("read_file", path="cafe.txt")),
        (["run", "assistant", "Go"], b"", call("search_files", pattern="café", path="cafe.txt")),
        (["run", "assistant", "Go"], b"", call("load_skill", name="menu", path="cafe.txt")),
    ]
    for arguments, piped, first_reply in ways:
        server.script(*filter(None, [first_reply]), "Done.")
        done = subprocess.run([*ARCLI, *arguments], input=piped, capture_output=True, check=True)
        sent = server.requests[-1]["messages"][-1]["content"]
        assert CAFE in sent, arguments
        is_told = "read as" in (sent if first_reply else done.stderr.decode())
        if encoding != "utf-16" or arguments[0] != "chat":
            assert is_told == (not encoding.startswith("utf-8")), arguments


def test_a_stray_byte_is_not_passed_off_as_plain_text_and_can_be_read_past(workspace, server):
    workspace.write("log.txt", CAFE.encode() + b"\xff\n")
    server.script(
        call("read_file", path="log.txt"),
        call("read_file", path="log.txt", encoding="utf-8"),
        "Ok.",
    )
    workspace.run("run", "assistant", "Go")
    guessed, corrected = (
        m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool"
    )
    assert "not valid UTF-8" in guessed
    assert corrected == f"{CAFE}\ufffd\n"
