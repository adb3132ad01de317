import json
import signal
import subprocess
import threading
from itertools import count

import pytest

from arcli.core.threads import map_in_order
from arcli.terminal.batch import run_batch
from arcli.terminal.launch import Flags, launch
from tests.support.model_server import Response, call, failure, text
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
    workspace.write(
        "rows.jsonl", '"a"\nnot json\n"c"\n{"message": "d", "inputs": {"tnoe": 1}}\n"e"\n'
    )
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


def test_a_row_that_exits_stops_no_other_and_results_stay_json(server, workspace):
    server.fallback = asked
    gate = "import sys\ndef gate(text, ctx):\n    return sys.exit(4) if text == 'a' else text"
    workspace.write("gate.py", gate)
    workspace.write("a.yaml", "prompt: p\nfilter_input: gate.py:gate")
    lines = '"a"\n{"id": NaN, "message": "b"}'
    first, second = rows(workspace.run("run", "a.yaml", "--batch", "-", stdin=lines, code=1))
    assert (first["error"], second["output"], "id" in second) == ("SystemExit: 4", "b", False)


BATCH = ("run", "a.yaml", "--batch", "rows.jsonl", "-j", 1)


@pytest.fixture
def unfinished(server, workspace):
    """A batch whose rows `a` and `c` are finished. From now on, answers are in upper case."""
    workspace.write("rows.jsonl", '"a"\n"b"\n"c"\n')
    server.script("old a", failure(400), "old c")
    workspace.run(*BATCH, code=1)
    server.requests.clear()


def test_forgetting_continue_warns_and_keeps_the_finished_rows(unfinished, server, workspace):
    server.script(failure(400), failure(400), "new c")
    assert workspace.run(*BATCH, code=1).stderr.count("add --continue") == 1
    done = workspace.run(*BATCH, "--continue")
    assert [r["output"] for r in rows(done)] == ["old a", "B", "new c"]
    assert "warning" not in done.stderr


@pytest.mark.parametrize(
    ("agent", "flags", "said"),
    [
        ("prompt: In {{tone}}.", ["-m", "openai/other"], "The model (it was openai/scripted) ch"),
        ("prompt: Only in {{tone}}.", [], "The prompt changed"),
        ("prompt: In {{tone}}.\nmodel: {temperature: 1}", [], "The model settings changed"),
    ],
)
def test_continuing_with_other_settings_warns_once(unfinished, workspace, agent, flags, said):
    workspace.write("a.yaml", agent + "\ninputs: {tone: {default: prose}}")
    done = workspace.run(*BATCH, "--continue", *flags)
    assert [r["output"] for r in rows(done)] == ["old a", "B", "old c"]
    assert done.stderr.count(said) == 1


def test_finished_rows_are_found_by_content(unfinished, server, workspace):
    workspace.write("rows.jsonl", '{"message": "c", "note": 1}\n"c"\n"a"\n')
    done = workspace.run(*BATCH, "--continue")
    assert [(r["line"], r["output"]) for r in rows(done)] == [(1, "old c"), (2, "C"), (3, "old a")]
    assert list(map(asked, server.requests)) == ["c"]


def test_another_piped_batch_leaves_the_finished_rows_alone(server, workspace):
    piped = ("run", "a.yaml", "--batch", "-", "-j", 1)
    server.script("old a", failure(400))
    workspace.run(*piped, stdin='"a"\n"b"\n', code=1)
    assert "warning" not in workspace.run(*piped, stdin='"x"\n').stderr
    done = workspace.run(*piped, "--continue", stdin='"a"\n"b"\n')
    assert [r["output"] for r in rows(done)] == ["old a", "B"]


def test_a_refused_key_stops_the_batch(server, workspace):
    workspace.write("rows.jsonl", "".join(f'"row {n}"\n' for n in range(50)))
    server.script("first", failure(401, "Bad key."))
    done = workspace.run(*BATCH, code=1)
    assert (len(server.requests), len(rows(done))) == (2, 2)
    assert "Bad key." in done.stderr and "Stopped after 2 rows" in done.stderr
    results = rows(workspace.run(*BATCH, "--continue"))
    assert (results[0]["output"], len(results), len(server.requests)) == ("first", 50, 51)


