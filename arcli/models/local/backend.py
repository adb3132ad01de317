"""`local`, `local/FILE.gguf` and `local/OWNER/REPO:QUANT` as a `Model`."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from arcli.core.errors import ModelError, missing_extra
from arcli.core.events import Event, Notice, Progress
from arcli.core.model import Model, ModelConfig, Reply, Request
from arcli.models.assembler import Chunks, assemble
from arcli.models.local.coach import Coach
from arcli.models.local.cpus import thread_count
from arcli.models.local.engine import engine_for
from arcli.models.local.schemas import for_chat
from arcli.models.local.weights import HubModel, embedded_on_disk, knows_tools, parse_weights
from arcli.models.wire import request_body

_EXTRA = ("xllamacpp", "gguf", "filelock")
_EMBEDDED_WINDOW = 8_192
_OTHER_WINDOW = 16_384
_TOKENS_WORTH_A_PROGRESS_BAR = 512


def open_local(config: ModelConfig) -> Model:
    """Check the name and the installation. Downloading and loading wait for the first request."""
    weights = None if config.name == "local" else parse_weights(config.name)
    if not all(map(find_spec, _EXTRA)):
        raise missing_extra("local", f"The model `{config.name}`")
    return LocalModel(config, weights, thread_count())


@dataclass(frozen=True)
class LocalModel:
    config: ModelConfig
    # None stands for the embedded model, which alone is coached.
    weights: HubModel | Path | None
    threads: int

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def context_window(self) -> int:
        return self.config.context_window or (_OTHER_WINDOW if self.weights else _EMBEDDED_WINDOW)

    def stream(self, request: Request) -> Iterator[Event | Reply]:
        if any(message.images for message in request.messages):
            raise ModelError("Local models cannot see images.", "Choose another model with -m.")
        path = yield from self._weights_file()
        complete = partial(self._complete, path)
        if self.weights:
            if request.tools and not knows_tools(path):
                yield Notice(
                    f"The chat template of {path.name} has no place for tools, so the model "
                    "cannot load skills or call anything. Choose one that was trained for tools."
                )
            body = request_body(for_chat(request), provider="local")
            chunks = complete({**self.config.parameters, **body})
        else:
            chunks = Coach(request, complete, self.config.parameters).reply()
        yield from assemble(chunks, source="The local model", provider="local", tools=request.tools)

    def _weights_file(self) -> Generator[Event, None, Path]:
        if isinstance(self.weights, Path):
            return self.weights
        if path := self.weights.on_disk() if self.weights else embedded_on_disk():
            return path
        from arcli.models.local.fetch import fetch, fetch_embedded

        return (yield from fetch(self.weights) if self.weights else fetch_embedded())

    def _complete(self, path: Path, body: Mapping[str, Any]) -> Chunks:
        engine = engine_for(path, self.context_window, self.threads)
        with closing(engine.stream(body, self.config.timeout)) as chunks:
            for chunk in chunks:
                if read := chunk.get("prompt_progress"):
                    done, total = read["processed"] - read["cache"], read["total"] - read["cache"]
                    if total >= _TOKENS_WORTH_A_PROGRESS_BAR:
                        yield Progress("Reading the prompt", done, total)
                yield chunk
