"""The route to every other provider, and the only module that imports litellm."""

import gc
import json
import logging
import os
import re
import threading
import warnings
from contextlib import ExitStack, suppress
from contextvars import Context, copy_context
from functools import cache
from typing import Any

from arcli.core.blocking import call_cancellably
from arcli.core.errors import ArcliError, ContextWindowExceeded, SetupError
from arcli.core.model import Request
from arcli.core.secrets import declare_secret_value, redact
from arcli.models import ollama
from arcli.models.chunks import DONE, Chunks, finish_chunk
from arcli.models.endpoint import Endpoint, missing_key
from arcli.models.failures import cut_short, rejection
from arcli.models.litellm_environment import project_variables, redirect_environment
from arcli.models.model_names import unknown_provider
from arcli.models.watch import RequestWatch
from arcli.models.wire import (
    CACHE_MARK,
    Json,
    encode,
    request_body,
    stream_fields,
    with_reasoning_content,
)

# Left alone, litellm loads a .env file and downloads these tables.
_SWITCHES = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
}
# litellm would take these as its own settings, and could then send the user's key elsewhere.
_NOT_REQUEST_FIELDS = re.compile(r"base_url|api_key|.*_endpoint|client|model_list|deployment_id")
# These sign in as the user whatever key they are given.
_SIGN_IN_ALONE = ("oci", "sagemaker", "vertex_ai")
_CACHES_CLAUDE = ("anthropic", "bedrock", "openrouter", "vertex_ai")
_SIGNATURE_IN_ID = "__thought__"

_loading = threading.Lock()


def load() -> Any:
    with _loading:
        # Each time, as litellm reads some of them only when it first needs the table.
        os.environ.update(_SWITCHES)
        litellm = _import_quietly()
        redirect_environment()
        return litellm


def load_in_background() -> None:
    def attempt() -> None:
        with suppress(Exception):  # The first request meets the same error, and reports it.
            load()

    threading.Thread(target=attempt, name="arcli-warm-up", daemon=True).start()


@cache
def _import_quietly() -> Any:
    for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
        logging.getLogger(name).addFilter(lambda record: "LITELLM_LOG" in os.environ)
    warnings.filterwarnings("ignore", module="litellm")
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")
    # The import makes a million objects that live for ever. Collections would scan them again
    # and again, the last time at exit.
    collecting = gc.isenabled()
    gc.disable()
    try:
        import litellm
    finally:
        gc.freeze()
        if collecting:
            gc.enable()
    from arcli.models.litellm_requests import LITELLM_CLIENT

    litellm.suppress_debug_info = True
    # Its own estimates of usage need tokenizers, which are slow to load and may be downloaded.
    litellm.disable_token_counter = True
    litellm.disable_hf_tokenizer_download = True
    litellm.disable_streaming_logging = True
    # It would take a table of zeros for a model that is stuck.
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = 100_000  # type: ignore[attr-defined]
    litellm.client_session = litellm.client_session or LITELLM_CLIENT
    return litellm


