import os
import sys
from importlib.machinery import ModuleSpec
from unittest.mock import MagicMock

import pytest

from arcli import load_agent
from arcli.core.errors import AgentFailed
from arcli.core.model import RetryPolicy
from arcli.definitions.agentspec.models import UnusableModel
from tests.support.agent_spec import codes, load, part, run, spec
from tests.support.model_server import Response, failure

pytestmark = pytest.mark.usefixtures("workspace")

CHAIN = "DbmsVectorChainLlmConfig"
OCI_ENDPOINT = "https://inference.generativeai.eu-frankfurt-1.oci.oraclecloud.com"


def agent_on(kind, **fields):
    return spec(llm_config=part(kind, **{"model_id": "m", **fields}))


def model(kind, **fields):
    return load(agent_on(kind, **fields)).agent.model


def chain(provider, url):
    return {"provider": provider, "url": url, "credential_name": "APP.CRED"}


@pytest.mark.parametrize(
    ("kind", "fields", "name", "base"),
    [
        ("OpenAiConfig", {}, "openai/m", None),
        ("LlmConfig", {"provider": "anthropic"}, "anthropic/m", None),
        ("LlmConfig", {"provider": "meta", "api_provider": "aws_bedrock"}, "bedrock/m", None),
        ("LlmConfig", {"provider": "meta", "url": "a.test"}, "openai/m", "http://a.test/v1"),
        ("LlmConfig", {"api_provider": "groq", "url": "a.test/v1"}, "openai/m", "http://a.test/v1"),
        (
            "LlmConfig",
            {"api_provider": "anthropic", "url": "a.test"},
            "anthropic/m",
            "http://a.test",
        ),
        ("VllmConfig", {"url": "vllm:8000/"}, "openai/m", "http://vllm:8000/v1"),
        (
            "VllmConfig",
            {"url": "a.test", "model_id": "openai/x"},
            "openai/openai/x",
            "http://a.test/v1",
        ),
        (
            "OpenAiCompatibleConfig",
            {"url": "https://a.test/chat/completions"},
            "openai/m",
            "https://a.test",
        ),
        ("OllamaConfig", {"url": "localhost:11434"}, "ollama/m", "http://localhost:11434"),
        ("GeminiConfig", {"auth": part("GeminiAIStudioAuthConfig")}, "gemini/m", None),
        (
            CHAIN,
            chain("huggingface", "https://a.test/v1/chat/completions"),
            "openai/m",
            "https://a.test/v1",
        ),
        (CHAIN, chain("ollama", "http://a.test/api/generate"), "ollama/m", "http://a.test"),
        (
            CHAIN,
            chain("googleai", "https://a.test/v1beta/models/"),
            "gemini/m",
            "https://a.test/v1beta",
        ),
    ],
)
def test_each_kind_names_its_route(kind, fields, name, base):
    config = model(kind, **fields)
    assert (config.name, config.api_base) == (name, base)


def test_parameters_and_the_retry_policy_reach_the_server(server):
    parameters = {"temperature": 0.2, "max_tokens": 9, "top_p": None, "seed": 4}
    retry = {"max_attempts": 1, "initial_retry_delay": 0}
    document = agent_on(
        "VllmConfig",
        url=server.origin,
        default_generation_parameters=parameters,
        retry_policy=retry,
    )
    server.script(failure(409), "Hi", failure(409), failure(409, "Still busy."))
    assert run(load(document)) == "Hi"
    assert {name: server.requests[0].get(name) for name in parameters} == parameters
    with pytest.raises(AgentFailed, match="Still busy"):
        run(load(document))


def test_a_retry_policy_has_the_specifications_defaults():
    config = model("OpenAiConfig", retry_policy={"request_timeout": 5})
    assert config.retry == RetryPolicy(2, 1, 8, 2, True, frozenset({409, 429}), True)
    assert config.timeout == 5


def test_the_api_type_and_certificates_are_kept(workspace):
    config = model("VllmConfig", url="a.test", api_type="responses", ca_file="ca.pem")
    assert (config.api, config.ca_file) == ("responses", str(workspace / "ca.pem"))


def test_a_files_url_gets_only_the_key_that_the_file_names(server):
    os.environ["APP_CRED"] = "named-0123456789"
    server.fallback = lambda request: "Hi"
    run(load(agent_on("OpenAiConfig", url=server.url)))
    run(load(agent_on("VllmConfig", url=server.url, api_key="${APP_CRED}")))
    run(load(agent_on(CHAIN, **chain("openai", f"{server.url}/chat/completions"))))
    assert [each["Authorization"] for each in server.headers] == [
        None,
        *["Bearer named-0123456789"] * 2,
    ]
    assert set(server.paths) == {"/v1/chat/completions"}


