from arcli import Agent, Skill
from arcli.agent.config import Internal
from arcli.agent.summary_rule import SummaryRule
from tests.support.model_server import call, failure

STYLE = Skill("style", "Sets the style. Use when writing.", "Write in haiku.")


def is_summary_request(request):
    return request["messages"][0]["content"].startswith("Summarise")


def assert_pairs_are_whole(request):
    asked = [c["id"] for m in request["messages"] for c in m.get("tool_calls", ())]
    assert asked == [m["tool_call_id"] for m in request["messages"] if m["role"] == "tool"]


def test_near_the_window_old_turns_are_summarised_and_skills_stay(server, workspace):
    server.script(call("load_skill", name="style"))
    server.fallback = lambda request: "THE GIST" if is_summary_request(request) else "word " * 200
    chat = Agent(prompt="p", skills=[STYLE], model={"context_window": 2000}).conversation()
    events = [event for n in range(12) for event in chat.stream(f"question {n}.")]
    final = str(server.requests[-1])
    assert "THE GIST" in final
    assert "Write in haiku." in final
    assert "question 0." not in final
    assert all(e.tokens_after < e.tokens_before for e in events if e.type == "compacted")
    assert "THE GIST" not in [event.text for event in events if event.type == "text"]
    assert len(chat.messages) == 26
    for request in server.requests:
        assert_pairs_are_whole(request)
        assert sum(len(m["content"] or "") for m in request["messages"]) < 2000 * 4


def test_one_long_turn_is_cut_between_rounds_and_keeps_its_request(server, workspace):
    def page() -> str:
        return "text " * 300

    rounds = iter([call("page") for _ in range(10)] + ["done"])
    server.fallback = lambda request: "THE GIST" if is_summary_request(request) else next(rounds)
    agent = Agent(prompt="p", tools=[page], model={"context_window": 2000})
    assert agent.ask("Read it all.") == "done"
    final = server.requests[-1]
    assert "THE GIST" in str(final)
    assert "Read it all." in [m["content"] for m in final["messages"]]
    assert_pairs_are_whole(final)


def test_a_providers_refusal_is_answered_with_a_summary(server, workspace):
    too_long = failure(400, "This model's maximum context length is 100 tokens.")
    server.script("long " * 100, too_long, "THE GIST", "Short.")
    chat = Agent(prompt="p").conversation()
    chat.ask("one")
    assert chat.ask("two") == "Short."
    assert "THE GIST" in str(server.requests[-1])


def test_a_rule_summarises_early_and_keeps_results_with_their_calls(server, workspace):
    agent = Agent(
        prompt="p",
        tools=["list_files"],
        internal=Internal(summary_rule=SummaryRule(4, None, keep=1)),
    )
    chat = agent.conversation()
    server.script("Hello.", call("list_files"), "They said hi.", "Nothing.")
    chat.ask("hi")
    assert chat.ask("What is here?") == "Nothing."
    sent = server.requests[-1]["messages"]
    assert [m["role"] for m in sent[-2:]] == ["assistant", "tool"]
    assert "They said hi." in sent[1]["content"]
    assert "Hello." not in str(sent)
