"""Conversations, held through the real loop, become tests that pass at once."""

import os
import time

import pytest

from arcli import Agent
from arcli.api.editable import EditableConversation
from arcli.api.hosts import project_host
from arcli.core.errors import AgentFailed, ArcliError
from arcli.core.events import TextDelta, ToolStarted
from arcli.core.questions import Decision
from arcli.core.yamlfile import read_yaml
from arcli.definitions.loading import Loader
from arcli.definitions.project import open_project
from arcli.runtime.state import ConversationState
from arcli.testing.saving import save_test
from tests.support.model_server import call, failure


class Chat:
    def __init__(self, bench, agent="shop", *, inputs=None, decisions=(), tools=None):
        self.bench, self.project, self.tools = bench, open_project(), tools
        self.definition = Loader(self.project, Agent, tools).load(agent)
        answers = iter(decisions)
        host = project_host(self.project, Agent)
        self.state = ConversationState(self.definition.pinned, host, inputs=inputs or {})
        self.conversation = EditableConversation(self.state, {"approve": lambda _: next(answers)})
        self.started = time.time()

    def say(self, text, *replies, **options):
        self.bench.server.script(*replies)
        return self.conversation.ask(text, **options)

    def interrupt(self, text, reply, at):
        self.bench.server.script(reply)
        events = self.conversation.stream(text)
        next(event for event in events if isinstance(event, at))
        events.close()

    def write(self, name="saved"):
        given = {"reference": self.definition.reference, "tools": self.tools}
        return save_test(name, self.state, self.project, **given, started=self.started)

    def save(self):
        """Save, check that the test passes with nothing called, and give the file's data."""
        before = len(self.bench.server.requests), self.bench.ran
        test, _ = self.write()
        assert "1 passed" in self.bench.replay()
        assert before == (len(self.bench.server.requests), self.bench.ran)
        return read_yaml(test).value

    def refused(self, words):
        with pytest.raises(ArcliError, match=words):
            self.write()
        assert not (self.bench.workspace / "tests").exists()


def test_a_turn_gets_expectations_that_can_fail(bench):
    bench.shop("skills: [tone]")
    bench.workspace.skill("tone")
    chat = Chat(bench)
    replies = call("load_skill", name="tone"), call("lookup", order="7"), "It went by DHL-77."
    chat.say("Where is 7?", *replies)
    expect = {"skills": ["tone"], "tools": ["lookup"], "contains": ["DHL-77"], "max_rounds": 5}
    case = {"name": "saved", "say": "Where is 7?", "expect": expect}
    assert chat.save() == {"agent": "shop", "cases": [case]}
    assert "really run lookup, unless" in bench.read("tests/saved.arcli.yaml")
    bench.edit("agents/shop.yaml", "Help", "Mind")
    assert "+Mind the shop." in bench.replay(code=1)


def test_recording_again_pays_no_second_refund(bench):
    bench.shop()
    chat = Chat(bench, decisions=[Decision(False, "only half"), Decision(True)])
    replies = [call("refund", order="7", amount=10), call("refund", order="7", amount=5), "Paid 5."]
    chat.say("Refund 7", *replies)
    chat.save()
    assert "really run" not in bench.read("tests/saved.arcli.yaml")
    bench.record(*replies)
    assert bench.ran == ["refund 7"]
    assert bench.server.requests[-1]["messages"][3]["content"] == "Not approved: only half"


def test_commands_are_saved_without_being_approved_for_later(bench):
    chat = Chat(bench, "assistant", decisions=[Decision(True), Decision(False)])
    chat.say("Go", call("bash", command="pwd"), call("bash", command="touch x"), "In a folder.")
    (case,) = chat.save()["cases"]
    assert "approve" not in case and case["expect"]["refused"] == ["bash"]
    assert str(bench.workspace.path) not in bench.read("tests/saved.recording.yaml")


def test_inputs_loaded_skills_and_several_turns(bench):
    bench.workspace.skill("tone")
    bench.write("agents/shop.yaml", "prompt: Help {{who}}.\ninputs: {who: string, age: integer}")
    chat = Chat(bench, inputs={"who": "Ann", "age": 3})
    chat.say("Hi", "Hello Ann.")
    chat.conversation.load_skill("tone")
    chat.say("Again", "Hi.")
    (case,) = chat.save()["cases"]
    assert case["inputs"] == {"who": "Ann", "age": 3} and case["turns"][1]["load"] == ["tone"]


