import json
import os
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from arcli.core.environment import Environment, export
from arcli.core.errors import ModelError, SetupError
from arcli.core.images import Image
from arcli.core.messages import Message
from arcli.core.model import ModelConfig, Request, RetryPolicy
from arcli.models.routes import open_model
from tests.support import protocols
from tests.support.anthropic_server import Claude, says
from tests.support.gemini_server import json_response
from tests.support.loopback import loopback_only  # noqa: F401
from tests.support.model_requests import HI, NOTE
from tests.support.model_server import Response, chunk, failure
from tests.support.protocols import Turn
from tests.support.workspace import REPOSITORY

pytestmark = pytest.mark.filterwarnings("ignore:.*(`ReadOnly` qualifier|attribute on the instance)")

# Asks a model, and fails instead of looking up any host but the scripted server's.
PROGRAM = """
import json, os, sys
from arcli.core.messages import Message
from arcli.core.model import ModelConfig, Request
from arcli.models.routes import open_model, warm_up

hosts = []
def watch(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        hosts.append(str(arguments[0]))
        raise OSError("Only the scripted server may be contacted.")
sys.addaudithook(watch)

config = ModelConfig(sys.argv[1], transport=sys.argv[2] or None)
warm_up(config)
*_, reply = open_model(config).stream(Request([Message("user", "Hi")]))
heavy = [name for name in ("litellm", "pydantic", "openai", "httpx2") if name in sys.modules]
print(json.dumps([reply.message.content, hosts, heavy, os.environ.get("FROM_DOTENV")]))
"""


def run_program(model, transport=""):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, model, transport], capture_output=True, text=True
    )
    assert done.stderr == ""
    return json.loads(done.stdout)


@pytest.mark.parametrize("model", ["gpt-4o", "claude-sonnet-5", "gemini-flash-latest"])
def test_the_three_big_providers_import_nothing_heavy(server, claude, gemini, model):
    for each in (server, claude, gemini):
        each.script("Hello")
    assert run_program(model) == ["Hello", [], [], None]


def test_litellm_prints_nothing_contacts_nothing_else_and_loads_no_dotenv(server, workspace):
    workspace.write(".env", "FROM_DOTENV=1\n")
    os.environ.update(ANTHROPIC_API_BASE=server.origin, ANTHROPIC_API_KEY="sk-ant-0123456789")
    server.script(failure(529), protocols.anthropic(Turn(("Hello",))).whole())
    heavy = ["litellm", "pydantic", "openai", "httpx2"]
    assert run_program("anthropic/claude-sonnet-4-5", "litellm") == ["Hello", [], heavy, None]
    assert server.headers[-1]["x-api-key"] == "sk-ant-0123456789"


def ask(name, **settings):
    model = open_model(ModelConfig(name, transport="litellm", retry=RetryPolicy(0), **settings))
    return list(model.stream(Request([Message("user", "Hi")])))[-1].message.content


@pytest.mark.parametrize(
    "prefix",
    [
        "azure",
        "cerebras",
        "deepseek",
        "groq",
        "hosted_vllm",
        "mistral",
        "openrouter",
        "together_ai",
    ],
)
def test_every_kind_of_provider_goes_through_our_client(server, prefix):
    os.environ[f"{prefix.upper()}_API_KEY"] = "usual-0123456789"
    hello = Response([{**chunk("stop", content="Hello"), "created": 1}])
    server.script(hello, failure(418, "I am a teapot."))
    assert ask(f"{prefix}/m", api_base=server.url) == "Hello"
    assert "usual" not in str(server.headers[0])
    with pytest.raises(ModelError, match="answered with HTTP 418: I am a teapot"):
        ask(f"{prefix}/m", api_base=server.url)


@pytest.mark.parametrize("prefix", ["azure", "azure_ai"])
def test_an_api_base_gets_no_other_kind_of_credential(server, prefix):
    os.environ["AZURE_AD_TOKEN"] = "usual-0123456789"
    server.script("Hello", "Hello")
    ask(f"{prefix}/m", api_base=server.url)
    ask(f"{prefix}/m", api_base=server.url, api_key="named-0123456789")
    keyless, named = map(str, server.headers)
    assert "usual" not in keyless + named
    assert "named-0123456789" in named


def test_provider_options_reach_litellm(server):
    server.script("Hello")
    ask("azure/m", api_base=server.origin, provider_options={"api_version": "2024-10-21"})
    assert server.paths == ["/openai/deployments/m/chat/completions?api-version=2024-10-21"]


@pytest.mark.parametrize("field", ["api_base", "base_url", "fallbacks", "mock_response"])
def test_a_request_field_cannot_steer_litellm(server, field):
    with pytest.raises(SetupError, match=f"`{field}` is a setting of litellm"):
        ask("openai/m", parameters={field: server.url})


def test_a_key_that_only_litellm_knows_of_is_named(server):
    os.environ["CEREBRAS_API_BASE"] = server.url
    with pytest.raises(SetupError, match="needs CEREBRAS_API_KEY"):
        ask("cerebras/m")


