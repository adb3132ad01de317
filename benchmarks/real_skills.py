"""Whether real skills finish real jobs under `assistant --auto`, with no approval.

python benchmarks/real_skills.py CHECKOUT [JOB]... [--verbose]

CHECKOUT is a clone of anthropics/skills. The jobs need bubblewrap, LibreOffice Calc and Writer,
Poppler, Chromium, Node and git, and `skills setup` needs your package registries.

A script plays the model: it follows each skill and acts on the real results. So this measures
arcli as a host, and says nothing about any model. It works around nothing: a call that fails
ends the job. With no terminal every approval is denied, so the denied calls are their count.
"""

import argparse
import base64
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from real_skills_jobs import JOBS, Call, Job, JobFailed, Result

from tests.support.model_server import ModelServer, Response, call, failure, text
from tests.support.workspace import ARCLI

# Each job gets a home folder in here. Not in /tmp, which the sandbox treats unlike a real home.
SCRATCH = Path.home()
JOB_SECONDS = 600


@dataclass
class Outcome:
    job: str
    # Empty if the job was done.
    fault: str = ""
    rounds: int = 0
    approvals: int = 0
    images: int = 0
    seconds: float = 0.0


class Player:
    """Turns each request into the result of the job's last call, and replies with its next."""

    def __init__(self, job: Job, outcome: Outcome, *, verbose: bool) -> None:
        self.steps = job.play()
        self.outcome = outcome
        self.verbose = verbose

    def reply(self, request: dict) -> Response:
        self.outcome.rounds += 1
        if any(images_in(each) for each in request["messages"] if each["role"] != "user"):
            return failure(400, "Image URLs are only allowed for messages with role 'user'.")
        try:
            step: Call = self.steps.send(self.last_result(request["messages"]))
        except StopIteration as end:
            return text(end.value)
        except (JobFailed, ValueError, LookupError) as error:
            self.outcome.fault = f"round {self.outcome.rounds}: {error}"
            return text("I could not finish.")
        if self.verbose:
            print(f"> {step.tool} {json.dumps(step.arguments)[:300]}", file=sys.stderr)
        return call(step.tool, **step.arguments)

    def last_result(self, messages: list[dict]) -> Result | None:
        if self.outcome.rounds == 1:
            return None
        last_reply = max(n for n, each in enumerate(messages) if each["role"] == "assistant")
        new = messages[last_reply + 1 :]
        result = Result(new[0]["content"], [image for each in new for image in images_in(each)])
        self.outcome.images += len(result.images)
        if self.verbose:
            print(result.text[-1500:], end="\n\n", file=sys.stderr)
        return result


def images_in(message: dict) -> list[bytes]:
    if not isinstance(message.get("content"), list):
        return []
    urls = [part["image_url"]["url"] for part in message["content"] if "image_url" in part]
    return [base64.b64decode(url.partition(",")[2]) for url in urls]


def arcli(folder: Path, variables: dict[str, str], *arguments: str) -> subprocess.CompletedProcess:
    return subprocess.run(
        [*ARCLI, *arguments],
        cwd=folder,
        env={**os.environ, **variables},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=JOB_SECONDS,
        check=False,
    )


def set_up(job: Job, checkout: Path, home: Path) -> None:
    """What the user does beforehand. pip and npm read their settings from the real home folder."""
    variables = {
        "XDG_DATA_HOME": str(home / ".local/share"),
        "XDG_CACHE_HOME": str(home / ".cache"),
    }
    extra = [word for package in job.packages for word in ("--with", package)]
    for command in (["add", str(checkout / "skills" / job.skill)], ["setup", job.skill, *extra]):
        done = arcli(job.folder, variables, "skills", *command, "--yes")
        if done.returncode:
            raise JobFailed(f"skills {command[0]} failed: {done.stderr}")


def run_job(job: Job, home: Path, outcome: Outcome, *, verbose: bool) -> None:
    with ModelServer() as server:
        server.fallback = Player(job, outcome, verbose=verbose).reply
        variables = {
            "HOME": str(home),
            "ARCLI_MODEL": "openai/scripted",
            "OPENAI_BASE_URL": server.url,
            "OPENAI_API_KEY": "sk-scripted-0123456789",
        }
        flags = ("--auto", "--fail-on-denied", "--json")
        started = time.monotonic()
        done = arcli(job.folder, variables, "run", "assistant", job.request, *flags)
        outcome.seconds = time.monotonic() - started
    if not done.stdout:
        raise JobFailed(f"arcli exited with {done.returncode}: {done.stderr}")
    report = json.loads(done.stdout)
    outcome.approvals = len(report["denied"])
    if outcome.fault:
        return
    if done.returncode:
        raise JobFailed(f"arcli exited with {done.returncode}: {report['denied'] or done.stderr}")
    job.check(report["output"])


def measure(name: str, checkout: Path, *, verbose: bool) -> Outcome:
    outcome = Outcome(name)
    with tempfile.TemporaryDirectory(prefix="arcli-jobs-", dir=SCRATCH) as scratch:
        home = Path(scratch)
        job = JOBS[name](home / "work")
        job.folder.mkdir()
        try:
            job.prepare()
            if job.skill:
                set_up(job, checkout, home)
            run_job(job, home, outcome, verbose=verbose)
        except (JobFailed, OSError, subprocess.SubprocessError) as error:
            outcome.fault = str(error)
    return outcome


def print_table(outcomes: list[Outcome]) -> None:
    print("| Job | Outcome | Rounds | Approvals | Images seen | Seconds |")
    print("|---|---|---|---|---|---|")
    for each in outcomes:
        verdict = "FAILED" if each.fault else "done"
        counts = f"{each.rounds} | {each.approvals} | {each.images}"
        print(f"| {each.job} | {verdict} | {counts} | {each.seconds:.0f} |")
    for each in outcomes:
        if each.fault:
            print(f"\n{each.job}: {each.fault}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkout", type=Path, help="a clone of anthropics/skills")
    parser.add_argument("jobs", nargs="*", metavar="job", help=f"any of {', '.join(JOBS)}")
    parser.add_argument("--verbose", action="store_true", help="show each call and its result")
    options = parser.parse_args()
    if not (options.checkout / "skills/xlsx").is_dir():
        parser.error(f"{options.checkout} has no skills/xlsx")
    for name in set(options.jobs) - set(JOBS):
        parser.error(f"there is no job named {name}")
    for name in list(os.environ):
        if name.startswith(("ARCLI_", "XDG_")):
            del os.environ[name]
    checkout = options.checkout.resolve()
    outcomes = [measure(name, checkout, verbose=options.verbose) for name in options.jobs or JOBS]
    print_table(outcomes)
    sys.exit(any(outcome.fault for outcome in outcomes))


if __name__ == "__main__":
    main()
