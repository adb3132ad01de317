"""The agents that an agent names, such as in `handoffs`, loaded so that they can be followed."""

from dataclasses import dataclass, field

from arcli.agent.config import AnyAgent, folder_of_agent
from arcli.definitions.definition import Definition
from arcli.definitions.loading import Loader


@dataclass
class RelatedAgents:
    """Gives one value for each agent, however often and by whatever name it is reached."""

    loader: Loader
    _known: dict[tuple[object, ...], AnyAgent] = field(default_factory=dict)
    # Of the agents that were found by name.
    definitions: dict[AnyAgent, Definition] = field(default_factory=dict)

    def find(self, wanted: str | AnyAgent, owner: AnyAgent) -> AnyAgent:
        """`owner` is the agent that names it."""
        if not isinstance(wanted, str):
            return self._known.setdefault((wanted.name, wanted.path, wanted.prompt), wanted)
        group = owner.internal.group
        member = group.named(wanted) if group else None
        if member:
            return self.find(member, owner)
        definition = self.loader.load(wanted, folder_of_agent(owner))
        agent = self.find(definition.agent, owner)
        self.definitions[agent] = definition
        return agent

    def handoff_pairs(self, first: AnyAgent) -> list[tuple[AnyAgent, AnyAgent]]:
        """Each agent that the conversation can reach, with each that it may hand over to."""
        agents = [self.find(first, first)]
        pairs = []
        for agent in agents:
            for wanted in agent.handoffs:
                target = self.find(wanted, agent)
                pairs.append((agent, target))
                if target not in agents:
                    agents.append(target)
        return list(dict.fromkeys(pairs))
