"""The route to OpenAI-compatible servers, which needs no litellm."""

from arcli.core.cancellation import OnCancel
from arcli.core.model import Request
from arcli.models.assembler import Chunks
from arcli.models.endpoint import Endpoint
from arcli.models.posting import post
from arcli.models.wire import Json, request_body


class DirectRoute:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._key = endpoint.read_key()
        self.context_window = endpoint.context_window

    def body(self, request: Request) -> Json:
        endpoint = self._endpoint
        parameters = dict(endpoint.config.parameters)
        openai = endpoint.is_openai
        if openai and "max_tokens" in parameters:
            parameters["max_completion_tokens"] = parameters.pop("max_tokens")
        return {
            "stream_options": {"include_usage": True},
            **parameters,
            **request_body(request, provider=endpoint.origin, schema_with_tools=openai),
            "model": endpoint.model,
            "stream": True,
        }

    def send(self, body: Json, on_cancel: OnCancel) -> Chunks:
        return post(self._endpoint, "/chat/completions", self._key, body, on_cancel)
