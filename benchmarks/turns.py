"""How soon a cancelled turn ends, and whether parallel calls overlap.

python benchmarks/turns.py [--runs N]
"""

import argparse
import os
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from arcli import Agent, ApprovalRequested, Cancelled, tool
from tests.support.model_server import ModelServer, Response, call, calls

CANCEL_AFTER = 0.5


@tool(parallel=True)
def wait(number: int) -> str:
    """Wait a second."""
    time.sleep(1)
    return f"{number} waited"


def leave_questions_open(event) -> None:
    if isinstance(event, ApprovalRequested):
        event.defer()


def seconds_to_cancel(agent: Agent) -> float:
    conversation = agent.conversation()
    cancelled_at = []

    def cancel() -> None:
        cancelled_at.append(time.perf_counter())
        conversation.cancel()

    threading.Timer(CANCEL_AFTER, cancel).start()
    with suppress(Cancelled):
        conversation.ask("Go.", on_event=leave_questions_open)
        raise RuntimeError("The turn ended before it was cancelled.")
    taken = time.perf_counter() - cancelled_at[0]
    conversation.close()
    return taken


def seconds_to_answer(agent: Agent) -> float:
    started = time.perf_counter()
    agent.ask("Go.")
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    four_calls = calls(*(("wait", {"number": number}) for number in range(4)))
    cases = [
        ("Cancel a silent model", seconds_to_cancel, [Response([3.0])]),
        ("Cancel `sleep` in bash", seconds_to_cancel, [call("bash", command="sleep 30")]),
        ("Cancel an open question", seconds_to_cancel, [call("bash", command="date")]),
        ("Four parallel 1 s calls", seconds_to_answer, [four_calls, "Done."]),
    ]
    with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
        os.chdir(folder)
        os.environ.update(HOME=folder, OPENAI_BASE_URL=server.url, OPENAI_API_KEY="unused")
        agent = Agent(
            prompt="Do as asked.",
            model="openai/m",
            tools=[wait, "bash"],
            allowed_commands=["sleep"],
            ask_commands=["date"],
            path=None,
        )
        for name, measure, replies in cases:
            times = []
            for _ in range(runs):
                server.script(*replies)
                times.append(measure(agent) * 1000)
            print(f"{name:<26} median {median(times):6.0f} ms, most {max(times):6.0f} ms")


if __name__ == "__main__":
    main()
