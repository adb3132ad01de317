"""A project with an agent for each need, and `arcli serve` running on it in its own process."""

import os
import re
import signal
import subprocess
import threading
from contextlib import contextmanager

from tests.support.model_server import Response, chunk, ending
from tests.support.processes import eventually
from tests.support.workspace import ARCLI, Workspace

KEY = "sk-scripted-0123456789"
TOKEN = "a-token-for-these-tests"
PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "YPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)
# Leaves its process id, and then outlasts any test.
LONG_COMMAND = "echo $$ > pid.tmp; mv pid.tmp pid; sleep 100"

_TOOLS = """
import os
from pathlib import Path

print("An author's print, at import.")

def note(text: str) -> str:
    "Write a note down."
    print("An author's print, in a tool.")
    with Path("notes.txt").open("a") as file:
        file.write(text + "\\n")
    return "Noted."

def refund(order: str) -> str:
    "Refund an order."
    return note(f"refund {order}")

def crash() -> str:
    "Fail."
    raise RuntimeError("a private detail and " + os.environ["OPENAI_API_KEY"])
"""


def write_project(folder):
    project = Workspace(folder)
    project.write("arcli.yaml", "{}")
    project.write("agents/tools.py", _TOOLS)
    project.write(
        "agents/shop.yaml",
        """
        description: Helps with orders.
        prompt: Help.
        max_rounds: 5
        skills: [tone]
        ask_commands: ["*"]
        tools:
          - {function: "tools.py:note"}
          - {function: "tools.py:refund", confirm: true, parallel: true}
          - {function: "tools.py:crash"}
          - ask_user
          - write_file
          - edit_file
        """,
    )
    project.write(
        "agents/fragile.yaml",
        'prompt: p\non_tool_error: fail\ntools: [{function: "tools.py:crash"}]',
    )
    project.write(
        "agents/planner.yaml",
        """
        prompt: Plan {{days}} days in {{city}}.
        inputs: {city: string, days: integer}
        output: {type: object, properties: {plan: {type: string}}, required: [plan]}
        """,
    )
    project.skill("tone", "Be warm.")
    return project


def environment(home, model, **more):
    kept = {name: os.environ[name] for name in ("PATH", "LANG") if name in os.environ}
    scripted = {"ARCLI_MODEL": "openai/m", "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY}
    return {**kept, "HOME": str(home), **scripted, **more}


class HttpServer:
    def __init__(self, process, log_file):
        self.process = process
        self._log_file = log_file
        self.url = eventually(self._announced_url)

    @property
    def log(self):
        return self._log_file.read_text()

    def _announced_url(self):
        assert self.process.poll() is None, self.log
        found = re.search(r", at (http://\S+)\. Ctrl-C.*\n\n(?s:.*)\n\n", self.log)
        return found and found[1]

    def terminate(self):
        """Send SIGTERM, and wait until it has been heard."""
        self.process.send_signal(signal.SIGTERM)
        eventually(lambda: "Stopping after" in self.log)


@contextmanager
def serve_http(project, env, *arguments):
    log_file = project.path.parent / f"serve-{os.urandom(4).hex()}.log"
    command = [*ARCLI, "serve", *arguments, "--port", "0"]
    with log_file.open("w") as log:
        process = subprocess.Popen(command, cwd=project.path, env=env, stdout=log, stderr=log)
    try:
        yield HttpServer(process, log_file)
    finally:
        process.kill()
        process.wait()


def held(first="Half", rest=" and the rest."):
    """A reply that stops after `first`, and the event that lets it go on."""
    release = threading.Event()
    return Response([chunk(content=first), release, chunk(content=rest), *ending()]), release


def said(request):
    """What a request to the model holds, after the system message."""
    return [message["content"] for message in request["messages"][1:]]


def notes(project):
    path = project / "notes.txt"
    if not path.exists():
        return []
    return path.read_text().splitlines()


def running_command(project):
    """The process id of `LONG_COMMAND`, once it has started."""
    eventually((project / "pid").exists)
    return int((project / "pid").read_text())