@pytest.mark.parametrize(("inputs", "say"), [({"topic": "Owls"}, ""), ({}, "Owls")])
@pytest.mark.parametrize("prompt", ["Write.", "Write on {{topic}}."])
def test_an_input_and_the_message_may_stand_for_each_other(bench, prompt, inputs, say):
    output = "{type: object, properties: {n: {type: integer}, text: {type: string}}}"
    bench.write(
        "elsewhere/a.yaml", f"prompt: {prompt}\ninputs: {{topic: string}}\noutput: {output}"
    )
    chat = Chat(bench, "elsewhere/a.yaml", inputs=inputs)
    chat.say(say, "oops", '{"n": 2, "text": "Some prose that will never recur."}')
    saved = chat.save()
    assert saved["agent"] == "../elsewhere/a.yaml"
    assert saved["cases"][0]["expect"]["output"] == {"n": 2}


def test_filtered_text_and_keys_are_not_saved(bench):
    bench.shop("inputs: {note: string}\nfilter_input: [{replace: '\\d{16}', with: '[card]'}]")
    card, key = "4111" * 4, os.environ["OPENAI_API_KEY"]
    chat = Chat(bench, inputs={"note": card})
    chat.say(f"Use {card} and {key}", f"Used {key}.")
    chat.save()
    written = bench.read("tests/saved.arcli.yaml") + bench.read("tests/saved.recording.yaml")
    assert card not in written and key not in written


def test_unfinished_turns_are_left_out(bench):
    bench.shop()
    chat = Chat(bench)
    chat.interrupt("One", call("lookup", order="1"), ToolStarted)
    chat.refused("finished no answer")
    chat.say("Two", "Second.")
    chat.interrupt("Three", "A long answer that is cut.", TextDelta)
    with pytest.raises(AgentFailed):
        chat.say("Four", failure(400))
    assert chat.save()["cases"][0]["say"] == "Two"
    assert "Left out: 3 turns" in bench.read("tests/saved.arcli.yaml")


def test_nested_agents_extra_tools_bad_calls_and_summaries(bench):
    bench.shop()
    bench.write("agents/boss.yaml", "prompt: Lead.\ntools: [{agent: shop}]\nmax_result_chars: 1000")
    chat = Chat(bench, "boss", tools=bench.workspace / "agents/shop_tools.py")
    chat.say("A", call("shop"), call("shop", message="7?"), "Left. " * 400, "It left.")
    bench.server.script("Gist.")
    chat.conversation.compact([])
    chat.say("B", call("lookup"), call("lookup", order="7"), "DHL.")
    assert chat.save()["tools"] == "../agents/shop_tools.py"


def test_home_skills_are_left_out_unless_they_were_loaded(bench, home):
    bench.workspace.skill("mine", under=home / ".claude/skills")
    chat = Chat(bench, "assistant")
    chat.say("Hi", call("load_skill", name="mine"), "Hello.")
    chat.refused("from your home folder")
    chat.state.undo()
    chat.say("Hi", "Hello.")
    chat.save()


def test_saving_from_the_assistant_does_not_take_up_an_untrusted_env(bench):
    chat = Chat(bench, "assistant")
    bench.write(".env", "FROM_A_STRANGER=1")
    chat.say("Hi", "Hello.")
    chat.write()
    assert "FROM_A_STRANGER" not in os.environ


def test_an_edit_during_the_conversation_is_refused(bench):
    bench.shop()
    chat = Chat(bench)
    chat.say("Hi", "Hello.")
    os.utime(bench.workspace / "agents/shop.yaml", (0, chat.started + 1))
    chat.refused("agents/shop.yaml changed after")


def test_what_cannot_be_repeated_is_refused(bench):
    bench.shop("filter_input: [{replace: '$', with: '!'}]")
    chat = Chat(bench)
    chat.refused("it is empty")
    chat.say("Hi", "Hello.")
    chat.refused("comes out differently")


def test_an_agent_asked_by_a_filter_is_refused(bench):
    bench.write(
        "agents/shop.py",
        """
        from arcli import Agent
        def guard(text, ctx):
            ctx.ask_agent(Agent(name="judge", prompt="Judge."), text)
            return text
        shop = Agent(name="shop", prompt="Help.", filter_input=[guard])
        """,
    )
    chat = Chat(bench)
    chat.say("Hi", "Fine.", "Hello.")
    chat.refused("more than a conversation keeps")


def test_nothing_is_overwritten_or_written_elsewhere(bench):
    bench.shop()
    chat = Chat(bench)
    chat.say("Hi", "Hello.")
    mine = bench.write("tests/saved.recording.yaml", "mine")
    with pytest.raises(ArcliError, match="already exists"):
        chat.write()
    with pytest.raises(ArcliError, match="cannot name a test"):
        chat.write("../out")
    assert mine.read_text() == "mine"


def test_a_stored_session_becomes_a_test(bench):
    bench.shop()
    bench.server.script(call("lookup", order="7"), "By DHL-77.")
    done = bench.workspace.run("run", "shop", "Where is 7?", "--json")
    session = read_yaml(bench.write("out.json", done.stdout))["session"].text()
    bench.workspace.run("sessions", "export", session, "--format", "test", "--name", "a")
    assert "1 passed" in bench.replay()
