"""What the sandbox adds to a command, and whether that grows with the number of skills.

    python benchmarks/sandbox.py [--runs N] [--skills N]...

Each call of the `bash` tool alternates with a bare `bash -c` of the same line. The first call of a
conversation also starts the supervisor and looks through the skills, so it is shown apart.
On a busy machine, go by the CPU time.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from arcli.core.resources import Resources
from arcli.core.run import Run
from arcli.core.tool import ToolContext
from arcli.tools.shell.availability import require_sandbox
from arcli.tools.shell.policy import ShellPolicy
from arcli.tools.shell.tool import shell_tools

LINE = "touch made"
PROTECTED = ("arcli.yaml", "arcli.lock", ".env", "agents", "skills", ".agents", ".claude")


def write_project(root: Path, count: int) -> list[Path]:
    subprocess.run(["git", "init", "-q", root], check=True)
    skills = [root / f"skills/skill-{number}" for number in range(count)]
    for skill in skills:
        (skill / "scripts").mkdir(parents=True)
        (skill / "SKILL.md").write_text("Run scripts/run.py.\n")
        (skill / "scripts/run.py").write_text("print('ran')\n")
    return skills


def milliseconds(work) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def cpu_milliseconds(work) -> float:
    """Of this process, and of the children that ended meanwhile."""
    before = sum(os.times()[:4])
    work()
    return (sum(os.times()[:4]) - before) * 1000


def measure(root: Path, skills: list[Path], policy: ShellPolicy, runs: int) -> list[float]:
    """The first call, the medians of later calls and of bare commands, and the added CPU time."""
    require_sandbox(policy)
    protected = [*(root / name for name in PROTECTED), *skills]
    times: dict[str, list[float]] = {"call": [], "bare": []}

    def bare() -> None:
        subprocess.run(["bash", "-c", LINE], cwd=root, check=True, capture_output=True)

    def conversation(calls: int) -> None:
        bash = shell_tools(policy, skills, list)[0]
        resources = Resources()
        context = ToolContext(Run(), root, root, os.environ, protected, resources=resources)

        def call() -> None:
            result = bash.run({"command": LINE}, context)
            assert not result.is_error, result.text

        times["call"].clear()
        for _ in range(calls):
            times["call"].append(milliseconds(call))
            times["bare"].append(milliseconds(bare))
        resources.close()

    conversation(1)  # Only to import everything.
    start_cpu = cpu_milliseconds(lambda: conversation(1))
    all_cpu = cpu_milliseconds(lambda: conversation(runs + 1))
    bare_cpu = cpu_milliseconds(lambda: [bare() for _ in range(runs)])
    added_cpu = (all_cpu - start_cpu - 2 * bare_cpu) / runs
    first, *later = times["call"]
    return [first, median(later), median(times["bare"]), added_cpu]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--skills", type=int, action="append")
    options = parser.parse_args()
    policies = {"Landlock": ShellPolicy(["touch"])}
    if shutil.which("bwrap"):
        policies["bubblewrap"] = ShellPolicy(["touch"], auto_approve=True)
    print("| Sandbox | Skills | First call | Later calls | Bare | Added | Added CPU |")
    print("|---|---|---|---|---|---|---|")
    for count in options.skills or (1, 200, 2000):
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder).resolve()
            skills = write_project(root, count)
            for name, policy in policies.items():
                first, later, bare, cpu = measure(root, skills, policy, options.runs)
                figures = (first, later, bare, later - bare, cpu)
                times = " | ".join(f"{each:.0f} ms" for each in figures)
                print(f"| {name} | {count:,} | {times} |")


if __name__ == "__main__":
    main()
