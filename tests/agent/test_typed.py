import json
import subprocess
import sys
from dataclasses import dataclass
from typing import Annotated

import pydantic
import pytest

from arcli import Agent, AgentFailed, Agents, ModelError
from arcli.agent.shapes import input_shape
from tests.support.model_server import call, failure
from tests.support.workspace import REPOSITORY


@dataclass
class TravelRequest:
    destination: str
    days: int = 2


class TravelPlan(pydantic.BaseModel):
    sights: list[str]


PLAN = '{"sights": ["Zoo"], "unknown": 1}'
planner = Agent(name="planner", prompt="Plan.", inputs=TravelRequest, output=TravelPlan)


def test_call_sends_json_with_defaults_and_decodes_the_answer(server, workspace):
    server.script(PLAN)
    assert planner.call(TravelRequest("Berlin")) == TravelPlan(sights=["Zoo"])
    sent = server.requests[0]
    assert json.loads(sent["messages"][1]["content"]) == {"destination": "Berlin", "days": 2}
    assert "sights" in sent["response_format"]["json_schema"]["schema"]["properties"]


def test_text_is_sent_verbatim(server, workspace):
    server.script("[1, 2]")
    assert Agent(prompt="p", inputs=str, output=list[int]).call('say "hi"') == [1, 2]
    assert server.requests[0]["messages"][1]["content"] == 'say "hi"'


def test_a_wrong_request_is_refused_before_any_model_call(server, workspace):
    with pytest.raises(AgentFailed, match="days: Input should be a valid integer"):
        planner.ask(inputs={"destination": "Berlin", "days": "many"})
    assert server.requests == []


def test_a_provider_without_a_schema_mode_gets_the_schema_in_the_prompt(server, workspace):
    server.script(failure(400, "response_format is not supported"), f"Here:\n```json\n{PLAN}\n```")
    assert planner.call(TravelRequest("Berlin")).sights == ["Zoo"]
    assert "response_format" not in server.requests[1]
    assert '"sights"' in server.requests[1]["messages"][0]["content"]


def test_tools_and_typed_output_go_together(server, workspace):
    def sights() -> list[str]:
        return ["Zoo"]

    server.script(call("sights"), PLAN)
    assert Agent(prompt="p", tools=[sights], output=TravelPlan).call("go").sights == ["Zoo"]


def test_an_invalid_reply_is_repaired_and_never_shown_or_kept(server, workspace):
    server.script('{"sights": "Zoo"}', PLAN)
    chat = planner.conversation()
    events = list(chat.stream("Berlin"))
    assert [e.text for e in events if e.type == "text"] == ['{"sights": ["Zoo"]}']
    assert events[-1].output == {"sights": ["Zoo"]}
    assert "sights: Input should be a valid array" in server.requests[1]["messages"][-1]["content"]
    assert [m.role for m in chat.messages] == ["user", "assistant"]


def test_repairs_are_bounded_and_then_on_fail_is_asked(server, workspace):
    server.fallback = lambda request: "I would rather not."
    errors = []
    agent = Agent(prompt="p", output=TravelPlan, on_fail=lambda error, ctx: errors.append(error))
    with pytest.raises(AgentFailed, match="does not fit the declared output"):
        agent.call("go")
    assert (len(server.requests), type(errors[0])) == (3, ModelError)


def test_an_authors_reply_must_fit_when_a_type_is_promised(server, workspace):
    agent = Agent(prompt=lambda ctx: ctx.break_with(ctx.message), output=TravelPlan)
    assert agent.call(PLAN).sights == ["Zoo"]
    with pytest.raises(AgentFailed, match="not the declared output"):
        agent.call("Closed today.")


def test_a_schema_output_gets_its_defaults(server, workspace):
    fields = {"answer": {"type": "string"}, "sure": {"type": "boolean", "default": False}}
    server.script('{"answer": "yes"}')
    agent = Agent(prompt="p", output={"type": "object", "properties": fields})
    assert agent.call("go") == {"answer": "yes", "sure": False}