class LitellmRoute:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._key = endpoint.read_key()
        self._takes_handler = endpoint.prefix != "azure" or endpoint.config.api == "responses"
        config = endpoint.config
        self.context_window = endpoint.context_window
        if endpoint.prefix == "ollama":
            self.context_window = ollama.context_window(endpoint)
        for name, value in config.provider_options.items():
            if isinstance(value, str) and re.search("credentials|secret|key$|token$", name):
                declare_secret_value(value)
        if config.api_base and endpoint.prefix in _SIGN_IN_ALONE and not config.provider_options:
            raise SetupError(
                f"An `api_base` is not given this machine's credentials for {endpoint.prefix}.",
                "Remove it, or give the address in the provider's own environment variable.",
            )

    def body(self, request: Request) -> Json:
        endpoint = self._endpoint
        body = {
            **stream_fields(endpoint.config.streaming),
            **endpoint.config.parameters,
            **request_body(request, provider=endpoint.origin, schema_with_tools=endpoint.is_openai),
        }
        if endpoint.prefix == "ollama":
            body["num_ctx"] = self.context_window
        if endpoint.prefix == "bedrock":
            # Converse has no choice `none`, and stops Claude at 4,096 tokens unless told otherwise.
            if body.get("tool_choice") == "none":
                del body["tool_choice"]
            if endpoint.is_claude and "max_completion_tokens" not in body:
                body.setdefault("max_tokens", endpoint.longest_reply)
        if (
            endpoint.is_claude
            and endpoint.prefix in _CACHES_CLAUDE
            and endpoint.supports("prompt_caching")
        ):
            _mark_for_caching(body["messages"])
        if endpoint.is_deepseek:
            return with_reasoning_content(body)
        return body

    def send(self, body: Json, watch: RequestWatch) -> Chunks:
        litellm = call_cancellably(load, watch.on_cancel)
        from arcli.models.litellm_requests import LitellmRequests, current_requests

        requests = LitellmRequests(self._endpoint, body, watch)
        context = copy_context()
        context.run(current_requests.set, requests)
        context.run(project_variables.set, {**self._endpoint.env, **_SWITCHES})
        settings = context.run(self._settings, litellm)
        finished = False
        cleanup = ExitStack()
        try:
            cleanup.enter_context(watch.on_cancel(requests.cancellation.request))
            # Signing in to a cloud blocks in its SDK, where no socket can be shut down.
            stream = call_cancellably(
                lambda: context.run(self._start, litellm, body, settings), watch.on_cancel
            )
            if body["stream"]:
                yield from _streamed(stream, context)
            else:
                yield _plain(stream.model_dump(exclude_none=True), "message")
                yield DONE
            if requests.failure:
                raise requests.failure
            if requests.bad_ending:
                yield finish_chunk(requests.bad_ending)
            finished = True
        except ArcliError:
            raise
        except Exception as error:
            raise requests.failure or self._translate(litellm, error) from None
        finally:
            cleanup.close()
            requests.close(finished=finished)
            if self._endpoint.config.api_key:
                _forget_clients(litellm, self._key)

    def _start(self, litellm: Any, body: Json, settings: Json) -> Any:
        """Providers take litellm's client or the OpenAI SDK's, and nothing says which beforehand.

        Given no client, litellm builds the SDK's on `client_session`, which is ours too.
        """
        from litellm.llms.custom_httpx.http_handler import HTTPHandler

        from arcli.models.litellm_requests import LITELLM_CLIENT

        # litellm changes what it is given, so it gets a copy.
        arguments = {**json.loads(encode(body)), **settings}
        if self._takes_handler:
            arguments["client"] = HTTPHandler(client=LITELLM_CLIENT)
        try:
            return litellm.completion(**arguments)
        except Exception as error:
            if "client" not in arguments or "'HTTPHandler' object has no" not in str(error):
                raise
        self._takes_handler = False
        return self._start(litellm, body, settings)

    def _settings(self, litellm: Any) -> Json:
        from litellm.types.utils import all_litellm_params

        from arcli.models.litellm_requests import NO_KEY

        endpoint = self._endpoint
        config = endpoint.config
        own = set(all_litellm_params) - {"api_version", "metadata"}
        for name in config.parameters:
            if name in own or _NOT_REQUEST_FIELDS.fullmatch(name):
                raise SetupError(
                    f"`{name}` is a setting of litellm, not a field of a request.",
                    "Remove it from the model's `extra`.",
                )
        if not (self._key or endpoint.base or config.provider_options):
            _require_key(litellm, endpoint)
        prefix = endpoint.prefix
        if prefix == "ollama":
            prefix = "ollama_chat"
        if config.api == "responses":
            prefix += "/responses"
        key = self._key
        if endpoint.base and not key:
            key = NO_KEY
        settings = {
            "model": f"{prefix}/{endpoint.model}",
            "api_base": endpoint.base,
            "api_key": key,
            "timeout": endpoint.timeout,
            "max_retries": 0,
            **config.provider_options,
        }
        if endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN" and not config.api_key_env:
            settings["api_key"] = None  # litellm reads it, and sends it as a bearer token.
        return settings

    def _translate(self, litellm: Any, error: Exception) -> ArcliError:
        """Word a failure that was not the connection's or an HTTP status."""
        name = self._endpoint.config.name
        cause = getattr(error, "original_exception", None) or error
        said = str(getattr(cause, "message", cause)).partition("\nTraceback")[0]
        said = re.sub(r"^(?:(?:litellm\.)?\w+(?:Error|Exception)(?:: | - ))+", "", said)
        if "LLM Provider NOT provided" in said:
            return unknown_provider(name)
        if isinstance(cause, litellm.ContextWindowExceededError):
            return ContextWindowExceeded(f"{name}: {redact(said)}")
        if re.search("ended before|stream before any terminal", said):
            return cut_short(name)
        if isinstance(cause, ImportError) or "No module named" in said:
            return SetupError(f"{name} needs a package that is not installed: {redact(said)}")
        said = re.split(r"\. Handle with `litellm| To drop these", said)[0]
        status = getattr(cause, "status_code", 0)
        # litellm reports its own faults as connection errors, with the status 500.
        if isinstance(cause, litellm.APIConnectionError) or not isinstance(status, int):
            status = 0
        return rejection(name, status, said, remedies=self._endpoint.remedies, answered=False)


