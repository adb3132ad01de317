"""A `ModelConfig`, as an `llm_config` component."""

import re
from typing import Any

from arcli.core.messages import to_json
from arcli.core.model import ModelConfig, RetryPolicy
from arcli.definitions.agentspec.models import DEFAULT_MODEL
from arcli.models.endpoint import resolve
from arcli.models.routes import is_local

Json = dict[str, Any]


def component(kind: str, name: str, own: Json | None = None, /, **fields: Any) -> Json:
    """Leaves out what is None. `own` is what only arcli reads."""
    own = {key: value for key, value in (own or {}).items() if value}
    given = {key: value for key, value in fields.items() if value is not None}
    if own:
        given["metadata"] = {"arcli": own}
    return {"component_type": kind, "name": name, **given}


def write_llm(config: ModelConfig, lost: list[str]) -> Json:
    kind = "LlmConfig"
    fields = {"model_id": config.name or DEFAULT_MODEL}
    if not config.name:
        lost.append(f"model: none is set, and only arcli knows `{DEFAULT_MODEL}`; name one with -m")
    elif is_local(config):
        lost.append(f"model: only arcli knows `{config.name}`; name another with -m")
    else:
        kind, fields = _address(config)
    if config.api_key_env:
        lost.append(f"api_key_env: only arcli reads the key from {config.api_key_env}")
    if config.transport:
        lost.append("transport: the route to the provider is chosen anew")
    if config.ca_file and "url" not in fields:
        lost.append("ca_file: Agent Spec has it only for a model with a URL")
    elif config.ca_file:
        fields["ca_file"] = config.ca_file
    is_usual = config.retry == RetryPolicy() and not config.timeout
    own = {
        "api_key_env": config.api_key_env,
        "context_window": config.context_window,
        "price": to_json(config.price),
    }
    written = component(
        kind,
        "model",
        own,
        **fields,
        api_key=config.api_key,
        default_generation_parameters=dict(config.parameters) or None,
        retry_policy=None if is_usual else write_retry(config.retry, config.timeout),
    )
    if not config.streaming:
        written.setdefault("metadata", {"arcli": {}})["arcli"]["stream"] = False
    return written


def write_retry(policy: RetryPolicy, timeout: float | None) -> Json:
    return {
        "max_attempts": policy.retries,
        "initial_retry_delay": policy.first_delay,
        "max_retry_delay": policy.max_delay,
        "backoff_factor": policy.factor,
        "jitter": "equal" if policy.jitter else None,
        "recoverable_statuses": {str(status): [] for status in sorted(policy.statuses)},
        "service_error_retry_on_any_5xx": policy.any_5xx,
        **({"request_timeout": timeout} if timeout else {}),
    }


def _address(config: ModelConfig) -> tuple[str, dict[str, str]]:
    endpoint = resolve(config)
    fields = {"model_id": endpoint.model}
    if endpoint.config.api == "responses":
        fields["api_type"] = "responses"
    base = endpoint.base or ""
    if endpoint.prefix == "ollama":
        return "OllamaConfig", {**fields, "url": base.removesuffix("/v1")}
    if not config.api_base and endpoint.prefix == "openai":
        return "OpenAiConfig", fields
    if not config.api_base:
        return "LlmConfig", {**fields, "api_provider": endpoint.prefix}
    if endpoint.route in ("litellm", "anthropic", "gemini") and endpoint.prefix != "openai":
        return "LlmConfig", {**fields, "api_provider": endpoint.prefix, "url": base}
    # Readers add `/v1` to an address that has no version, unless it is a whole endpoint.
    path, mark, query = base.partition("?")
    if not re.search(r"[^/]/v\d", path):
        path += "/chat/completions"
    return "OpenAiCompatibleConfig", {**fields, "url": path + mark + query}
