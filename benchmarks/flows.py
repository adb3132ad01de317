"""arcli's own time for a flow's nodes, and how it grows with the length of a map.

    python benchmarks/flows.py

Models and tools answer at once, in this process, so all of the time is arcli's.
"""

import json
import math
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from arcli import load_agent
from arcli.core.messages import Message
from arcli.core.model import Reply, Request

CHAIN_LENGTH = 300
REPEATS = 3
NUMBER = [{"title": "n", "type": "integer"}]
LLM = {"component_type": "LlmConfig", "name": "model", "model_id": "default"}
TOOL = {"component_type": "ServerTool", "name": "same", "inputs": NUMBER, "outputs": NUMBER}

Json = dict[str, Any]


class InstantModel:
    name = "instant"
    context_window = None

    def stream(self, request: Request) -> Iterator[Reply]:
        yield Reply(Message("assistant", "Fine."))


def node(kind: str, name: str, **fields: Any) -> Json:
    return {"component_type": kind, "id": name, "name": name, **fields}


def flow(name: str, middle: list[Json], inputs: list[Json], outputs: list[Json]) -> Json:
    nodes = [
        node("StartNode", f"{name}-start", inputs=inputs),
        *middle,
        node("EndNode", f"{name}-end", outputs=outputs),
    ]
    references = [{"$component_ref": each["id"]} for each in nodes]
    edges = []
    for number, (one, other) in enumerate(pairwise(references)):
        edge = node("ControlFlowEdge", f"{name}-{number}", from_node=one, to_node=other)
        if nodes[number]["component_type"] == "BranchingNode":
            edge["from_branch"] = "default"
        edges.append(edge)
    document = node("Flow", name, start_node=references[0], nodes=references)
    document["control_flow_connections"] = edges
    document["$referenced_components"] = {each["id"]: each for each in nodes}
    return document


def chain_node(kind: str, name: str) -> Json:
    agent = node("Agent", f"{name}-agent", llm_config=LLM, system_prompt="Say {{n}}.")
    agent["outputs"] = [{"title": "said", "type": "string"}]
    fields = {
        "BranchingNode": {"inputs": NUMBER, "mapping": {}},
        "OutputMessageNode": {"message": "It is {{n}}."},
        "LlmNode": {"llm_config": LLM, "prompt_template": "Say {{n}}."},
        "ToolNode": {"tool": TOOL},
        "AgentNode": {"agent": agent},
    }
    return node(kind, name, **fields[kind])


def cpu_seconds(document: Json, each_inputs: list[Json], folder: Path) -> list[float]:
    """For each set of inputs, the least of several runs. They alternate, to share any noise."""
    path = folder / "flow.json"
    path.write_text(json.dumps(document))
    agent = load_agent(path, tools=folder / "tools.py")
    least = [math.inf] * len(each_inputs)
    for _ in range(REPEATS):
        for index, inputs in enumerate(each_inputs):
            started = time.process_time()
            agent.ask("Go", inputs=inputs, model=InstantModel())
            least[index] = min(least[index], time.process_time() - started)
    return least


def main(folder: Path) -> None:
    (folder / "tools.py").write_text("def same(n: int) -> int:\n    return n\n")
    for kind in ("BranchingNode", "OutputMessageNode", "LlmNode", "ToolNode", "AgentNode"):
        nodes = [chain_node(kind, f"n{number}") for number in range(CHAIN_LENGTH)]
        (seconds,) = cpu_seconds(flow("chain", nodes, NUMBER, NUMBER), [{"n": 1}], folder)
        print(f"{kind:<18} {seconds / CHAIN_LENGTH * 1000:.3f} ms a node")
    for kind in ("MapNode", "ParallelMapNode"):
        subflow = flow("one", [chain_node("ToolNode", "tool")], NUMBER, NUMBER)
        given = [{"title": "iterated_n", "type": "array"}]
        collected = [{"title": "collected_n", "type": "array"}]
        document = flow("map", [node(kind, "each", subflow=subflow)], given, collected)
        lists = [{"iterated_n": list(range(count))} for count in (1_000, 10_000)]
        short, long = cpu_seconds(document, lists, folder)
        print(f"{kind:<18} 1,000: {short:.2f} s, 10,000: {long:.2f} s, {long / short:.1f} times")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
