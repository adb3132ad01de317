"""The manual's FastAPI example, on a real uvicorn."""

import json
import re
import subprocess
import sys
import threading

import httpx2
import pytest

from tests.support.model_server import Response, call, chunk, ending
from tests.support.processes import eventually
from tests.support.workspace import REPOSITORY


@pytest.fixture
def browser(server, workspace):
    command = [sys.executable, "-m", "uvicorn", "web_app:app", "--app-dir", REPOSITORY / "docs"]
    options = ["--host", "127.0.0.1", "--port", "0", "--no-access-log"]
    with subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True) as process:
        try:
            started = next(line for line in process.stderr if "running on" in line)
            address = re.search(r"http://\S+", started)[0]
            with httpx2.Client(base_url=address, timeout=60) as client:
                yield client
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()


def chat(browser):
    return browser.stream("POST", "/chat", json={"message": "Refund order 7"})


def test_text_arrives_while_the_model_is_still_writing(browser, server):
    go_on = threading.Event()
    server.script(Response([chunk(content="One "), go_on, chunk(content="two."), *ending()]))
    with chat(browser) as response:
        lines = map(json.loads, response.iter_lines())
        assert next(lines) == {"text": "One "}
        go_on.set()
        assert list(lines) == [{"text": "two."}]


@pytest.mark.parametrize(("granted", "told"), [(True, "was refunded"), (False, "Not approved")])
def test_the_browser_is_asked_for_an_approval(browser, server, granted, told):
    server.script(call("refund", order=7), lambda request: request["messages"][-1]["content"])
    with chat(browser) as response:
        lines = map(json.loads, response.iter_lines())
        asked = next(lines)
        assert '"order": 7' in asked["question"]
        assert browser.post("/approvals/guess", json={"granted": True}).status_code == 404
        browser.post(f"/approvals/{asked['approval']}", json={"granted": granted})
        assert told in "".join(line["text"] for line in lines)


def test_the_models_connection_is_dropped_when_the_client_goes_away(browser, server):
    written = []

    def without_end():
        try:
            while True:
                written.append(1)
                # Comments keep the stream busy, but give the app nothing to send.
                yield from (chunk(content="Hm") if len(written) == 1 else b": wait\n\n", 0.01)
        finally:
            written.append("closed")

    server.script(lambda request: Response(without_end()))
    with chat(browser) as response:
        next(response.iter_lines())
    eventually(lambda: written[-1] == "closed")
    assert len(server.requests) == 1
