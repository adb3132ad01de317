"""Ask a real model the questions in local_model_questions.yaml, through `arcli run --events`.

    python benchmarks/local_model.py [GROUP]... [-m MODEL]

Each question is a fresh process, so its time includes loading the model and reading every prompt.
The exit code is 1 if arithmetic falls below 8 in 10, or a greeting uses a tool.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import yaml

from arcli.models.local.weights import models_folder

REPOSITORY = Path(__file__).resolve().parents[1]
TARGETS = {"arithmetic": 0.8, "greeting": 1.0}

# Each group's agent, and the skill through which a numeric or date answer has to come.
GROUPS = {
    "arithmetic": ("math", "math-calculator"),
    "dates": ("dates", "date-calculator"),
    "greeting": ("math", None),
    "choice": ("helper", None),
    "function": ("shop", None),
    "typed": ("person", None),
    "chat": ("math", None),
}

FILES = {
    "agents/helper.yaml": """\
prompt: You are a helpful assistant.
skills:
  - math-calculator
  - date-calculator
  - name: commit-message
    description: Writes git commit messages. Use when asked for one.
    instructions: Reply with one imperative line of at most 60 characters.
allowed_commands: [echo, bc]
""",
    "agents/shop.yaml": """\
prompt: You help the customers of a kitchen shop.
tools: [../shop.py:track_order, ../shop.py:check_stock]
""",
    "shop.py": '''\
def track_order(order_id: str) -> str:
    """Find out where an order is."""
    depot = {"A-5521": "Rotterdam", "B-907": "Lyon"}[order_id]
    return f"Shipped, and now at the depot in {depot}."


def check_stock(product: str) -> int:
    """Count how many of a product are in stock."""
    return 37 if "kettle" in product.lower() else 0
''',
    "agents/person.yaml": """\
prompt: Extract the person that the message describes.
output:
  type: object
  properties: {name: {type: string}, age: {type: integer}, city: {type: string}}
  required: [name, age, city]
""",
}


@dataclass(frozen=True)
class Run:
    events: list[dict[str, Any]]
    seconds: float

    def of(self, kind: str) -> list[dict[str, Any]]:
        return [event for event in self.events if event["type"] == kind]

    def summary(self) -> str:
        calls = [f"{e['tool']} {json.dumps(e['arguments'])}" for e in self.of("tool_finished")]
        last = self.events[-1]
        return "\n".join([*calls, f"-> {last.get('text', last.get('error'))!r}"])


def ask(project: Path, agent: str, question: str, flags: list[str]) -> Run:
    started = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", "arcli", "run", agent, question, "--events", "--no-stdin", *flags],
        cwd=project,
        # Sessions stay out of the user's own folders, while the weights are shared.
        env={
            **{name: value for name, value in os.environ.items() if not name.startswith("XDG_")},
            "HOME": str(project / "home"),
            "ARCLI_MODELS_DIR": str(models_folder()),
        },
        capture_output=True,
        text=True,
        check=False,
    )
    if not done.stdout:
        sys.exit(done.stderr)
    return Run([json.loads(line) for line in done.stdout.splitlines()], time.monotonic() - started)


def states(text: str, answer: object) -> bool:
    if isinstance(answer, date):
        forms = ("{0}", "{0.day} {0:%B %Y}", "{0:%B} {0.day}, {0:%Y}")
        return any(re.search(rf"\b{form.format(answer)}\b", text) for form in forms)
    if isinstance(answer, int | float):
        numbers = re.findall(r"\d+(?:\.\d+)?", re.sub(r"(?<=\d),(?=\d{3})", "", text))
        return answer in map(float, numbers)
    return str(answer) in text


def is_right(run: Run, case: dict[str, Any], skill: str | None) -> bool:
    if not (finished := run.of("agent_finished")):
        return False
    if "output" in case:
        return bool(finished[0]["output"] == case["output"])
    if skill and [event["skill"] for event in run.of("skill_loaded")] != [skill]:
        return False
    if "answer" not in case:
        return bool(skill) or not run.of("tool_started")
    # The answer has to come out of a tool, and reach the user.
    results = [e["result"] for e in run.of("tool_finished") if e["tool"] != "load_skill"]
    return all(states(text, case["answer"]) for text in (" ".join(results), finished[0]["text"]))


def measure(
    project: Path, group: str, cases: list[dict[str, Any]], model: str
) -> list[tuple[bool, float]]:
    agent, skill = GROUPS[group]
    outcomes = []
    for number, case in enumerate(cases):
        continued = ["--continue"] if group == "chat" and number else []
        run = ask(project, agent, case["say"], ["-m", model, *continued])
        right = is_right(run, case, case.get("skill", skill))
        print(f"{'ok   ' if right else 'WRONG'} {run.seconds:4.0f} s  {case['say']}")
        print(re.sub(r"(?m)^", " " * 16, run.summary()), flush=True)
        outcomes.append((right, run.seconds))
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("-m", "--model", default="local", help="a file needs its absolute path")
    given = parser.parse_args()
    if unknown := set(given.groups) - set(GROUPS):
        parser.error(f"unknown group: {', '.join(sorted(unknown))}")
    questions = yaml.safe_load((REPOSITORY / "benchmarks/local_model_questions.yaml").read_text())

    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        for examples in ("agents", "skills"):
            shutil.copytree(REPOSITORY / examples, project / examples)
        for name, text in FILES.items():
            (project / name).write_text(text)
        print("Warming up; the first time, this downloads the model.", flush=True)
        ask(project, "math", "Hi", ["-m", given.model])
        results = {
            group: measure(project, group, questions[group], given.model)
            for group in given.groups or GROUPS
        }

    print(f"\n{'group':12}{'right':>10}{'median':>10}")
    missed = False
    for group, outcomes in results.items():
        rights, times = zip(*outcomes, strict=True)
        print(f"{group:12}{f'{sum(rights)} of {len(rights)}':>10}{statistics.median(times):8.0f} s")
        missed |= sum(rights) / len(rights) < TARGETS.get(group, 0)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
