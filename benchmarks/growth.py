"""Whether ten times the work takes more than ten times the time, or any more memory than it must.

python benchmarks/growth.py [--runs N]
"""

import argparse
import os
from collections.abc import Callable
from functools import partial

from corpus import write_skills
from timing import ARCLI, Bench, Sample, open_bench, race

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


def with_sessions(arguments: str, bench: Bench, count: int) -> Work:
    """A command run on a store that holds `count` sessions of ten turns."""
    from arcli import Agent
    from arcli.core.host import Host
    from arcli.core.messages import Message
    from arcli.runtime.state import ConversationState
    from arcli.sessions.session import Setup
    from arcli.sessions.store import Store
    from arcli.sessions.writer import SessionWriter

    data = bench.folder / f"data-{count}"
    if not data.exists():
        os.environ["XDG_DATA_HOME"] = str(data)
        store, root = Store(), bench.folder
        setup = Setup(str(root), "plain", str(root / "agents/plain.yaml"), named=True)
        turn = [Message("user", "A question? " * 5), Message("assistant", "An answer. " * 40)]
        for _ in range(count):
            SessionWriter(store).save(
                ConversationState(Agent(prompt="p"), Host(root, root), turn * 10), setup
            )
    return in_shell(
        Bench(bench.folder, bench.url, {**bench.env, "XDG_DATA_HOME": str(data)}), arguments
    )


WORKS = {
    "skills list, skills": (listing_skills, 1_000),
    'run with "*", skills': (enabling_skills, 1_000),
    "chat, turns": (chat_turns, 100),
    "run --batch, rows": (batch_rows, 1_000),
    "run --continue, sessions": (partial(with_sessions, "run plain hi --continue"), 1_000),
    "sessions list, sessions": (partial(with_sessions, "sessions list"), 1_000),
    "a search, sessions": (partial(with_sessions, "sessions list --search absent"), 1_000),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    with open_bench() as running:
        running.write("agents/plain.yaml", "prompt: Be brief.")
        for title, (prepare, usual) in WORKS.items():
            sizes = {f"{count:,}": prepare(running, count) for count in (usual, 10 * usual)}
            results = race(sizes, runs)
            cells = [
                f"{n:>6}: {s.seconds:6.2f} s {s.megabytes:4.0f} MB" for n, s in results.items()
            ]
            small, large = results.values()
            print(
                f"{title:26}", *cells, f"x{large.seconds / small.seconds:.1f}", sep="  ", flush=True
            )
