import os

import pytest

from arcli.core.errors import SetupError
from arcli.core.model import ModelConfig
from arcli.core.secrets import child_environment, redact
from arcli.models.catalog import look_up
from arcli.models.endpoint import resolve
from arcli.models.routes import PROVIDERS, key_variable, open_model

BASE = "http://127.0.0.1:1/v1"


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("gpt-4o", {}, "direct gpt-4o OPENAI_API_KEY"),
        ("o3", {}, "direct o3 OPENAI_API_KEY"),
        ("ft:gpt-4o-mini:acme::x", {}, "direct ft:gpt-4o-mini:acme::x OPENAI_API_KEY"),
        ("openai/gpt-4o", {"transport": "litellm"}, "litellm gpt-4o OPENAI_API_KEY"),
        ("o3-pro", {}, "responses o3-pro OPENAI_API_KEY"),
        ("openai/responses/gpt-4o", {}, "responses gpt-4o OPENAI_API_KEY"),
        ("gpt-5.6", {}, "responses gpt-5.6 OPENAI_API_KEY"),
        ("gpt-5.6", {"api_base": BASE}, "direct gpt-5.6 None"),
        ("gpt-5.4", {}, "direct gpt-5.4 OPENAI_API_KEY"),
        (
            "gpt-5.4",
            {"parameters": {"reasoning_effort": "low"}},
            "responses gpt-5.4 OPENAI_API_KEY",
        ),
        ("claude-opus-5", {}, "anthropic claude-opus-5 ANTHROPIC_API_KEY"),
        ("claude-x", {"parameters": {"user": "me"}}, "litellm claude-x ANTHROPIC_API_KEY"),
        ("gemini-x", {"parameters": {"seed": 1}}, "gemini gemini-x GEMINI_API_KEY"),
        ("gemini-x", {"parameters": {"safety_settings": []}}, "litellm gemini-x GEMINI_API_KEY"),
        ("anthropic/x", {"api_base": BASE}, "anthropic x None"),
        ("anthropic/x", {"transport": "direct"}, "direct x ANTHROPIC_API_KEY"),
        ("groq/openai/gpt-oss-20b", {}, "litellm openai/gpt-oss-20b GROQ_API_KEY"),
        ("bedrock/amazon.nova-pro-v1:0", {}, "litellm amazon.nova-pro-v1:0 None"),
        ("us.amazon.nova-pro-v1:0", {}, "litellm us.amazon.nova-pro-v1:0 None"),
        ("gemma:7b", {}, "ollama gemma:7b None"),
        ("mistral:7b", {}, "ollama mistral:7b None"),
        ("gpt-oss:20b", {}, "ollama gpt-oss:20b None"),
        ("ollama_chat/qwen3", {}, "ollama qwen3 None"),
        ("hf.co/owner/repo:Q4_K_M", {}, "ollama hf.co/owner/repo:Q4_K_M None"),
        ("meta-llama/Llama-3", {"api_base": BASE}, "direct meta-llama/Llama-3 None"),
        ("hosted_vllm/a/b", {"api_base": BASE, "api_key_env": "MINE"}, "direct a/b MINE"),
    ],
)
def test_a_name_gives_a_route_a_model_and_a_key(name, settings, expected):
    config = ModelConfig(name, **settings)
    endpoint = resolve(config)
    assert f"{endpoint.route} {endpoint.model} {key_variable(config)}" == expected


@pytest.mark.parametrize(
    ("host", "base"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8080", "http://127.0.0.1:8080"),
        ("box.test", "http://box.test:11434"),
        ("[::1]", "http://[::1]:11434"),
        ("https://box.test/ollama/v1/", "https://box.test/ollama"),
    ],
)
def test_ollama_host(host, base):
    os.environ["OLLAMA_HOST"] = host
    assert resolve(ModelConfig("gemma:7b")).base == base


@pytest.mark.parametrize("written", [f"{BASE}/", f"{BASE}/chat/completions", "127.0.0.1:1/v1"])
def test_addresses_as_people_write_them(written):
    assert resolve(ModelConfig("m", api_base=written)).base == BASE


