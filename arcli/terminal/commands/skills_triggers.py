"""`arcli skills test` from its arguments to its report."""

import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from arcli.agent.config import AnyAgent
from arcli.api.editable import EditableConversation
from arcli.core.errors import SetupError
from arcli.core.files import shown_path
from arcli.core.frozen import frozen
from arcli.core.text import plural, suggest
from arcli.skills.skill import Skill
from arcli.terminal.commands.skills_scope import named_skill
from arcli.terminal.launch import Flags, Launch, launch
from arcli.terminal.meter import Meter
from arcli.terminal.output import console, plain, print_json, say, table, warn
from arcli.terminal.problems import print_diagnostics
from arcli.testing.triggers import Tally, measure, precision_and_recall, read_queries

_QUERIES = Path("evals", "eval_queries.json")
_MARKS = {"passed": ("✓", "green"), "failed": ("✗", "red"), "error": ("!", "yellow")}


@frozen
class Trial:
    name: str
    queries: Path | None
    runs: int
    jobs: int
    # Which agent is asked, and with what.
    flags: Flags


def run_trial(trial: Trial, *, as_json: bool) -> int:
    started = launch(trial.flags)
    agent, skill, rivals = _agent_and_skills(trial, started)
    queries = read_queries(_queries_file(trial, skill), partial(print_diagnostics, stderr=True))
    tallies = [Tally(skill.name, query) for query in queries]
    started.require_model()
    config = started.model()
    model = config.name if config else "the agent's model"
    if len({tally.query.should_trigger for tally in tallies}) == 1:
        lacking = "false" if tallies[0].query.should_trigger else "true"
        warn(f"No query has `should_trigger: {lacking}`, so only one kind of mistake can show.")
    meter = Meter(len(tallies) * trial.runs)
    state = replace(started.state, agent=agent)
    with meter.showing(f"{skill.name} with {model}"), redirect_stdout(sys.stderr):
        for _ in measure(tallies, state, runs=trial.runs, jobs=trial.jobs, watch=meter.see):
            meter.advance()
    if as_json:
        print_json({"skill": skill.name, "model": model, **_as_json(tallies, rivals)}, indent=2)
    else:
        among = f"among {plural(len(rivals), 'other skill')}"
        say(f"{skill.name} {among}, with {model}, {plural(trial.runs, 'run')} a query\n", "bold")
        _print(tallies)
    if all(tally.status == "passed" for tally in tallies):
        return 0
    return 1


def _agent_and_skills(trial: Trial, started: Launch) -> tuple[AnyAgent, Skill, list[str]]:
    """The agent to ask, the skill, and the names of the skills that compete with it."""
    agent = started.state.agent
    if not trial.flags.names_agent:
        skill, _ = named_skill(trial.name, started.project)
        # "*" leaves out the home folder's skills, so that the result is the same for everybody.
        agent = replace(agent, skills=("*", skill))
    plan = EditableConversation(replace(started.state, agent=agent)).preview()
    skills = {each.name: each for each in plan.skills}
    if trial.flags.names_agent:
        if trial.name not in skills:
            message = f"The agent `{agent.name}` offers no skill `{trial.name}`."
            raise SetupError(message, suggest(trial.name, skills) or "Add it to its `skills`.")
        skill = skills[trial.name]
    if not skill.model_invocable:
        raise SetupError(
            f"Only the user can load the skill `{skill.name}`, so it never triggers.",
            "Remove `disable-model-invocation` from its frontmatter.",
        )
    return agent, skill, [name for name in skills if name != skill.name]


def _queries_file(trial: Trial, skill: Skill) -> Path:
    if trial.queries:
        return trial.queries
    if skill.folder and (skill.folder / _QUERIES).is_file():
        return skill.folder / _QUERIES
    place = f" in {shown_path(skill.folder / _QUERIES)}" if skill.folder else ""
    raise SetupError(
        f"The skill `{skill.name}` has no queries.",
        f'Write [{{"query": "...", "should_trigger": true}}, ...]{place}, or give --queries FILE.',
    )


def _print(tallies: Sequence[Tally]) -> None:
    grid = table("", "Query", "Wanted", "Loaded", "Instead", "Errors")
    for tally in tallies:
        loaded = "-" if tally.rate is None else f"{tally.triggered}/{tally.judged} {tally.rate:.0%}"
        cells = (
            " ".join(tally.query.text.split()),
            "yes" if tally.query.should_trigger else "no",
            loaded,
            ", ".join(f"{name} ({count})" for name, count in tally.instead.most_common()),
            str(len(tally.errors) or ""),
        )
        grid.add_row(plain(*_MARKS[tally.status]), *map(plain, cells))
    grid.columns[3].no_wrap = True
    console().print(grid)
    errors = Counter(error for tally in tallies for error in tally.errors)
    for error, count in errors.most_common(3):
        say(f"\n{plural(count, 'run')} ended in an error, not counted as a miss: {error}", "yellow")
    passed = sum(tally.status == "passed" for tally in tallies)
    precision, recall = ("-" if s is None else f"{s:.0%}" for s in precision_and_recall(tallies))
    totals = f"\n{passed}/{len(tallies)} passed · precision {precision} · recall {recall}"
    say(totals, "bold green" if passed == len(tallies) else "bold red")


def _as_json(tallies: Sequence[Tally], rivals: Sequence[str]) -> dict[str, Any]:
    precision, recall = precision_and_recall(tallies)
    return {
        "competing_skills": rivals,
        "passed": all(tally.status == "passed" for tally in tallies),
        "precision": precision,
        "recall": recall,
        "errors": sum(len(tally.errors) for tally in tallies),
        "queries": [
            {
                "query": tally.query.text,
                "should_trigger": tally.query.should_trigger,
                "status": tally.status,
                "runs": len(tally.runs),
                "triggered": tally.triggered,
                "trigger_rate": tally.rate,
                "picked_instead": dict(tally.instead.most_common()),
                "errors": tally.errors,
            }
            for tally in tallies
        ],
    }
