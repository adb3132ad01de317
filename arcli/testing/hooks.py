"""What a case puts between an agent and the world: approvals, given results, and the tape."""

from collections.abc import Sequence
from dataclasses import replace

from arcli.core.errors import Refused, SetupError, ToolError
from arcli.core.host import ApprovalRequest, Decision, Host
from arcli.core.text import nearest
from arcli.core.tool import Arguments, Tool, Toolbox, ToolContext, ToolResult
from arcli.testing.cases import Case, Given, covers
from arcli.testing.offer import Offer
from arcli.testing.outcomes import Halt, Running
from arcli.testing.recorder import Recorder
from arcli.testing.replayer import Replayer
from arcli.tools.contract import DeclaredTool, object_schema


class Hooks:
    def __init__(self, case: Case, tape: Recorder | Replayer, offer: Offer) -> None:
        self.case, self.tape, self.offer = case, tape, offer
        # The turn that is being played.
        self.turn = case.turns[0]
        self._used: set[Given] = set()
        # Unlike the offer, these include the tools of an agent that a replay will not see.
        self._known: set[str] = set()
        self._started: set[str] = set()

    def installed_in(self, host: Host) -> Host:
        return replace(
            host,
            workdir=host.root,
            rate_limited=False,
            approve=self.approve,
            open_model=self.tape.open_model,
            open_toolbox=self.open_toolbox,
            wrap_tool=self.wrap_tool,
        )

    def approve(self, request: ApprovalRequest) -> Decision:
        return Decision(not request.in_person and covers(self.turn.approve, request.tool))

    def open_toolbox(self, toolbox: Toolbox, host: Host) -> Sequence[Tool]:
        if not isinstance(toolbox, DeclaredTool):
            return self.tape.open_toolbox(toolbox, host)

        # Its file says all that the model sees, so only a real call needs its database or key.
        def run(arguments: Arguments, context: ToolContext) -> ToolResult | Running:
            try:
                (real,) = toolbox.open_tools(host)
            except SetupError as error:
                raise Halt(str(error)) from None
            return real.run(arguments, context)

        spec = toolbox.name, toolbox.description, object_schema(toolbox.inputs)
        return [Tool(*spec, run, toolbox.check_arguments, toolbox.confirm, toolbox.sensitive)]

    def wrap_tool(self, tool: Tool) -> Tool:
        self._known.add(tool.name)
        if not self.tape.unseen:
            self.offer.add(tool)
        if tool.name in self._given_names():
            return self.tape.wrap(self._with_given_results(tool), always_runs=True)
        wrapped = self.tape.wrap(tool, always_runs=covers(self.case.run_tools, tool.name))

        def run(arguments: Arguments, context: ToolContext) -> ToolResult | Running:
            self._check_spelling(tool.name)
            self._started.add(tool.name)
            return wrapped.run(arguments, context)

        return replace(wrapped, run=run)

    def _check_spelling(self, tool: str) -> None:
        """A misspelt name must not let the real tool do what the case meant to prevent."""
        if self.offer.agents - self._started:
            return  # The name may be that of a tool of an agent that has yet to be asked.
        for name in self._given_names() - self._known:
            if nearest(name, self._known) == tool:
                raise Halt(f"`results` names no tool with `{name}`.\nDid you mean `{tool}`?")

    def _given_names(self) -> set[str]:
        return {given.call.tool for scope in self.turn.results for given in scope}

    def _with_given_results(self, tool: Tool) -> Tool:
        # As the model wrote them: validation may turn arguments into objects.
        written: Arguments = {}

        def validate(arguments: Arguments) -> Arguments:
            nonlocal written
            written = self.tape.portable.pack(arguments)
            return tool.validate(arguments) if tool.validate else arguments

        def run(arguments: Arguments, context: ToolContext) -> ToolResult:
            given = self._given_for(tool.name, written or self.tape.portable.pack(arguments))
            if given is None:
                return ToolResult("There is no result for these arguments.", is_error=True)
            text = self.tape.portable.unpack(given.text)
            if given.outcome == "result":
                return ToolResult(text)
            raise Refused(text) if given.outcome == "refused" else ToolError(text)

        return replace(tool, run=run, validate=validate if tool.validate else None, pure=False)

    def _given_for(self, tool: str, arguments: Arguments) -> Given | None:
        """Results that fit a call are given in order, and the last of them from then on."""
        for scope in self.turn.results:
            if fitting := [given for given in scope if given.call.fits(tool, arguments)]:
                given = next((each for each in fitting if each not in self._used), fitting[-1])
                self._used.add(given)
                return given
        return None
