"""Showing what a model would get, for `--dry-run` and `/context`."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import asdict

from arcli.core.images import Image
from arcli.core.secrets import redact, redact_data
from arcli.definitions.model_choice import NoModel
from arcli.runtime.inspection import RequestPart, request_parts
from arcli.terminal.launch import Launch
from arcli.terminal.output import print_json, say


def print_dry_run(launch: Launch, message: str, images: Sequence[Image], *, as_json: bool) -> None:
    with redirect_stdout(sys.stderr):
        plan = launch.conversation.preview(message, images)
    parts = request_parts(plan.request(), plan.scope.ctx.skills)
    team = launch.state.agent.internal.team
    if team:
        from arcli.teams.flow.preview import node_prompts
        from arcli.teams.flow.team import FlowTeam

        if isinstance(team, FlowTeam):
            parts = node_prompts(team.flow, plan.scope.ctx.inputs)
    model = None
    with suppress(NoModel):
        model = launch.model()
    if as_json:
        report = {"model": model and model.name, "parts": list(map(asdict, parts))}
        print_json(redact_data(report))
        return
    if model:
        settings = "".join(f", {name} {value}" for name, value in model.parameters.items())
        say(f"── model: {model.name}{settings}\n", "bold cyan")
    print_parts(parts)


def print_parts(parts: list[RequestPart]) -> None:
    for part in parts:
        say(f"── {part.label}: ~{part.tokens:,} tokens", "bold cyan")
        say(redact(part.text) + "\n")
    say(f"~{sum(part.tokens for part in parts):,} tokens in all (estimated)", "bold")