def _streamed(stream: Any, context: Context) -> Chunks:
    while (chunk := context.run(next, stream, None)) is not None:
        plain = _plain(chunk.model_dump(exclude_none=True), "delta")
        # Where a stream ends early, litellm makes up a finish reason.
        if not (stream.received_finish_reason or stream.intermittent_finish_reason):
            for choice in plain.get("choices", ()):
                choice.pop("finish_reason", None)
        yield plain


def _mark_for_caching(messages: list[Json]) -> None:
    """Claude caches nothing unless the end of the prompt and of the request are marked."""
    for message in (messages[0], messages[-1]):
        if message["content"]:
            message["cache_control"] = CACHE_MARK


def _forget_clients(litellm: Any, key: str | None) -> None:
    """litellm caches the SDK clients that it builds, and a key may be one request's alone."""
    cache = litellm.in_memory_llm_clients_cache
    for name, client in cache.cache_dict.copy().items():
        if getattr(client, "api_key", None) == key:
            cache.cache_dict.pop(name, None)


def _require_key(litellm: Any, endpoint: Endpoint) -> None:
    """Name a missing key. Clouds that also sign in by other means are left to say so themselves."""
    with suppress(litellm.BadRequestError):
        report = litellm.validate_environment(f"{endpoint.prefix}/{endpoint.model}")
        keys = [name for name in report["missing_keys"] if name.endswith("_API_KEY")]
        if keys and not report["keys_in_environment"] and endpoint.prefix != "azure":
            raise missing_key(endpoint.config.name, keys[0])


def _plain(chunk: Json, part: str) -> Json:
    """Undo litellm's two additions that would do harm in a saved conversation."""
    for choice in chunk.get("choices", ()):
        delta = choice.get(part) or {}
        # It repeats other fields here, and only Gemini's signatures are needed back.
        fields = delta.pop("provider_specific_fields", None) or {}
        signatures = fields.get("thought_signatures")
        if signatures:
            delta["provider_specific_fields"] = {"thought_signatures": signatures}
        # It appends a call's signature to its id too, which other providers then refuse.
        for call in delta.get("tool_calls", ()):
            if call.get("provider_specific_fields") and call.get("id"):
                call["id"] = call["id"].partition(_SIGNATURE_IN_ID)[0]
    return chunk
