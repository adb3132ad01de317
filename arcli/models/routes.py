"""Opening a model: its name picks a route, and every route gets the same treatment."""

import os
from collections.abc import Mapping
from typing import Protocol

from arcli.core.cancellation import OnCancel
from arcli.core.errors import SetupError
from arcli.core.model import Model, ModelConfig, Request
from arcli.models.assembler import Chunks, assemble
from arcli.models.direct import DirectRoute
from arcli.models.endpoint import Endpoint, resolve
from arcli.models.media import MediaFallback, ReplyStream
from arcli.models.parameter_fallbacks import ParameterFallbacks
from arcli.models.providers import PROVIDERS
from arcli.models.retrying import with_retries
from arcli.models.wire import Json

__all__ = ["PROVIDERS", "is_local", "key_scope", "key_variable", "open_model", "warm_up"]


class Route(Protocol):
    """A way to reach a provider, whose reply it gives as OpenAI-shaped chunks."""

    @property
    def context_window(self) -> int | None: ...

    def body(self, request: Request) -> Json: ...

    def send(self, body: Json, on_cancel: OnCancel) -> Chunks: ...


class RemoteModel:
    def __init__(self, endpoint: Endpoint, route: Route) -> None:
        self.name = endpoint.config.name
        self.context_window = route.context_window
        self._endpoint = endpoint
        self._route = route
        self._fallbacks = ParameterFallbacks()
        self._media = MediaFallback(self.name, endpoint.media_types)

    def stream(self, request: Request) -> ReplyStream:
        return with_retries(
            lambda: self._media.stream(request, self._attempt),
            self._endpoint.config.retry,
            request.on_cancel,
        )

    def _attempt(self, request: Request) -> ReplyStream:
        chunks = self._fallbacks.send(
            self._route.body(request), lambda body: self._route.send(body, request.on_cancel)
        )
        return assemble(
            chunks,
            source=self.name,
            provider=self._endpoint.origin,
            tools=request.tools,
            listing=self._endpoint.listing,
        )


def open_model(config: ModelConfig, env: Mapping[str, str] = os.environ) -> Model:
    """Check the name and the key. Nothing heavy is imported and nothing is contacted."""
    if is_local(config):
        from arcli.models.local.backend import open_local

        return open_local(config, env)
    endpoint = resolve(config, env)
    if endpoint.route == "ollama":
        from arcli.models.ollama import OllamaRoute

        return RemoteModel(endpoint, OllamaRoute(endpoint))
    if endpoint.route == "responses":
        from arcli.models.responses import ResponsesRoute

        return RemoteModel(endpoint, ResponsesRoute(endpoint))
    if endpoint.route == "litellm":
        from arcli.models.litellm_route import LitellmRoute

        return RemoteModel(endpoint, LitellmRoute(endpoint))
    return RemoteModel(endpoint, DirectRoute(endpoint))


def warm_up(config: ModelConfig, env: Mapping[str, str] = os.environ) -> None:
    """Start importing litellm on a thread, if this model needs it."""
    endpoint = _endpoint_if_any(config, env)
    if endpoint and endpoint.route == "litellm":
        from arcli.models.litellm_route import load_in_background

        load_in_background()


def key_variable(config: ModelConfig, env: Mapping[str, str] = os.environ) -> str | None:
    """The variable that this model's key must be in, where it needs one and arcli knows which."""
    endpoint = _endpoint_if_any(config, env)
    return endpoint.key_variable if endpoint else None


def key_scope(config: ModelConfig, env: Mapping[str, str]) -> str:
    """The provider and the address. Models with the same scope may be sent the same key."""
    endpoint = _endpoint_if_any(config, env)
    if endpoint is None:
        return ""
    return f"{endpoint.prefix} {endpoint.base}"


def is_local(config: ModelConfig) -> bool:
    return config.name.partition("/")[0] == "local" and not config.api_base


def _endpoint_if_any(config: ModelConfig, env: Mapping[str, str]) -> Endpoint | None:
    try:
        return None if is_local(config) else resolve(config, env)
    except SetupError:
        return None  # `open_model` reports it.
