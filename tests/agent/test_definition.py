"""What is evaluated for each request: model, prompt, inputs, tools and context."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError, dataclass

import pytest

from arcli import Agent, AgentFailed, Agents, Context, SetupError, Skill
from tests.support.model_server import call

TONE = Skill("tone", "Sets the tone. Use when replying.", "Be brief.")


@dataclass
class User:
    name: str


def system(server, index=-1):
    return server.requests[index]["messages"][0]["content"]


def said(server, index=-1):
    return [m["content"] for m in server.requests[index]["messages"][1:]]


def offered(server):
    return [each["function"]["name"] for each in server.requests[-1].get("tools", [])]


@pytest.fixture(autouse=True)
def _agreeable(server, workspace):
    server.fallback = lambda request: "ok"


def test_an_agent_is_a_frozen_value_with_defaults():
    agent = Agent(prompt="p", allowed_commands="echo")
    assert (agent.description, agent.version, agent.model) == ("", "1.0.0", None)
    assert agent.allowed_commands == ("echo",)
    assert agent.path.name == "test_definition.py"
    with pytest.raises(FrozenInstanceError):
        agent.name = "other"


def test_every_request_evaluates_the_blocks_in_order(server):
    order = []

    def block(name, value):
        return lambda *given: order.append(name) or value

    agent = Agent(
        model=block("model", {"name": "openai/chosen", "temperature": 0.5, "seed": 7}),
        filter_input=[block("input", "in")],
        skills=block("skills", []),
        prompt=block("prompt", "p"),
        tools=block("tools", []),
        filter_output=[block("output", "out")],
    )
    assert [agent.ask("a"), agent.ask("b")] == ["out", "out"]
    assert order == ["model", "input", "skills", "prompt", "tools", "output"] * 2
    sent = server.requests[0]
    assert (sent["model"], sent["temperature"], sent["seed"]) == ("chosen", 0.5, 7)


def test_a_prompt_is_its_yielded_and_returned_parts_dedented(server):
    def prompt(ctx):
        yield "\n    One, "
        if ctx.get_optional(User):
            yield "never, "
        yield f"two.\n    {ctx.skills}\n"
        return "    Three.\n"

    Agent(prompt=prompt, skills=[TONE]).ask("hi")
    assert system(server).startswith("One, two.\n## Available Skills")
    assert system(server).endswith("</available_skills>\nThree.")


def test_the_catalog_stands_where_the_prompt_puts_it_or_else_last(server):
    Agent(prompt="Before\n$SKILLS\nAfter", skills=[TONE]).ask("hi")
    assert system(server).endswith("</available_skills>\nAfter")
    Agent(prompt="Only this.", skills=[TONE]).ask("hi")
    assert system(server).startswith("Only this.\n\n## Available")
    assert "Be brief." not in system(server)
    Agent(prompt="No $SKILLS here.").ask("hi")
    assert (system(server), offered(server)) == ("No  here.", [])


def test_text_from_inputs_and_functions_is_never_expanded(server):
    agent = Agent(prompt="{{a}} and {{ b }}", inputs={"a": str, "b": str}, skills=[TONE])
    agent.ask("hi", inputs={"a": "{{b}} $SKILLS", "b": r"\1"})
    assert system(server).startswith("{{b}} $SKILLS and \\1\n\n## Available")
    Agent(prompt=lambda ctx: f"You said {ctx.message}").ask("{{x}} $SKILLS")
    assert system(server) == "You said {{x}} $SKILLS"


def test_an_undeclared_placeholder_is_refused_at_once():
    with pytest.raises(SetupError, match="Did you mean `customer`"):
        Agent(prompt="Help {{Customer}}.", inputs={"customer": str})


def test_the_message_fills_the_one_unset_input_and_is_sent_once(server):
    chat = Agent(prompt="Answer: {{request}}", inputs={"request": str}).conversation()
    chat.ask("first question")
    assert str(server.requests[0]).count("first question") == 1
    assert system(server) == "Answer: first question"
    chat.ask("second question")
    assert system(server) == "Answer: second question"
    assert said(server)[:2] == ["first question", "ok"]
    assert str(server.requests[1]).count("second question") == 1


def test_inputs_that_the_prompt_does_not_use_go_with_the_first_message(server):
    Agent(prompt="p", inputs={"request": str}).ask("Where is it?")
    assert said(server) == ["Where is it?"]
    agent = Agent(prompt="p", inputs={"days": int, "pace": {"type": "string", "default": "slow"}})
    chat = agent.conversation(inputs={"days": 2})
    chat.ask("Plan")
    chat.ask("More")
    assert said(server) == ['{"days": 2, "pace": "slow"}\n\nPlan', "ok", "More"]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "Missing inputs: a, b"),
        ({"a": "x", "b": "y", "aa": 1}, "Unknown input `aa`"),
        ({"a": 1, "b": "y"}, "a: 1 is not of type 'string'"),
    ],
)
def test_bad_inputs_fail_before_any_model_call(server, inputs, message):
    with pytest.raises(AgentFailed, match=message):
        Agent(prompt="p", inputs={"a": str, "b": str}).ask("hi", inputs=inputs)
    assert server.requests == []


def test_get_searches_the_request_then_the_conversation_then_the_group(server):
    greeter = Agent(name="greeter", prompt=lambda ctx: ctx.get(User).name + ctx.get(Agent).name)
    grouped = Agents(greeter, context=[User("group ")])["greeter"]
    chat = grouped.conversation(context=[User("chat ")])
    chat.ask("hi", context=[User("request ")])
    chat.ask("hi")
    grouped.ask("hi")
    assert [system(server, n).split()[0] for n in range(3)] == ["request", "chat", "group"]
    with pytest.raises(AgentFailed, match="holds no User") as failure:
        greeter.ask("hi")
    assert isinstance(failure.value.__cause__, LookupError)


def whoami(ctx: Context) -> str:
    """Say who is asking."""
    return ctx.get(User).name


def ping() -> str:
    return "pong"


def test_a_tool_gets_the_context_without_the_model_seeing_it(server):
    server.script(call("whoami"))
    Agent(prompt="p", tools=[whoami]).ask("hi", context=[User("tester")])
    assert server.requests[0]["tools"][0]["function"]["parameters"]["properties"] == {}
    assert said(server)[-1] == "tester"


def test_tools_by_name_by_star_and_added_for_one_request(server):
    def adding(text, ctx):
        ctx.add_tool("read_file")
        return text

    group = Agents(
        Agent(name="one", prompt="p", tools=["ping", "ping"], filter_input=[adding]),
        Agent(name="all", prompt="p", tools=["*"]),
        tools=[whoami, ping],
    )
    group["one"].ask("hi")
    assert offered(server) == ["ping", "read_file"]
    group["all"].ask("hi")
    assert offered(server) == ["whoami", "ping"]


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        (["read_fle"], "Did you mean `read_file`"),
        ([ping, {"function": "read_file", "name": "ping"}], "Two tools"),
        ([lambda: 1], "refuse the tool name"),
        ([{"mpc": {}}], "Did you mean `mcp`"),
    ],
)
def test_bad_tools_fail_before_any_model_call(server, tools, message):
    with pytest.raises(AgentFailed, match=message):
        Agent(prompt="p", tools=tools).ask("hi")
    assert server.requests == []


def test_the_first_of_two_agents_with_one_name_is_found():
    assert Agents(Agent(name="a", prompt="1"), Agent(name="a", prompt="2"))["a"].prompt == "1"


def test_one_agent_serves_many_threads(server):
    server.fallback = lambda request: request["messages"][0]["content"]
    agent = Agent(prompt=lambda ctx: ctx.get(User).name, tools=[whoami])
    names = [f"user-{n}" for n in range(24)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda name: agent.ask("hi", context=[User(name)]), names)) == names


def test_async_tools_work_from_inside_a_running_event_loop(server):
    async def later(text: str) -> str:
        await asyncio.sleep(0)
        return text.upper()

    async def main():
        return Agent(prompt="p", tools=[later]).ask("hi")

    server.script(call("later", text="soon"))
    assert asyncio.run(main()) == "ok"
    assert said(server)[-1] == "SOON"


def test_a_missing_key_skips_on_fail_and_names_its_variable():
    del os.environ["OPENAI_API_KEY"], os.environ["OPENAI_BASE_URL"]
    with pytest.raises(AgentFailed, match="OPENAI_API_KEY"):
        Agent(prompt="p", on_fail=lambda error, ctx: "masked").ask("hi")


async def _awaited(text, ctx): ...


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ({"prompt": None}, "Give text or a function"),
        ({"prompt": lambda: "p"}, "does not take (ctx)"),
        ({"on_fail": {"retry": 2}}, "a function of (error, ctx)"),
        ({"filter_input": [str.upper]}, "does not take (text, ctx)"),
        ({"filter_output": [_awaited]}, "is async"),
        ({"limit": {"requests": 1, "per": 60}}, "a `Limit`"),
        ({"tool_timeout": "5s"}, "a number of seconds"),
        ({"human_in_the_loop": "false"}, "True or False"),
        ({"sandbox": "off"}, "a mapping of `mode`"),
        ({"tools": lambda a, b: a + b}, "tools=["),
    ],
)
def test_a_field_that_cannot_work_is_refused_as_the_agent_is_made(field, message):
    with pytest.raises(SetupError) as refusal:
        Agent(**{"prompt": "p", **field})
    assert message in str(refusal.value)


def test_a_function_may_give_one_tool_or_skill_alone(server, workspace):
    server.script("ok")
    Agent(prompt="p", tools=lambda ctx: "read_file", skills=lambda ctx: TONE).ask("go")
    offered = [each["function"]["name"] for each in server.requests[0]["tools"]]
    assert offered[:2] == ["read_file", "load_skill"]


def test_a_conversation_refuses_a_second_turn_in_the_middle_of_one(server, workspace):
    server.script("ok")
    chat = Agent(prompt="p").conversation()
    events = chat.stream("first")
    next(events)
    with pytest.raises(RuntimeError, match="middle of a turn"):
        chat.ask("second")
    events.close()
    assert chat.ask("second") == "ok"