PRICED = """
from arcli import Agent
from arcli.core.messages import Message, ToolCall, Usage
from arcli.core.model import Reply

class Priced:
    name, context_window = "priced", None

    def stream(self, request):
        text = request.messages[-1].content
        calls = (ToolCall("1", "list_files"),) if text == "dear" else ()
        yield Reply(Message("assistant", text.upper(), tool_calls=calls), Usage(10, 5, 0.02))

agent = Agent(prompt="p", model=Priced(), tools=["list_files"], max_cost=0.01)
"""
PRICED_BATCH = ("run", "priced.py", *BATCH[2:])


def test_max_cost_bounds_the_whole_batch(workspace):
    workspace.write("priced.py", PRICED)
    workspace.write("rows.jsonl", '"a"\n"b"\n"c"\n"d"\n"e"\n')
    done = workspace.run(*PRICED_BATCH, "--max-cost", "0.03", code=1)
    assert [r["output"] for r in rows(done)] == ["A", "B", None]
    assert "Used 20 tokens in, 10 out, $0.04." in done.stderr and "--max-cost" in done.stderr
    done = workspace.run(*PRICED_BATCH, "--continue")
    assert "Used 30 tokens in, 15 out, $0.06." in done.stderr
    assert "5 rows, 2 finished earlier" in done.stderr


def test_an_agents_own_max_cost_fails_only_the_dear_row(workspace):
    workspace.write("priced.py", PRICED)
    workspace.write("rows.jsonl", '"dear"\n"b"\n')
    done = workspace.run(*PRICED_BATCH, "--max-cost", "5", code=1)
    assert [r["output"] for r in rows(done)] == [None, "B"]
    assert "$0.04" in done.stderr


def test_denied_calls_are_in_their_rows_result(server, workspace, capsys):
    workspace.write("a.yaml", "prompt: p\nask_commands: [touch]")
    path = workspace.write("rows.jsonl", '"a"\n"b"\n')
    for fail_on_denied in (False, True):
        server.script(call("bash", command="touch x"), "No.")
        started = launch(Flags("a.yaml"))
        code = run_batch(started, path, "", jobs=1, resume=False, fail_on_denied=fail_on_denied)
        printed = capsys.readouterr()
        first, second = map(json.loads, printed.out.splitlines())
        assert [each["arguments"] for each in first["denied"]] == [{"command": "touch x"}]
        assert (second["denied"], code) == ([], fail_on_denied)
        assert "denied in 1 row" in printed.err


def test_results_are_redacted_as_values(server, workspace):
    workspace.write(".env", "MAX_TOKENS=10000000\nSHOP_PASSWORD='8\"72hs-Kq91\\\\zX4'\n")
    workspace.write("rows.jsonl", '{"id": 10000000, "message": "a"}')
    server.script('It is 8"72hs-Kq91\\zX4')
    (result,) = rows(workspace.run(*BATCH))
    assert (result["id"], result["output"]) == (10000000, "It is [redacted]")


@pytest.mark.parametrize(
    ("name", "written"),
    [
        (
            "rows.jsonl",
            '{"message": "a", "count": "3"}\n{"message": "b", "count": null, "remarks": null}\n'
            '{"message": "c", "count": 1, "remarks": "x"}\n{"message": null, "count": 1}',
        ),
        ("rows.csv", "message,count,remarks\na,3,\nb,,\nc,1,x\n,1,\n"),
    ],
)
def test_rows_as_tables_export_them(server, workspace, name, written):
    workspace.write(
        "a.yaml", "prompt: Have {{count}}.\ninputs: {count: {type: integer, default: 0}}"
    )
    workspace.write(name, written)
    server.fallback = lambda request: request["messages"][0]["content"]
    done = workspace.run("run", "a.yaml", "--batch", name, code=1)
    assert [r["output"] for r in rows(done)] == ["Have 3.", "Have 0.", "Have 1.", None]
    assert "`message` is empty" in rows(done)[3]["error"]
    assert done.stderr.count("`remarks`") == 1
