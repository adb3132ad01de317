"""The route to OpenAI-compatible servers, which needs no litellm."""

from arcli.core.model import Request
from arcli.models.chunks import Chunks
from arcli.models.endpoint import Endpoint
from arcli.models.posting import bearer, post
from arcli.models.watch import RequestWatch
from arcli.models.wire import Json, request_body, stream_fields, with_reasoning_content


class DirectRoute:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._headers = bearer(endpoint.read_key())
        self.context_window = endpoint.context_window

    def body(self, request: Request) -> Json:
        endpoint = self._endpoint
        parameters = dict(endpoint.config.parameters)
        openai = endpoint.is_openai
        if openai and "max_tokens" in parameters:
            parameters["max_completion_tokens"] = parameters.pop("max_tokens")
        body = {
            **stream_fields(endpoint.config.streaming),
            **parameters,
            **request_body(request, provider=endpoint.origin, schema_with_tools=openai),
            "model": endpoint.model,
        }
        if endpoint.is_deepseek:
            return with_reasoning_content(body)
        return body

    def send(self, body: Json, watch: RequestWatch) -> Chunks:
        return post(self._endpoint, "/chat/completions", self._headers, body, watch)
