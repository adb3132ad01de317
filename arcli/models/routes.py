"""Opening a model: its name and settings pick a route."""

import os
from collections.abc import Mapping

from arcli.core.errors import SetupError
from arcli.core.model import Model, ModelConfig
from arcli.models.endpoint import Endpoint, resolve
from arcli.models.providers import PROVIDERS
from arcli.models.remote import RemoteModel, Route

__all__ = ["PROVIDERS", "is_local", "key_scope", "key_variable", "open_model", "warm_up"]


def open_model(config: ModelConfig, env: Mapping[str, str] = os.environ) -> Model:
    """Check the name and the key. Nothing heavy is imported and nothing is contacted.

    The model has the attribute `has_price`, which says whether its cost can be counted.
    """
    if is_local(config):
        from arcli.models.local.backend import open_local

        return open_local(config, env)
    endpoint = resolve(config, env)
    return RemoteModel(endpoint, _open_route(endpoint))


def _open_route(endpoint: Endpoint) -> Route:
    if endpoint.route == "anthropic":
        from arcli.models.anthropic.route import AnthropicRoute

        return AnthropicRoute(endpoint)
    if endpoint.route == "gemini":
        from arcli.models.gemini.route import GeminiRoute

        return GeminiRoute(endpoint)
    if endpoint.route == "ollama":
        from arcli.models.ollama import OllamaRoute

        return OllamaRoute(endpoint)
    if endpoint.route == "responses":
        from arcli.models.responses import ResponsesRoute

        return ResponsesRoute(endpoint)
    if endpoint.route == "litellm":
        from arcli.models.litellm_route import LitellmRoute

        return LitellmRoute(endpoint)
    from arcli.models.direct import DirectRoute

    return DirectRoute(endpoint)


def warm_up(config: ModelConfig, env: Mapping[str, str] = os.environ) -> None:
    """Start importing litellm on a thread, if this model needs it."""
    endpoint = _endpoint_if_any(config, env)
    if endpoint and endpoint.route == "litellm":
        from arcli.models.litellm_route import load_in_background

        load_in_background()


def key_variable(config: ModelConfig, env: Mapping[str, str] = os.environ) -> str | None:
    """The variable that this model's key must be in, where it needs one and arcli knows which."""
    endpoint = _endpoint_if_any(config, env)
    if endpoint is None:
        return None
    return endpoint.key_variable


def key_scope(config: ModelConfig, env: Mapping[str, str]) -> str:
    """The provider and the address. Models with the same scope may be sent the same key."""
    endpoint = _endpoint_if_any(config, env)
    if endpoint is None:
        return ""
    return f"{endpoint.prefix} {endpoint.base}"


def is_local(config: ModelConfig) -> bool:
    return config.name.partition("/")[0] == "local" and not config.api_base


def _endpoint_if_any(config: ModelConfig, env: Mapping[str, str]) -> Endpoint | None:
    if is_local(config):
        return None
    try:
        return resolve(config, env)
    except SetupError:
        return None  # `open_model` reports it.
