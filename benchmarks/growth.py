"""Whether ten times the work takes more than ten times the time, or any more memory than it must.

python benchmarks/growth.py [--runs N] [WORD]...
"""

import argparse
import json
import subprocess
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial

from corpus import write_skills
from timing import ARCLI, Bench, Sample, open_bench, race

from arcli import Agent
from arcli.core.host import Host
from arcli.core.messages import Message, ToolCall
from arcli.runtime.state import ConversationState
from arcli.sessions.session import Setup
from arcli.sessions.store import Store
from arcli.sessions.writer import SessionWriter

Work = Callable[[], Sample]


def in_shell(bench: Bench, arguments: str, folder: str = "") -> Work:
    command = ["sh", "-c", f'"$0" {arguments} > /dev/null && echo completed', ARCLI]
    return partial(bench.time, command, "completed", cwd=folder)


def listing_skills(bench: Bench, count: int) -> Work:
    write_skills(bench.folder / f"skills-{count}/skills", count)
    return in_shell(bench, "skills list", f"skills-{count}")


def enabling_skills(bench: Bench, count: int) -> Work:
    write_skills(bench.folder / f"enabled-{count}/skills", count)
    bench.write(f"enabled-{count}/agents/a.yaml", 'prompt: p\nskills: ["*"]')
    return in_shell(bench, "run a hi --no-save", f"enabled-{count}")


def chat_turns(bench: Bench, count: int) -> Work:
    lines = bench.write(f"turns-{count}.txt", "A question of an ordinary length?\n" * count)
    return in_shell(bench, f"chat plain < {lines}")


def batch_rows(bench: Bench, count: int) -> Work:
    rows = bench.write(f"rows-{count}.jsonl", '"hi"\n' * count)
    return in_shell(bench, f"run plain --batch {rows} -j 8")


def csv_rows(bench: Bench, count: int) -> Work:
    lines = "".join(f"{number},hi\n" for number in range(count))
    rows = bench.write(f"rows-{count}.csv", f"id,message\n{lines}")
    return in_shell(bench, f"run plain --batch {rows} -j 8")


def store_sessions(bench: Bench, name: str, messages: list[Message], copies: int = 1) -> Bench:
    """A bench with a data folder of its own, which holds sessions of the agent `name`."""
    data = bench.folder / f"data-{name}-{len(messages)}-{copies}"
    if not data.exists():
        root = bench.folder
        setup = Setup(str(root), name, str(root / f"agents/{name}.yaml"), named=True)
        state = ConversationState(Agent(prompt="p"), Host(root, root), messages)
        with closing(Store(data / "arcli/sessions.db")) as store:
            for _ in range(copies):
                SessionWriter(store).save(state, setup)
    return replace(bench, env={**bench.env, "XDG_DATA_HOME": str(data)})


def with_sessions(arguments: str, bench: Bench, sessions: int) -> Work:
    """A command run on a store that holds so many sessions of ten turns."""
    turn = [Message("user", "A question? " * 5), Message("assistant", "An answer. " * 40)]
    return in_shell(store_sessions(bench, "plain", turn * 10, sessions), arguments)


def export_command(bench: Bench, turns: int) -> tuple[Bench, str]:
    """For a session that calls a function in every turn. The test's name is to be added."""
    messages = []
    for number in range(turns):
        call = ToolCall(f"call_{number}", "look_up", {"key": str(number)})
        messages += [
            Message("user", f"Where is order {number}?"),
            Message("assistant", tool_calls=(call,)),
            Message("tool", f"Order {number} has left. " * 5, call_id=call.id, tool=call.name),
            Message("assistant", f"Order {number} is on its way. " * 10),
        ]
    bench = store_sessions(bench, "shop", messages)
    listing = [ARCLI, "sessions", "list", "--all", "--json"]
    (session,) = json.loads(subprocess.check_output(listing, env=bench.env))
    return bench, f"sessions export {session['id']} --format test --name"


def exporting_a_test(bench: Bench, turns: int) -> Work:
    bench, command = export_command(bench, turns)
    # A test is never overwritten, so each run names its own by the shell's process id.
    return in_shell(bench, f"{command} exported-$$")


def replaying_a_test(bench: Bench, turns: int) -> Work:
    bench, command = export_command(bench, turns)
    in_shell(bench, f"{command} turns-{turns}")()
    return in_shell(bench, f"test turns-{turns}")


WORKS = {
    "skills list, skills": (listing_skills, 1_000),
    'run with "*", skills': (enabling_skills, 1_000),
    "chat, turns": (chat_turns, 100),
    "run --batch, rows": (batch_rows, 1_000),
    "run --batch, CSV rows": (csv_rows, 1_000),
    "export a test, turns": (exporting_a_test, 50),
    "replay a test, turns": (replaying_a_test, 50),
    "run --continue, sessions": (partial(with_sessions, "run plain hi --continue"), 1_000),
    "sessions list, sessions": (partial(with_sessions, "sessions list"), 1_000),
    "a search, sessions": (partial(with_sessions, "sessions list --search absent"), 1_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("words", nargs="*", help="Measure only the works whose title has one.")
    arguments = parser.parse_args()
    with open_bench() as bench:
        bench.write("agents/plain.yaml", "prompt: Be brief.")
        bench.write("agents/shop.yaml", "prompt: Help the shop.\ntools: [shop_tools.py:look_up]")
        bench.write("agents/shop_tools.py", "def look_up(key: str) -> str:\n    return key")
        for title, (prepare, usual) in WORKS.items():
            if arguments.words and not any(word in title for word in arguments.words):
                continue
            sizes = {f"{count:,}": prepare(bench, count) for count in (usual, 10 * usual)}
            results = race(sizes, arguments.runs)
            cells = [
                f"{size:>6}: {sample.seconds:6.2f} s {sample.megabytes:4.0f} MB"
                for size, sample in results.items()
            ]
            small, large = results.values()
            ratio = f"x{large.seconds / small.seconds:.1f}"
            print(f"{title:26}", *cells, ratio, sep="  ", flush=True)


if __name__ == "__main__":
    main()
