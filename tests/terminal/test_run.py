import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from tests.support.model_server import Response, call, calls, chunk, ending, failure
from tests.support.workspace import ARCLI, REPOSITORY


@pytest.fixture
def plain(workspace):
    workspace.write("agents/plain.yaml", "prompt: Be brief.")
    return workspace


def start(workspace, *arguments):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*ARCLI, *arguments], cwd=workspace.path, **pipes)


def test_the_main_job_loads_a_skill_and_runs_its_script(server, workspace):
    script = next((REPOSITORY / "skills/date-calculator/scripts").glob("*.py")).name
    server.script(
        calls(("load_skill", {"name": "date-calculator"}), saying="Let me see."),
        call("bash", command=f"python3 scripts/{script} weekday 2031-03-09"),
        lambda request: "A Sunday." if "Sunday" in request["messages"][-1]["content"] else "?",
    )
    done = workspace.run("run", REPOSITORY / "agents/dates.yaml", "What day is 2031-03-09?")
    assert done.stdout == "A Sunday.\n"
    assert all(text in done.stderr for text in ("Let me see.", "date-calculator", script))


def test_piped_text_joins_the_message(server, plain):
    server.script("one", "two")
    plain.run("run", "plain", "Sum up:", stdin="\ufeffline 1\r\nline 2\r\n")
    plain.run("run", "plain", "Alone", "--no-stdin", stdin="ignored")
    sent = [request["messages"][1]["content"] for request in server.requests]
    assert sent == ["Sum up:\n\nline 1\nline 2", "Alone"]


def test_a_piped_answer_is_raw_and_streams(server, plain):
    seen = threading.Event()
    server.script(Response([chunk(content="**[b]**\n"), seen, chunk(content="end"), *ending()]))
    with start(plain, "run", "plain", "hi") as process:
        assert process.stdout.readline() == b"**[b]**\n"
        seen.set()
        assert (process.stdout.read(), process.wait()) == (b"end\n", 0)


def test_text_that_a_retry_replaced_is_not_in_the_answer(server, workspace):
    workspace.write("a.yaml", "prompt: p\nmodel: {retries: 0}\non_fail: {retry: 1}")
    server.script(Response([chunk(content="Half an ans")], cut=True), "Whole.")
    assert workspace.run("run", "a.yaml", "hi").stdout == "Whole.\n"


def test_what_a_tool_prints_is_not_in_the_answer(server, workspace):
    workspace.write("tools.py", "print('loading')\ndef noisy():\n    print('working')\n")
    workspace.write("a.yaml", "prompt: p")
    server.script(call("noisy"), "Done.")
    assert workspace.run("run", "a.yaml", "hi", "--tools", "tools.py").stdout == "Done.\n"


def test_what_a_tool_wrote_and_never_flushed_is_not_lost_at_exit(server, workspace):
    code = "class Log: pass\nlog = Log()\nlog.me, log.file = log, open('log', 'w')\n"
    workspace.write(
        "tools.py", code + "log.file.write('kept')\nLog.__del__ = lambda s: s.file.close()\n"
    )
    server.script("Done.")
    workspace.run("run", "assistant", "hi", "--tools", "tools.py")
    assert (workspace / "log").read_text() == "kept"


def test_json_gives_typed_output_from_converted_inputs(server, workspace):
    workspace.write(
        "a.yaml",
        """
        prompt: p
        inputs: {n: integer, on: boolean, tags: array, code: string, notes: string, at: string}
        output: {type: object, properties: {ok: {type: boolean}}}
        """,
    )
    workspace.write("notes.txt", "from a file\n")
    server.script('{"ok": true}')
    pairs = ["n=3", "on=Yes", 'tags=["a"]', "code=007", "notes=@notes.txt", "at=@@me"]
    done = workspace.run("run", "a.yaml", "--json", *(f"-i{pair}" for pair in pairs))
    result = json.loads(done.stdout)
    assert (result["output"], result["usage"]["output_tokens"]) == ({"ok": True}, 5)
    assert result.keys() == {"output", "usage", "denied", "session"}
    assert json.loads(server.requests[0]["messages"][1]["content"]) == {
        **{"n": 3, "on": True, "tags": ["a"], "code": "007", "notes": "from a file", "at": "@me"}
    }


def test_an_input_from_the_home_of_nobody_is_a_missing_file(plain):
    done = plain.run("run", "plain", "hi", "-i", "notes=@~no-such-user/x", code=2)
    assert "There is no file ~no-such-user/x" in done.stderr


