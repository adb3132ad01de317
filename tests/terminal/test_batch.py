import json
import signal
import subprocess
import threading
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli.core.threads import map_in_order
from arcli.definitions.batch_file import read_row
from tests.support.model_server import Response, failure, text
from tests.support.screen import Screen
from tests.support.workspace import ARCLI


def asked(request):
    return request["messages"][-1]["content"]


def rows(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture(autouse=True)
def _echoing(server, workspace):
    workspace.write("a.yaml", "prompt: In {{tone}}.\ninputs: {tone: {default: prose}}")
    server.fallback = lambda request: asked(request).upper()


def test_rows_run_together_and_come_out_in_order(server, workspace, home):
    together, last_done = threading.Barrier(3, timeout=30), threading.Event()

    def reply(request):
        together.wait()
        if asked(request) == "a":
            last_done.wait(30)
        elif asked(request) == "c":
            last_done.set()
        return f"{asked(request)} {request['messages'][0]['content']}"

    server.fallback = reply
    lines = '"a"\r\n\r\n{"id": "x", "message": "b", "tone": "verse"}\r\n'
    lines += '{"Message": "c", "inputs": {"tone": "song"}}'
    workspace.write("rows.jsonl", lines.encode("utf-16"))
    results = rows(workspace.run("run", "a.yaml", "--batch", "rows.jsonl", "-j", 3))
    assert [(r["line"], r.get("id"), r["output"]) for r in results] == [
        *((1, None, "a In prose."), (3, "x", "b In verse."), (4, None, "c In song."))
    ]
    assert [path for path in home.rglob("*") if path.is_file()] == []


def test_failed_rows_are_recorded_and_only_they_are_tried_again(server, workspace):
    workspace.write("rows.jsonl", '"a"\nnot json\n"c"\n{"message": "d", "tnoe": 1}\n"e"\n')
    server.fallback = lambda r: failure(400, "Refused.") if asked(r) == "c" else asked(r).upper()
    results = rows(workspace.run("run", "a.yaml", "--batch", "rows.jsonl", code=1))
    assert [r["output"] for r in results] == ["A", None, None, None, "E"]
    for result, said in zip(results[1:4], ["Not JSON", "Refused.", "`tone`"], strict=True):
        assert said in result["error"]

    workspace.write("rows.jsonl", '"a"\n"b"\n"c"\n"d"\n"changed"\n')
    server.requests.clear()
    server.fallback = lambda request: asked(request).upper()
    results = rows(workspace.run("run", "a.yaml", "--batch", "rows.jsonl", "--continue"))
    assert [r["output"] for r in results] == ["A", "B", "C", "D", "CHANGED"]
    assert sorted(map(asked, server.requests)) == ["b", "c", "changed", "d"]
    done = workspace.run("run", "a.yaml", "--batch", "rows.jsonl", "--continue", code=2)
    assert "no unfinished batch" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_batch_goes_on_without_repeating_rows(server, workspace, number):
    workspace.write("rows.jsonl", '"slow"\n"b"\n"c"\n"last"\n')
    reached_last, never = threading.Event(), threading.Event()

    def reply(request):
        if asked(request) == "last":
            reached_last.set()
        return Response([never]) if asked(request) in ("slow", "last") else text("early")

    server.fallback = reply
    arguments = "run", "a.yaml", "--batch", "rows.jsonl", "-j", "2"
    with subprocess.Popen([*ARCLI, *arguments], stderr=subprocess.PIPE) as process:
        assert reached_last.wait(60)
        process.send_signal(number)
        assert process.wait(30) == (130 if number == signal.SIGINT else -9)
    never.set()
    server.fallback = lambda request: "late"
    results = rows(workspace.run(*arguments, "--continue"))
    assert [r["output"] for r in results] == ["late", "early", "early", "late"]


def test_the_agents_limit_delays_rows_and_fails_none(workspace):
    workspace.write("a.yaml", "prompt: p\nlimit: {requests: 1, per: 200ms, wait: 0}")
    done = workspace.run("run", "a.yaml", "Say", "--batch", "-", stdin='"a"\n"b"\n"c"\n')
    assert [r["output"] for r in rows(done)] == ["SAY\n\nA", "SAY\n\nB", "SAY\n\nC"]


@pytest.mark.parametrize(("lines", "said"), [("\n", "no rows"), ('[\n"a",\n"b"\n]', "JSON Lines")])
def test_a_file_that_is_no_batch_is_refused_whole(server, workspace, lines, said):
    assert said in workspace.run("run", "a.yaml", "--batch", "-", stdin=lines, code=2).stderr
    assert server.requests == []


def test_a_terminal_shows_progress(server, workspace):
    workspace.write("rows.jsonl", '"a"\n"b"\n')
    seen = threading.Event()
    server.script("first", lambda request: seen.wait(30) and "second")
    with Screen([*ARCLI, "run", "a.yaml", "--batch", "rows.jsonl", "-j", "1"]) as screen:
        screen.wait_for("1/2")
        seen.set()
        screen.wait_for("2 rows.")


def test_only_a_window_of_rows_is_read_ahead():
    read = count()
    results = map_in_order(lambda n: n * 2, (next(read) for _ in range(10**9)), jobs=2)
    assert [next(results) for _ in range(100)] == list(range(0, 200, 2))
    results.close()
    assert next(read) <= 100 + 2 * 20


@given(st.text('{}[]":, \\messageinputd01\udc80', max_size=40))
def test_any_line_is_a_row_or_has_a_problem(line):
    row = read_row(1, line, ())
    assert row.problem or isinstance(json.loads(line), str | dict)


def test_a_row_that_exits_stops_no_other_and_results_stay_json(server, workspace):
    server.fallback = asked
    gate = "import sys\ndef gate(text, ctx):\n    return sys.exit(4) if text == 'a' else text"
    workspace.write("gate.py", gate)
    workspace.write("a.yaml", "prompt: p\nfilter_input: gate.py:gate")
    lines = '"a"\n{"id": NaN, "message": "b"}'
    first, second = rows(workspace.run("run", "a.yaml", "--batch", "-", stdin=lines, code=1))
    assert (first["error"], second["output"], "id" in second) == ("SystemExit: 4", "b", False)