def test_an_unknown_provider():
    with pytest.raises(SetupError, match="Cannot tell which provider"):
        ask("nobody/m")


def test_a_parameter_that_the_provider_lacks(server):
    with pytest.raises(ModelError, match=r"does not support parameters: \['seed'\]") as caught:
        ask("anthropic/claude-sonnet-4-5", api_base=server.origin, parameters={"seed": 1})
    assert "litellm" not in str(caught.value)


@pytest.mark.parametrize("version", ["1.82.7", "1.82.8"])
def test_the_releases_that_stole_credentials_cannot_be_installed(version):
    needs = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]
    (litellm,) = (each for each in map(Requirement, needs) if each.name == "litellm")
    assert version not in litellm.specifier


def ask_with(env, name, request=None, **settings):
    config = ModelConfig(name, transport="litellm", retry=RetryPolicy(0), **settings)
    return list(open_model(config, env).stream(request or Request([Message("user", "Hi")])))


@pytest.mark.parametrize("prefix", ["cerebras", "groq", "together_ai"])
def test_litellm_reads_only_this_projects_variables(server, prefix):
    key = f"{prefix.upper()}_API_KEY"
    base = {"together_ai": "TOGETHER_AI_API_BASE"}.get(prefix, f"{prefix.upper()}_API_BASE")
    export(key, "other-0123456789")
    export(base, f"{server.origin}/other")
    server.script(Response([{**chunk("stop", content="Hello"), "created": 1}]))
    ask_with(Environment({key: "own-0123456789", base: server.url}), f"{prefix}/m")
    assert server.paths == ["/v1/chat/completions"]
    assert server.headers[0]["Authorization"] == "Bearer own-0123456789"
    with pytest.raises(SetupError, match="API_KEY, which is not set"):
        ask_with(Environment({base: server.url}), f"{prefix}/m")


def test_another_projects_key_that_an_sdk_finds_is_not_sent(server):
    export("AZURE_OPENAI_AD_TOKEN", "other-0123456789")
    server.script("Hello")
    env = Environment({"AZURE_API_BASE": server.origin, "AZURE_API_VERSION": "2024-10-21"})
    with pytest.raises(SetupError, match="needs AZURE_OPENAI_AD_TOKEN"):
        ask_with(env, "azure/m")
    assert not server.requests


def test_litellm_does_not_keep_the_key_of_one_request(server):
    server.script("Hello")
    ask("openai/m", api_base=server.url, api_key="tenant-0123456789")
    clients = sys.modules["litellm"].in_memory_llm_clients_cache.cache_dict
    assert "tenant-0123456789" not in [getattr(each, "api_key", "") for each in clients.values()]
    assert "tenant-0123456789" not in str(clients)


def test_an_image_that_litellm_would_drop_is_described(server):
    server.script(Response([{**chunk("stop", content="Hello"), "created": 1}]))
    request = Request([Message("user", "Look", images=(Image("image/png", "QUJD" * 9),))])
    events = ask_with({}, "deepseek/m", request, api_base=server.url)
    assert "cannot see image/png" in events[0].text
    assert "cannot see it" in str(server.requests)


def test_claude_is_cached_through_litellm_too(claude):
    claude.script("One", "Two")
    request = Request([Message("system", "word " * 2000), Message("user", "Hi")])
    first, second = (ask_with(os.environ, "claude-sonnet-4-5", request)[-1].usage for _ in range(2))
    assert first.cache_write_tokens == second.cache_read_tokens == first.input_tokens


def test_an_ending_that_litellm_calls_stop_is_no_answer(claude, server):
    claude.script(Claude([says("Bad")], "schema_enforcement_failed"))
    with pytest.raises(ModelError, match="schema_enforcement_failed"):
        ask("claude-sonnet-4-5")
    stream = protocols.gemini(Turn(("Let me",)))
    stream.end[0]["candidates"][0]["finishReason"] = "MALFORMED_FUNCTION_CALL"
    server.script(stream.whole())
    with pytest.raises(ModelError, match=r"(?i)malformed_function_call"):
        ask("gemini/gemini-flash-latest", api_base=server.url)


def test_bedrock_keeps_its_tools_in_a_repair_and_gets_a_token_limit(server):
    message = {"role": "assistant", "content": [{"text": "Hello"}]}
    usage = {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}
    body = {"output": {"message": message}, "stopReason": "end_turn", "usage": usage}
    server.script(json_response(body))
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    options = {
        "aws_access_key_id": "id",
        "aws_secret_access_key": "k",
        "aws_region_name": "us-east-1",
    }
    *_, reply = ask_with(
        os.environ,
        "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        Request(HI, [NOTE], tool_choice="none"),
        api_base=server.origin,
        provider_options=options,
        streaming=False,
    )
    (sent,) = server.requests
    assert reply.message.content == "Hello"
    assert sent["toolConfig"].keys() == {"tools"}
    assert sent["inferenceConfig"]["maxTokens"] > 4096
    assert sent["system"][-1].keys() == {"cachePoint"}