def test_a_missing_credential_stops_a_run_unless_the_model_is_replaced(server):
    document = agent_on(CHAIN, **chain("openai", f"{server.url}/chat/completions"))
    assert codes(document) == ["note needs-key"]
    with pytest.raises(AgentFailed, match="APP_CRED"):
        run(load(document))
    server.script("Hi")
    assert run(load(document), model="openai/other") == "Hi"


@pytest.mark.parametrize(
    "url", ["url", "vllm_url", "MY_ENDPOINT", "http://host:PORT", "<your url>"]
)
def test_a_placeholder_url_is_never_contacted(url):
    document = agent_on("VllmConfig", url=url)
    assert codes(document) == ["note needs-model"]
    with pytest.raises(AgentFailed, match="placeholder"):
        run(load(document))


@pytest.mark.parametrize(
    "fields",
    [
        {"host": "local"},
        {"credential_name": None},
        {"api_key": "k"},
        {"credential_name": None, "host": "local", "provider": "cohere"},
    ],
)
def test_a_database_model_has_exactly_one_way_to_sign_in(fields):
    document = agent_on(CHAIN, **{**chain("openai", "a.test"), **fields})
    assert "error conflicting-keys" in codes(document)


def test_vertex_gets_its_project_and_credentials():
    auth = part("GeminiVertexAIAuthConfig", project_id="p", credentials={"type": "account"})
    config = model("GeminiConfig", auth=auth)
    assert (config.name, config.provider_options) == (
        "vertex_ai/m",
        {
            "vertex_project": "p",
            "vertex_location": "global",
            "vertex_credentials": '{"type": "account"}',
        },
    )
    assert isinstance(model("GeminiConfig", auth=auth, url="a.test"), UnusableModel)
    assert codes(agent_on("GeminiConfig", auth={**auth, "location": "a.test/"})) == [
        "error wrong-type"
    ]


def oci_agent(sign_in, endpoint=OCI_ENDPOINT, **fields):
    client = part(f"OciClientConfigWith{sign_in}", service_endpoint=endpoint, **fields)
    return agent_on(
        "OciGenAiConfig", model_id="meta.llama", compartment_id="c1", client_config=client
    )


def test_oci_signs_with_the_profile_that_the_file_names(server, workspace):
    trustme = pytest.importorskip("trustme")
    key = workspace.write(
        "key.pem", trustme.CA(key_type=trustme.KeyType.RSA).private_key_pem.bytes()
    )
    document = oci_agent("ApiKey", server.origin, auth_profile="WORK", auth_file_location="config")
    assert codes(document) == ["note needs-model"]
    workspace.write(
        "config", f"[DEFAULT]\ntenancy=t\n[WORK]\nuser=u\nfingerprint=f\nkey_file={key}"
    )
    said = {"role": "ASSISTANT", "content": [{"type": "TEXT", "text": "Hi"}]}
    server.script(Response([{"index": 0, "message": said}, {"index": 0, "finishReason": "stop"}]))
    assert run(load(document)) == "Hi"
    assert 'keyId="t/u/f"' in server.headers[0]["Authorization"]
    assert server.requests[0]["compartmentId"] == "c1"
    document["llm_config"]["serving_mode"] = "DEDICATED"
    server.script(Response([{"index": 0, "message": said}, {"index": 0, "finishReason": "stop"}]))
    run(load(document))
    assert server.requests[1]["servingMode"]["servingType"] == "DEDICATED"


def test_an_oci_principal_signs_late_and_only_for_oracle(monkeypatch):
    sdk = MagicMock(__spec__=ModuleSpec("oci", None))
    monkeypatch.setitem(sys.modules, "oci", sdk)
    assert codes(oci_agent("InstancePrincipal", "https://oraclecloud.com.test")) == [
        "note needs-model"
    ]
    signer = load(oci_agent("InstancePrincipal")).agent.model.provider_options["oci_signer"]
    make = sdk.auth.signers.InstancePrincipalsSecurityTokenSigner
    make.assert_not_called()
    signer.do_request_sign("request", enforce_content_headers=True)
    make.return_value.do_request_sign.assert_called_once_with(
        "request", enforce_content_headers=True
    )


def test_a_database_model_keeps_its_time_limit_and_needs_no_database():
    fields = chain("openai", "https://a.test/v1/chat/completions")
    fields |= {"transfer_timeout": 7, "connection_config": part("OracleDatabaseConnectionConfig")}
    assert model(CHAIN, **fields).timeout == 7
    assert codes(agent_on(CHAIN, **fields)) == ["note needs-key", "note not-applied"]


def test_the_price_and_stream_survive_an_export(workspace):
    model = "{name: gemini/m, api_base: 'http://a', stream: false, price: {input: 1, output: 0}}"
    workspace.write("a.yaml", f"prompt: Hi\nmodel: {model}")
    workspace.write("b.json", workspace.run("agents", "export", "a.yaml").stdout)
    exported = load_agent(workspace / "b.json").model
    assert exported == load_agent(workspace / "a.yaml").model
    assert (exported.streaming, exported.price.input) == (False, 1)
