"""The strict servers themselves, with the providers' official SDKs as their clients."""

import anthropic
import pytest
from google import genai
from google.genai import errors, types

from tests.support.anthropic_server import says, thinks, uses
from tests.support.gemini_server import function_call, signed
from tests.support.loopback import loopback_only  # noqa: F401

TOOL = {"name": "note", "description": "Keep it.", "input_schema": {"type": "object"}}
QUESTION = {"role": "user", "content": "Hi"}


@pytest.fixture
def ask_claude(claude):
    client = anthropic.Anthropic(base_url=claude.origin, api_key="k", max_retries=0)

    def ask(*messages, **changes):
        settings = {"model": "claude-opus-5-5", "max_tokens": 99, "tools": [TOOL], **changes}
        with client.messages.stream(messages=[QUESTION, *messages], **settings) as stream:
            return stream.get_final_message()

    return ask


def test_anthropics_sdk_completes_a_round_and_meets_the_refusals(claude, ask_claude):
    claude.script([thinks("Let me see now."), says("Noting."), uses("note", text="a b")], "Done")
    reply = ask_claude()
    thought, _, call = reply.content
    assert (thought.thinking, call.input) == ("Let me see now.", {"text": "a b"})
    assert (reply.stop_reason, reply.usage.output_tokens) == ("tool_use", 5)
    replied = {"role": "assistant", "content": reply.content}
    result = {"type": "tool_result", "tool_use_id": call.id, "content": "Kept."}
    answered = {"role": "user", "content": [result]}
    assert ask_claude(replied, answered).content[0].text == "Done"
    with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
        ask_claude(replied, answered, system="Edited.")
    with pytest.raises(anthropic.BadRequestError, match="without tool_result"):
        ask_claude(replied, {"role": "user", "content": [says("First"), result]})
    with pytest.raises(anthropic.BadRequestError, match="Extra inputs"):
        ask_claude(extra_body={"seed": 1})


def test_only_a_marked_prefix_is_cached(claude, ask_claude):
    claude.fallback = lambda request: "Hello"
    prompt = says("word " * 2000)
    marked = {**prompt, "cache_control": {"type": "ephemeral"}}
    usages = [ask_claude(system=[block]).usage for block in (prompt, prompt, marked, marked)]
    assert [bool(usage.cache_read_input_tokens) for usage in usages] == [False, False, False, True]


def test_googles_sdk_completes_a_round_and_meets_the_refusals(gemini):
    options = types.HttpOptions(base_url=gemini.origin, api_version="v1beta")
    client = genai.Client(api_key="k", http_options=options)
    declaration = types.FunctionDeclaration(name="note", parameters_json_schema={"type": "object"})
    config = types.GenerateContentConfig(
        system_instruction="Be brief.", tools=[types.Tool(function_declarations=[declaration])]
    )

    def ask(*contents):
        stream = client.models.generate_content_stream(
            model="gemini-flash-latest", contents=["Hi", *contents], config=config
        )
        return list(stream)

    gemini.script([signed(function_call("note", text="a"))], "Done")
    first, last = ask()
    assert last.candidates[0].finish_reason == types.FinishReason.STOP
    assert last.usage_metadata.thoughts_token_count == 7
    replied = first.candidates[0].content
    call = replied.parts[0].function_call
    response = types.FunctionResponse(id=call.id, name=call.name, response={"output": "Kept."})
    result = types.Part(function_response=response)
    assert ask(replied, types.UserContent([result]))[0].text == "Done"
    with pytest.raises(errors.ClientError, match="must match the calls"):
        ask(replied, types.UserContent([result, result]))
    with pytest.raises(errors.ClientError, match="missing a thought_signature"):
        ask(types.ModelContent([types.Part(function_call=call)]), types.UserContent([result]))