def test_events_are_one_object_a_line_and_end_with_a_failure(server, plain):
    server.script(failure(400, "No [such] model."))
    done = plain.run("run", "plain", "hi", "--events", code=1)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert [event["type"] for event in events] == ["agent_started", "model_started", "run_failed"]
    assert "No [such] model." in done.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["plian", "hi"], "Did you mean `plain`?"),
        (["plain"], "There is no message"),
        (["plain", "hi", "--json", "--events"], "do not go together"),
        (["plain", "hi", "-i", "x=1"], "Unknown input `x`"),
        (["plain", "hi", "--skill", "absent"], "no skill `absent`"),
        (["typed", "-i", "n=three"], "must be of type integer"),
        (["typed", "hi"], "Missing input: n"),
        (["broken", "hi"], "agents/broken.yaml:1:1"),
    ],
)
def test_bad_usage_and_bad_definitions_exit_2_before_any_model_call(server, plain, arguments, said):
    plain.write("agents/typed.yaml", "prompt: p\ninputs: {n: integer}")
    plain.write("agents/broken.yaml", "promt: p")
    done = plain.run("run", *arguments, code=2)
    assert (said in done.stderr, done.stdout, server.requests) == (True, "", [])


def test_an_error_in_a_prompt_function_is_shown_at_its_line(server, workspace):
    workspace.write("a.py", "import arcli\n\na = arcli.Agent(prompt=lambda ctx: {}['x'])\n")
    assert "a.py:3:" in workspace.run("run", "a.py", "hi", code=1).stderr
    assert "Traceback" in workspace.run("run", "a.py", "hi", "--debug", code=1).stderr


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_the_run_and_its_command(server, workspace, number, code):
    workspace.write("bin/wait.sh", "echo $$ > pid\nexec sleep 60\n")
    workspace.write("a.yaml", "prompt: p\nallowed_script_dirs: [bin]")
    os.mkfifo(workspace / "pid")
    server.script(call("bash", command="bash bin/wait.sh"))
    with start(workspace, "run", "a.yaml", "hi") as process:
        child = int((workspace / "pid").read_text())
        process.send_signal(number)
        assert process.wait(30) == code
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_yes_grants_approval_but_widens_nothing(server, workspace):
    workspace.write("a.yaml", "prompt: p\nask_commands: [touch]")
    both = [call("bash", command="touch asked"), call("bash", command="mkdir never"), "ok"]
    server.script(*both, *both)
    workspace.run("run", "a.yaml", "hi")
    assert not (workspace / "asked").exists()
    workspace.run("run", "a.yaml", "hi", "--yes")
    assert ((workspace / "asked").exists(), (workspace / "never").exists()) == (True, False)


def test_dry_run_prints_what_a_run_then_sends(server, workspace):
    workspace.skill("tone", "Be warm.")
    workspace.write("a.yaml", "prompt: p\nskills: [tone]\nfilter_input: {replace: secret}")
    arguments = "run", "a.yaml", "a secret word", "--skill", "tone"
    shown = workspace.run(*arguments, "--dry-run").stdout
    assert server.requests == []
    server.script("ok")
    workspace.run(*arguments)
    (sent,) = server.requests
    assert all(message["content"] in shown for message in sent["messages"])
    assert all(json.dumps(tool["function"]["parameters"]) in shown for tool in sent["tools"])
    assert ("Be warm." in shown, "secret" in shown, shown.count("tokens")) == (True, False, 7)


def test_dry_run_calls_no_model_even_for_a_prompt_that_asks_one(server, workspace):
    code = "import arcli\na = arcli.Agent(prompt=lambda ctx: ctx.ask_agent('assistant', 'hi'))\n"
    done = workspace.run("run", workspace.write("a.py", code), "hi", "--dry-run", code=1)
    assert ("calls no model" in done.stderr, server.requests) == (True, [])


@pytest.mark.parametrize(
    "arguments", [["run", "tooled", "hi"], ["--help"], ["skills", "lint"], ["skills", "list"]]
)
def test_heavy_libraries_stay_unloaded(server, workspace, arguments):
    workspace.skill("tone")
    workspace.write("agents/tooled.yaml", "prompt: p\nskills: [tone]\nallowed_commands: [echo]")
    server.script(call("load_skill", name="tone"), call("bash", command="echo hi"), "ok")
    command = [sys.executable, "-X", "importtime", "-m", "arcli", *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "arcli" in loaded) == (0, True)
    assert not loaded & {"litellm", "pydantic", "prompt_toolkit"}


def test_importing_the_package_loads_nothing_else():
    code = "import sys, arcli; print(*(m for m in sys.modules if m.startswith(('arcli', 'yaml'))))"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert sorted(loaded) == ["arcli", "arcli.core", "arcli.core.version"]


def test_every_public_name_can_be_imported():
    import arcli

    assert [getattr(arcli, name).__name__ for name in arcli.__all__] == arcli.__all__