def test_agents_are_selected_by_their_exact_pair_of_types():
    twin = Agent(name="twin", prompt="p", inputs=TravelRequest, output=TravelPlan)
    plain = Agent(name="plain", prompt="p")
    assert Agents(planner, plain).get(TravelRequest, TravelPlan).name == "planner"
    assert Agents(planner, plain).get(str, str).name == "plain"
    assert Agents(planner, twin).get(TravelRequest, TravelPlan, name="twin").name == "twin"
    with pytest.raises(ValueError, match="planner, twin"):
        Agents(planner, twin).get(TravelRequest, TravelPlan)
    with pytest.raises(ValueError, match="No agent"):
        Agents(planner).get(TravelPlan, TravelRequest)


def test_mypy_knows_what_call_takes_and_returns(tmp_path):
    pytest.importorskip("mypy")
    program = tmp_path / "program.py"
    program.write_text(
        (REPOSITORY / "agents/planner.py").read_text()
        + "reveal_type(planner.call(TravelRequest('Berlin')))\nplanner.call(3)\n"
    )
    # Following every import would check the whole package again, and take a minute.
    config = tmp_path / "mypy.ini"
    config.write_text(
        f"[mypy]\nmypy_path = {REPOSITORY}\nno_site_packages = True\nfollow_imports = silent\n"
    )
    command = [sys.executable, "-m", "mypy", "--config-file", config, program]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert 'Revealed type is "program.TravelPlan"' in report
    assert 'expected "TravelRequest"' in report


class Tree(pydantic.BaseModel):
    children: list["Tree"] = []


class OneWay(pydantic.BaseModel):
    """Dumping it does not give back what it was read from."""

    note: str = pydantic.Field(validation_alias="text", serialization_alias="Note")

    @pydantic.computed_field
    def preview(self) -> str:
        return self.note[:40]


def test_a_type_may_refer_to_itself(server, workspace):
    server.script('{"children": [{}]}')
    assert Agent(prompt="p", inputs=Tree, output=Tree).call(Tree()) == Tree(children=[Tree()])
    assert server.requests[0]["response_format"]["json_schema"]["schema"]["type"] == "object"


def test_a_request_with_no_named_fields_is_sent_as_json(server, workspace):
    server.script('Here: [{"sights": []}]', "2")
    plans = Agent(prompt="p", inputs=list[str], output=list[TravelPlan])
    assert plans.call(["Bonn"]) == [TravelPlan(sights=[])]
    assert server.requests[0]["messages"][1]["content"] == '["Bonn"]'
    assert Agent(prompt="p", inputs=int, output="integer").call(1) == 2


def test_aliases_and_validators_need_not_be_reversible(server, workspace):
    class Price(pydantic.BaseModel):
        cents: Annotated[int, pydantic.AfterValidator(lambda euros: euros * 100)]

    server.script('{"text": "b"}', '{"cents": 2}')
    agent = Agent(prompt="About {{text}}", inputs=OneWay, output=OneWay)
    assert agent.call(OneWay(text="a")).note == "b"
    assert server.requests[0]["messages"][0]["content"].startswith("About a")
    assert Agent(prompt="p", output=Price).call("go").cents == 200


def test_input_filters_see_aliased_and_computed_fields(server, workspace):
    server.script("ok", "ok")
    mask = lambda text, ctx: text.replace("4111", "[card]")  # noqa: E731
    agent = Agent(prompt="p", inputs=OneWay, filter_input=[mask])
    agent.ask("pay with 4111")
    agent.ask(inputs={"text": "pay with 4111"})
    assert "4111" not in json.dumps(server.requests)


def test_an_error_does_not_quote_an_answer_that_no_filter_has_seen(server, workspace):
    server.fallback = lambda request: '"4111"'
    agent = Agent(prompt="p", output={"type": "integer"}, filter_output=[lambda text, ctx: "x"])
    with pytest.raises(AgentFailed, match=r"declared output\.\n"):
        agent.ask("go")
    server.script("1")
    with pytest.raises(AgentFailed, match="The output filters left"):
        agent.ask("go")


def test_on_fail_may_give_the_typed_answer(server, workspace):
    agent = Agent(prompt="p", output=TravelPlan, on_fail=lambda error, ctx: TravelPlan(sights=[]))
    assert agent.call("go") == TravelPlan(sights=[])


def test_typed_text_becomes_the_type_of_an_enums_values():
    assert input_shape({"n": {"enum": [1, 2]}}).convert_input("n", "2") == 2