def test_a_base_from_the_environment_takes_any_name_and_needs_no_key():
    os.environ["OPENAI_BASE_URL"] = BASE
    for name in ("my-model", "Qwen/Qwen3-8B"):
        endpoint = resolve(ModelConfig(name))
        assert (endpoint.base, endpoint.model, endpoint.read_key()) == (BASE, name, None)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (ModelConfig("antropic/claude"), "Did you mean `anthropic/claude`"),
        (ModelConfig("openai:gpt-4o"), "Did you mean `openai/gpt-4o`"),
        (ModelConfig("llama3"), "`ollama/llama3`"),
        (ModelConfig("openai/"), "incomplete"),
        (ModelConfig("m", api_base="ftp://x"), "api_base is not an HTTP address"),
        (ModelConfig("m", api_base="http://x:port"), "api_base is not an HTTP address"),
        (ModelConfig("bedrock/m", transport="direct"), "needs the address"),
        (ModelConfig("bedrock/m", transport="native"), "is for Anthropic and Gemini"),
        (ModelConfig("claude-x", transport="native", parameters={"seed": 1}), "cannot send `seed`"),
        (ModelConfig("vertex_ai/m", api_base=BASE), "not given this machine's credentials"),
        (ModelConfig("m", api_base=BASE, api_key_env="UNSET"), "needs UNSET"),
    ],
)
def test_mistakes_are_reported_before_any_request(config, words):
    with pytest.raises(SetupError, match=words):
        open_model(config)


@pytest.mark.parametrize("provider", PROVIDERS, ids=lambda provider: provider.name)
def test_each_suggestion_is_a_known_model_whose_missing_key_is_named(provider):
    config = ModelConfig(provider.model)
    assert resolve(config).context_window > 30_000
    with pytest.raises(SetupError, match=f"needs {provider.key_variable}"):
        open_model(config)


@pytest.mark.parametrize(
    ("key", "words"), [("first-half\nsecond", "line break"), ("first-half…", "U.2026")]
)
def test_a_key_that_cannot_be_sent(key, words):
    os.environ["OPENAI_API_KEY"] = key
    with pytest.raises(SetupError, match=f"OPENAI_API_KEY has .*{words} at position 11") as caught:
        open_model(ModelConfig("gpt-4o"))
    assert "first-half" not in str(caught.value)


def test_a_key_written_in_place_of_its_variable_is_not_shown():
    with pytest.raises(SetupError, match="not the key itself") as caught:
        open_model(ModelConfig("gpt-4o", api_key_env="sk-proj-abcdef"))
    assert "abcdef" not in str(caught.value)


def test_keys_are_declared_secret():
    os.environ["ODDLY_NAMED"] = "from-the-environment"
    open_model(ModelConfig("gpt-4o", api_key_env="ODDLY_NAMED"))
    assert "ODDLY_NAMED" not in child_environment()
    assert redact("from-the-environment") == "[redacted]"


def test_the_context_window_is_the_configured_or_the_listed_one():
    assert open_model(ModelConfig("gpt-4o", api_key="k")).context_window == 128_000
    assert open_model(ModelConfig("gpt-4o", api_key="k", context_window=9)).context_window == 9
    assert open_model(ModelConfig("m", api_base=BASE)).context_window is None
    assert look_up("search_context_cost_per_query") is None


def test_a_key_in_the_query_of_an_address_is_redacted():
    resolve(ModelConfig("m", api_base=f"{BASE}?api-version=2024-10-21&api-key=Query-key-1"))
    assert redact("2024-10-21 Query-key-1") == "2024-10-21 [redacted]"


@pytest.mark.parametrize(
    ("name", "env", "base"),
    [
        ("claude-x", {}, "https://api.anthropic.com"),
        ("claude-x", {"ANTHROPIC_BASE_URL": f"{BASE}/messages"}, "http://127.0.0.1:1"),
        ("claude-x", {"ANTHROPIC_BASE_URL": BASE, "ANTHROPIC_API_BASE": "a.test"}, "http://a.test"),
        ("gemini-x", {}, "https://generativelanguage.googleapis.com/v1beta"),
        ("gemini-x", {"GOOGLE_GEMINI_BASE_URL": "http://a.test/"}, "http://a.test/v1beta"),
        ("gemini-x", {"GOOGLE_GEMINI_BASE_URL": "a.test", "GEMINI_API_BASE": BASE}, BASE),
    ],
)
def test_the_native_routes_addresses(name, env, base):
    assert resolve(ModelConfig(name), env).base == base
