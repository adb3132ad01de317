"""What a case's agents were offered, by which a name that a test misspells is noticed."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from arcli.agent.config import AnyAgent
from arcli.agent.rules import Replace
from arcli.core.text import suggest
from arcli.core.tool import Tool
from arcli.skills.skill import Skill
from arcli.testing.cases import EVERY_TOOL, Case
from arcli.testing.expectations import Expect, FailedCheck, Observed


@dataclass
class AvailableTools:
    agent: AnyAgent
    tools: dict[str, Tool] = field(default_factory=dict)
    skills: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        if not callable(self.agent.skills):
            self.skills |= {each.name for each in self.agent.skills if isinstance(each, Skill)}

    def add(self, tool: Tool) -> None:
        self.tools[tool.name] = tool
        if tool.kind == "skill":
            self.skills.update(tool.parameters["properties"]["name"].get("enum", ()))

    @property
    def agents(self) -> set[str]:
        """The tools that are agents, whose own tools and skills show only once they are asked."""
        return {name for name, tool in self.tools.items() if tool.kind == "agent"}

    def is_complete(self, seen: Observed) -> bool:
        """Whether no other run of the case could have been offered more."""
        agent = self.agent
        has_code = any(map(callable, (agent.prompt, agent.tools, agent.skills)))
        has_code |= not all(isinstance(each, Replace) for each in agent.filter_input)
        answered = {call.tool for call in seen.calls if call.status == "ok"}
        return not has_code and self.agents <= answered

    def vacuous_checks(self, expect: Expect, seen: Observed) -> Iterator[FailedCheck]:
        """What `no_tools` and `no_skills` rule out although it was not there to be used."""
        used = {*seen.skills, *(call.tool for call in seen.calls)}

        def check(key: str, kind: str, name: str, known: set[str]) -> Iterator[FailedCheck]:
            if name not in known | used:
                cause = f"`{name}` is not {kind} in this run, so it rules nothing out."
                actual = f"{cause} {suggest(name, known)}".rstrip()
                yield FailedCheck(key, expect.lines[key], f"the name of {kind}", actual)

        for name in expect.no_skills:
            yield from check("no_skills", "a skill", name, self.skills)
        for call in expect.no_tools:
            yield from check("no_tools", "a tool", call.tool, set(self.tools))
            tool = self.tools.get(call.tool)
            if tool and tool.parameters.get("additionalProperties", False) is False:
                known = set(tool.parameters.get("properties", call.arguments))
                for name in call.arguments:
                    yield from check("no_tools", f"an argument of {call.tool}", name, known)

    def unused_settings(self, case: Case) -> Iterator[str]:
        """A warning for each tool that the case sets up and that no agent had."""
        turns = case.turns
        stubs = [stub for turn in turns for scope in turn.results for stub in scope]
        named = {
            "results": [stub.call.tool for stub in stubs],
            "approve": [name for turn in turns for name in turn.approve],
            "run_tools": case.run_tools,
        }
        for key, names in named.items():
            for name in sorted({*names} - {*self.tools, EVERY_TOOL}):
                hint = suggest(name, self.tools)
                yield f"`{key}` names `{name}`, which was not on offer. {hint}"
