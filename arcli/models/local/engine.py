"""llama.cpp's server inside this process, where nothing else can reach it."""

import atexit
import json
import os
import secrets
import tempfile
import threading
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from arcli.core.cancellation import OnCancel, never_cancelled
from arcli.core.errors import Cancelled, ContextWindowExceeded, ModelError
from arcli.core.files import shown_path
from arcli.models.failures import timed_out
from arcli.models.wire import encode, stream_fields

LlamaChunk = dict[str, Any]
# Hands a chunk to the reader, and says whether the reader has gone.
Deliver = Callable[[LlamaChunk], bool]

_LONGEST_SOCKET_FOLDER = 70
_PROMPT_CACHE_MIB = 1024

_engines_lock = threading.Lock()
_exiting = threading.Event()
_workers: set[threading.Thread] = set()


def engine_for(path: Path, context_window: int, threads: int) -> "Engine":
    """The engine that all threads share for these weights. The two last used stay loaded."""
    with _engines_lock:
        return _remembered(path, context_window, threads)


@lru_cache(maxsize=2)
def _remembered(path: Path, context_window: int, threads: int) -> "Engine":
    return Engine(path, context_window, threads)


class Engine:
    """One model, serving one request at a time. It loads with the first."""

    def __init__(self, path: Path, context_window: int, threads: int) -> None:
        self._path = path
        self._context_window = context_window
        self._threads = threads
        self._server: Any = None
        self._busy = threading.Lock()

    def stream(
        self,
        body: Mapping[str, Any],
        timeout: float | None = None,
        on_cancel: OnCancel = never_cancelled,
    ) -> Generator[LlamaChunk, None, None]:
        """Complete the body's `prompt` or `messages`. Closing the generator stops the work."""
        # Progress reports are also the only chances to cancel while the prompt is being read.
        streamed = stream_fields(is_streamed=True)
        request = json.loads(encode({**body, **streamed, "return_progress": True}))

        def work(deliver: Deliver) -> None:
            with self._busy:
                self._server = server = self._server or self._load()
                if deliver({}):  # The reader left while this waited for its turn.
                    return
                try:
                    if "prompt" in request:
                        server.handle_completions(request, deliver)
                    else:
                        server.handle_chat_completions(request, deliver)
                except (RuntimeError, TypeError, ValueError) as error:
                    deliver({"error": {"message": str(error)}})

        with closing(_from_thread(work, timeout, on_cancel)) as chunks:
            for chunk in chunks:
                if "error" in chunk:
                    raise _refusal(chunk["error"])
                if chunk:
                    yield chunk

    def _load(self) -> Any:
        llama = _import_llama()
        settings = llama.CommonParams()
        settings.model.path = str(self._path)
        settings.n_ctx = self._context_window
        settings.n_parallel = 1
        settings.cache_ram_mib = _PROMPT_CACHE_MIB
        # A batch cannot be interrupted, so it is kept to about a second's work.
        settings.n_batch = settings.n_ubatch = min(512, max(32, 16 * self._threads))
        for cpu in (settings.cpuparams, settings.cpuparams_batch):
            cpu.n_threads = self._threads
            cpu.poll = 0
        settings.verbosity = -1
        settings.warmup = settings.ui = settings.endpoint_slots = False
        settings.offline = True
        settings.n_threads_http = 1
        # The server insists on listening. It gets a socket file in a private folder that is gone
        # once it has started, and a key that nobody knows.
        settings.api_keys = [secrets.token_hex(32)]
        roomy = os.name == "nt" or len(tempfile.gettempdir()) <= _LONGEST_SOCKET_FOLDER
        with tempfile.TemporaryDirectory(prefix="arcli-", dir=None if roomy else "/tmp") as folder:
            settings.hostnames = [str(Path(folder, "llama.sock"))]
            try:
                return llama.Server(settings)
            except RuntimeError as error:
                raise ModelError(
                    f"llama.cpp cannot load {shown_path(self._path)}.",
                    "The file may be damaged (download it again), too large for the free memory "
                    "(lower `context_window`), or of a kind that needs a newer xllamacpp.",
                ) from error


def _import_llama() -> Any:
    # OpenMP reads this once, as it loads. By default its threads spin while they wait for each
    # other, which is ruinous as soon as another program wants a core.
    unset = "OMP_WAIT_POLICY" not in os.environ
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        import xllamacpp  # type: ignore[import-untyped]
    finally:
        if unset:
            os.environ.pop("OMP_WAIT_POLICY", None)
    return xllamacpp


def _refusal(error: Mapping[str, Any]) -> ModelError:
    if error.get("type") == "exceed_context_size_error":
        return ContextWindowExceeded(
            f"The request has {error['n_prompt_tokens']:,} tokens, "
            f"and the local model's context window holds {error['n_ctx']:,}.",
            "Send less text, or use a model with a larger window.",
        )
    return ModelError(f"The local model failed: {error.get('message')}")


def _from_thread(
    work: Callable[[Deliver], None], timeout: float | None, on_cancel: OnCancel
) -> Generator[LlamaChunk, None, None]:
    """Run `work` on its own thread, since llama.cpp would swallow a Ctrl-C in a callback."""
    results: SimpleQueue[LlamaChunk | Exception | None] = SimpleQueue()
    abandoned = threading.Event()

    def deliver(chunk: LlamaChunk) -> bool:
        results.put(chunk)
        return abandoned.is_set() or _exiting.is_set()

    def cancel() -> None:
        abandoned.set()
        results.put(Cancelled())

    def run() -> None:
        try:
            work(deliver)
        except Exception as error:
            results.put(error)
        finally:
            results.put(None)
            _workers.discard(worker)

    worker = threading.Thread(target=run, name="arcli-local", daemon=True)
    atexit.unregister(_shut_down)
    atexit.register(_shut_down)
    try:
        _workers.add(worker)
        worker.start()
        with on_cancel(cancel):
            while (result := results.get(timeout=timeout)) is not None:
                if isinstance(result, Exception):
                    raise result
                yield result
    except Empty:
        raise timed_out("the local model", timeout or 0) from None
    finally:
        abandoned.set()


def _shut_down() -> None:
    """Leave llama.cpp idle and unloaded, or it crashes while the interpreter is taken apart."""
    _exiting.set()
    for worker in list(_workers):
        if worker.is_alive():
            worker.join()
    _remembered.cache_clear()
