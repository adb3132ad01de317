"""llama.cpp itself, on a model with random weights. Grammars decide what it says."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from arcli import Agent, Cancelled
from arcli.core.errors import ContextWindowExceeded, ModelError
from arcli.core.events import Notice, Progress, TextDelta
from arcli.core.images import Image
from arcli.core.messages import Message
from arcli.core.model import ModelConfig, Request, ToolSpec
from arcli.models.local.engine import Engine
from arcli.models.local.weights import EMBEDDED_CONVERTED
from arcli.models.routes import open_model
from tests.support.model_hub import CHATML, tiny_repository
from tests.support.workspace import ARCLI

pytestmark = pytest.mark.usefixtures("hub", "llama")

HELLO = [Message("user", "Hello")]
SIZE = {
    "type": "object",
    "properties": {"size": {"enum": ["small", "large"]}},
    "required": ["size"],
    "additionalProperties": False,
}


@pytest.fixture(params=["embedded", "file"])
def name(request, tiny_gguf):
    if request.param == "file":
        return f"local/{tiny_gguf}"
    EMBEDDED_CONVERTED.folder.mkdir(parents=True)
    shutil.copy(tiny_gguf, EMBEDDED_CONVERTED.folder)
    return "local"


def saying(name, text, **config):
    return open_model(ModelConfig(name, parameters={"grammar": f'root ::= "{text}"'}, **config))


def reply(model, request=None):
    return list(model.stream(request or Request(HELLO)))[-1]


def test_streams_counts_and_keeps_quiet(name, capfd):
    *events, last = saying(name, "Grüße").stream(Request(HELLO))
    texts = [event.text for event in events if isinstance(event, TextDelta)]
    assert len(texts) > 1
    assert "".join(texts) == last.message.content == "Grüße"
    assert last.usage.input_tokens > len("Hello")
    assert last.usage.output_tokens >= len("Grüße".encode())
    assert capfd.readouterr() == ("", "")


def test_an_output_schema_is_enforced(name):
    model = open_model(ModelConfig(name, parameters={"temperature": 0}))
    text = reply(model, Request(HELLO, output_schema=SIZE)).message.content
    assert json.loads(text) in ({"size": "small"}, {"size": "large"})


@pytest.mark.parametrize(
    "awkward",
    [
        {"type": "string", "pattern": "(?=x)", "maxLength": 0},
        {"type": "array", "uniqueItems": True},
        True,
    ],
)
def test_an_awkward_keyword_neither_lifts_the_schema_nor_makes_noise(name, awkward, capfd):
    schema = {**SIZE, "properties": {**SIZE["properties"], "pattern": awkward}}
    model = open_model(ModelConfig(name, parameters={"temperature": 0, "max_tokens": 40}))
    assert '"size"' in reply(model, Request(HELLO, output_schema=schema)).message.content
    assert capfd.readouterr() == ("", "")


def test_a_long_request_is_refused_and_the_next_one_works(name):
    model = saying(name, "ok", context_window=512)
    with pytest.raises(ContextWindowExceeded, match="holds 512"):
        reply(model, Request([Message("user", "x" * 600)]))
    assert reply(model).message.content == "ok"


def test_a_prompt_is_read_once(name):
    model, history = saying(name, "ok"), [Message("user", f"{os.urandom(8).hex()}{'x' * 700}")]

    def progress(messages):
        return [event for event in model.stream(Request(messages)) if isinstance(event, Progress)]

    last = progress(history)[-1]
    assert last.done == last.total > 700
    assert progress([*history, Message("assistant", "ok"), *HELLO]) == []


def test_threads_share_a_model(name):
    words = ["one", "two", "three", "four"]
    with ThreadPoolExecutor(4) as pool:
        said = pool.map(lambda word: reply(saying(name, word)).message.content, words)
    assert list(said) == words


def test_an_abandoned_request_stops(name):
    endless = {"grammar": 'root ::= "x" root', "max_tokens": -1}
    events = open_model(ModelConfig(name, parameters=endless)).stream(Request(HELLO))
    assert next(events) == TextDelta("x")
    events.close()
    assert reply(saying(name, "ok")).message.content == "ok"


def test_odd_text_is_only_text(name):
    request = Request([Message("user", "lone \ud83d, nul \0")])
    assert reply(saying(name, "ok"), request).message.content == "ok"


@pytest.mark.parametrize("has_tools", [True, False])
def test_a_file_gets_tools_through_its_own_template_or_says_it_cannot(workspace, has_tools):
    from arcli.models.local.convert import convert

    listing = "{% if tools %}{{ tools | tojson }}{% endif %}" if has_tools else ""
    for file, content in tiny_repository(listing + CHATML).items():
        workspace.write(file, content)
    list(convert(workspace.path, workspace / "own.gguf"))
    parameters = {"max_tokens": 1, "logit_bias": [["x", 100]]}
    model = open_model(ModelConfig("local/own.gguf", parameters=parameters))
    *events, last = model.stream(Request(HELLO, [ToolSpec("order", "y" * 300, SIZE)]))
    assert (last.usage.input_tokens > 300) == has_tools
    said = [event.text for event in events if isinstance(event, Notice)]
    assert any("no place for tools" in text for text in said) != has_tools


def test_the_user_is_told_that_images_are_not_seen(name):
    request = Request([Message("user", images=(Image("image/png", "", "a.png"),))])
    notice, *_, last = saying(name, "ok").stream(request)
    assert "cannot see a.png" in notice.text
    assert last.message.content


def test_a_damaged_file_is_explained(workspace, tiny_gguf, capfd):
    workspace.write("cut.gguf", tiny_gguf.read_bytes()[:20_000])
    with pytest.raises(ModelError, match="cannot load cut"):
        reply(saying("local/cut.gguf", "ok"))
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_nothing_can_connect(name):
    reply(saying(name, "ok"))
    ours = {os.path.realpath(fd).rpartition("[")[2][:-1] for fd in Path("/proc/self/fd").iterdir()}

    def rows(table):
        return [line.split() for line in Path("/proc/net", table).read_text().splitlines()[1:]]

    listening = {row[1] for row in rows("tcp") if row[9] in ours and row[3] == "0A"}
    hub_port = int(os.environ["HF_ENDPOINT"].rpartition(":")[2])
    assert listening == {f"0100007F:{hub_port:04X}"}
    paths = [row[7] for row in rows("unix") if row[6] in ours and row[-1].endswith("llama.sock")]
    assert paths
    assert not any(Path(path).parent.exists() for path in paths)


def test_a_hub_model_is_downloaded_and_then_works_offline(hub, tiny_gguf):
    hub.repositories["acme/tiny"] = {"tiny.Q8_0.gguf": tiny_gguf.read_bytes()}
    assert reply(saying("local/acme/tiny:Q8_0", "ok")).message.content == "ok"
    hub.authorizations.clear()
    assert reply(saying("local/acme/tiny:Q8_0", "again")).message.content == "again"
    assert hub.authorizations == []


def test_the_first_run_downloads_converts_and_answers(hub, workspace):
    hub.repositories[EMBEDDED_CONVERTED.repository] = tiny_repository()
    workspace.write("a.yaml", f"prompt: Choose.\noutput: {json.dumps(SIZE)}")
    done = workspace.run("run", "a.yaml", "Which?", "-m", "local")
    assert list(json.loads(done.stdout)) == ["size"]
    assert "Downloading" in done.stderr


def test_ctrl_c_while_the_prompt_is_read_ends_the_run_cleanly(workspace, tiny_gguf):
    workspace.write("a.yaml", "prompt: Read.")
    command = [*ARCLI, "run", "a.yaml", "x" * 16_000, "-m", f"local/{tiny_gguf}", "--events"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as run:
        next(line for line in run.stdout if json.loads(line)["type"] == "progress")
        run.send_signal(signal.SIGINT)
        _, said = run.communicate()
    assert run.returncode == 130
    assert "Traceback" not in said


def test_cancelling_ends_the_wait_for_a_model_that_is_loading(
    workspace, tiny_gguf, llama, monkeypatch
):
    loading = threading.Event()
    release = threading.Event()
    load = Engine._load

    def slow_load(engine):
        loading.set()
        release.wait(120)
        return load(engine)

    monkeypatch.setattr(Engine, "_load", slow_load)
    model = {"name": f"local/{tiny_gguf}", "context_window": 777, "max_tokens": 1}
    chat = Agent(prompt="Be brief.", model=model).conversation()
    with ThreadPoolExecutor(1) as pool:
        turn = pool.submit(chat.ask, "Hi")
        assert loading.wait(60)
        chat.cancel()
        with pytest.raises(Cancelled):
            turn.result(30)
    release.set()
