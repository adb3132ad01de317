"""Getting a model's weights onto this machine, once."""

import re
import shutil
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from arcli.core.cancellation import sleep
from arcli.core.errors import ModelError
from arcli.core.events import Event, Notice, Progress
from arcli.models.local.hub import HubAccess, HubFile, NotOnHub, download, list_files
from arcli.models.local.weights import (
    EMBEDDED,
    EMBEDDED_CONVERTED,
    HubModel,
    embedded_on_disk,
    models_folder,
    part_names,
)

Fetch = Generator[Event, None, Path]

_SOURCES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
# Q8_0 keeps 8.5 of a weight's 16 bits.
_CONVERTED_SHARE = 0.55
_SECONDS_BETWEEN_REPORTS = 0.25
_SECONDS_BETWEEN_LOCK_TRIES = 0.05
_DEFAULT_ACCESS = HubAccess()
_QUANTIZATION = re.compile(r"(?:^|[-._])((?:UD-)?(?:[IT]?Q\d\w*|B?F16|F32|MXFP4\w*))$", re.I)


def fetch(model: HubModel, access: HubAccess = _DEFAULT_ACCESS) -> Fetch:
    with _lock_for(model) as lock:
        yield from _acquire(lock, access)
        return model.on_disk() or (yield from _download_gguf(model, access))


def fetch_embedded(access: HubAccess = _DEFAULT_ACCESS) -> Fetch:
    """The makers' GGUF where the hub has it, and otherwise a conversion of their safetensors."""
    sources = EMBEDDED_CONVERTED.folder / "sources"
    with _lock_for(EMBEDDED) as lock:
        yield from _acquire(lock, access)
        try:
            path = embedded_on_disk() or (yield from _download_gguf(EMBEDDED, access))
        except NotOnHub:
            path = yield from _download_and_convert(sources, access)
        shutil.rmtree(sources, ignore_errors=True)
        return path


def _download_gguf(model: HubModel, access: HubAccess) -> Fetch:
    files = _choose(list_files(model.repository, access), model)
    yield from _download_all(files, model.folder, access)
    return model.folder / files[0].name


def _download_and_convert(sources: Path, access: HubAccess) -> Fetch:
    from arcli.models.local.convert import convert

    repository = EMBEDDED_CONVERTED.repository
    files = [file for file in list_files(repository, access) if file.path in _SOURCES]
    missing = set(_SOURCES) - {file.path for file in files}
    if missing:
        raise NotOnHub(f"{repository} lacks {', '.join(sorted(missing))}.", "Check HF_ENDPOINT.")
    target = EMBEDDED_CONVERTED.folder / "smollm2-q8_0.gguf"
    target_size = int(sum(file.size for file in files) * _CONVERTED_SHARE)
    yield from _download_all(files, sources, access, spare=target_size)
    for done, total in convert(sources, target):
        yield Progress("Converting the model", done, total)
    return target


def _choose(files: Sequence[HubFile], model: HubModel) -> list[HubFile]:
    """The file with the wanted quantization, or all its parts."""
    by_path = {file.path: file for file in files}
    offered: dict[str, list[HubFile]] = {}
    for file in sorted(files, key=lambda file: len(file.path)):
        path = PurePosixPath(file.path)
        # A projector is a vision model's accessory, and is named like the model itself.
        if path.suffix.lower() != ".gguf" or "mmproj" in path.name.lower():
            continue
        parts = [str(path.with_name(name)) for name in part_names(path.name)]
        stem = re.sub(r"-\d{5}-of-\d{5}$", "", path.stem)
        label = stem
        quantization = _QUANTIZATION.search(stem)
        if quantization:
            label = quantization[1]
        if all(part in by_path for part in parts):
            offered.setdefault(label.upper(), [by_path[part] for part in parts])
    chosen = offered.get(model.quantization.upper())
    if chosen:
        return chosen
    raise NotOnHub(
        f"{model.repository} has no {model.quantization} GGUF file.",
        f"It has: {', '.join(sorted(offered))}." if offered else "Name a repository of GGUF files.",
    )


def _download_all(
    files: Sequence[HubFile], folder: Path, access: HubAccess, spare: int = 0
) -> Iterator[Event]:
    folder.mkdir(parents=True, exist_ok=True)
    total = sum(file.size for file in files)
    missing = total - sum(file.bytes_in(folder) for file in files)
    free = shutil.disk_usage(folder).free
    if free < missing + spare:
        raise ModelError(
            f"The model needs {_size(missing + spare)} in {models_folder()}, "
            f"which has {_size(free)} free.",
            "Free some space, or set ARCLI_MODELS_DIR to a folder on another disk.",
        )
    repository = files[0].repository
    amount = _size(total) if missing == total else f"the remaining {_size(missing)}"
    if missing:
        yield Notice(f"Downloading {amount} of {repository} to {models_folder()}, once.", "note")
    task = f"Downloading {repository.partition('/')[2]}"
    finished = 0
    reported = 0.0
    for file in files:
        for held in download(file, folder, access):
            if time.monotonic() - reported >= _SECONDS_BETWEEN_REPORTS and finished + held < total:
                reported = time.monotonic()
                yield Progress(task, finished + held, total, "bytes")
        finished += file.size
    yield Progress(task, total, total, "bytes")


@contextmanager
def _lock_for(model: HubModel) -> Iterator[FileLock]:
    """The lock that lets one process download while the others wait, released on the way out."""
    name = f"{model.repository}/{model.quantization}.lock".lower().replace("/", "--")
    lock = FileLock(models_folder() / ".locks" / name, thread_local=False)
    try:
        yield lock
    except OSError as error:
        raise ModelError(
            f"Cannot store the model in {models_folder()}: {error.strerror or error}.",
            "Check the folder's rights and free space, or set ARCLI_MODELS_DIR to another.",
        ) from error
    finally:
        lock.release()


def _acquire(lock: FileLock, access: HubAccess) -> Iterator[Event]:
    if not _try_to_acquire(lock):
        yield Notice("Waiting for another run that is downloading this model.", "note")
        while not _try_to_acquire(lock):
            sleep(_SECONDS_BETWEEN_LOCK_TRIES, access.on_cancel)


def _try_to_acquire(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True


def _size(count: int) -> str:
    if count >= 1e9:
        return f"{count / 1e9:.1f} GB"
    return f"{count / 1e6:.1f} MB"
