"""Listing and downloading a Hugging Face repository's files.

The hub's own client discards a partial download when its process ends, so this speaks HTTP.
"""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import field
from pathlib import Path
from urllib.parse import quote

import httpx2

from arcli.core.cancellation import OnCancel, never_cancelled
from arcli.core.errors import ModelError
from arcli.core.frozen import frozen
from arcli.core.http import http_client

_SILENCE_SECONDS = 60
_CHUNK_BYTES = 2**20
_FRUITLESS_TRIES = 3


class NotOnHub(ModelError):
    """The hub answered, and does not have this or will not give it out."""


@frozen
class HubAccess:
    """The variables that give the hub's address, token and proxy, and how to stop a download."""

    env: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)
    on_cancel: OnCancel = never_cancelled


@frozen
class HubFile:
    repository: str
    path: str
    size: int
    # SHA-256 for a large file, and git's blob id for a small one.
    digest: str

    @property
    def name(self) -> str:
        return Path(self.path).name

    def bytes_in(self, folder: Path) -> int:
        """How much of this file has been downloaded."""
        paths = (folder / self.name, self.partial_in(folder))
        return next((path.stat().st_size for path in paths if path.exists()), 0)

    def partial_in(self, folder: Path) -> Path:
        # Named for its content, so that the start of an older version is never continued.
        return folder / f"{self.name}.{quote(self.digest[:16], safe='')}.part"


def list_files(repository: str, access: HubAccess) -> list[HubFile]:
    files = []
    url: str | None = f"/api/models/{repository}/tree/main?recursive=true"
    with _hub(repository, access) as client:
        while url:
            response = client.get(url).raise_for_status()
            try:
                files += [
                    HubFile(
                        repository, each["path"], each["size"], (each.get("lfs") or each)["oid"]
                    )
                    for each in response.json()
                    if each["type"] == "file"
                ]
            except (ValueError, KeyError, TypeError):
                raise ModelError(
                    f"{response.url.host} did not answer with a list of files.",
                    "Check the network, any proxy, and HF_ENDPOINT.",
                ) from None
            url = response.links.get("next", {}).get("url")
    return files


def download(file: HubFile, folder: Path, access: HubAccess) -> Iterator[int]:
    """Yield the bytes held so far. The file takes its name only once it is whole and verified."""
    if (folder / file.name).exists():
        return
    partial = file.partial_in(folder)
    for stale in set(folder.glob("*.part")) - {partial}:
        stale.unlink()
    partial.touch()
    fruitless = 0
    with _hub(file.repository, access) as client:
        while (held := partial.stat().st_size) < file.size:
            try:
                yield from _continue(client, file, partial)
            except httpx2.TransportError:
                fruitless = 0 if partial.stat().st_size > held else fruitless + 1
                if fruitless == _FRUITLESS_TRIES:
                    raise
            else:
                break
    if _digest(partial, like=file.digest) != file.digest:
        partial.unlink()
        raise ModelError(
            f"The download of {file.name} does not match its checksum, and was deleted.",
            "Run the command again.",
        )
    partial.replace(folder / file.name)


def _continue(client: httpx2.Client, file: HubFile, partial: Path) -> Iterator[int]:
    held = partial.stat().st_size
    url = f"/{file.repository}/resolve/main/{quote(file.path)}"
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
    with client.stream("GET", url, headers=headers) as response:
        response.raise_for_status()
        # A server that ignores the range sends everything again.
        with partial.open("ab" if response.status_code == 206 else "wb") as out:
            for chunk in response.iter_bytes(_CHUNK_BYTES):
                out.write(chunk)
                if out.tell() > file.size:
                    break
                yield out.tell()
            out.flush()
            os.fsync(out.fileno())


def _digest(path: Path, like: str) -> str:
    header = b"blob %d\0" % path.stat().st_size
    digest = hashlib.sha256() if len(like) == 64 else hashlib.sha1(header, usedforsecurity=False)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest()


@contextmanager
def _hub(repository: str, access: HubAccess) -> Iterator[httpx2.Client]:
    if access.env.get("HF_HUB_OFFLINE", "").lower() in {"1", "on", "true", "yes"}:
        raise ModelError(
            f"{repository} has not been downloaded, and HF_HUB_OFFLINE is set.",
            "Unset it for one run.",
        )
    endpoint = access.env.get("HF_ENDPOINT") or "https://huggingface.co"
    token = access.env.get("HF_TOKEN", "").strip()
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    if not (token.isascii() and token.isprintable()):
        raise ModelError("HF_TOKEN holds characters that no token has.", "Set it again.")
    again = "Run the command again: the download continues where it stopped."

    def make_cancellable(request: httpx2.Request) -> None:
        request.extensions["on_cancel"] = access.on_cancel

    try:
        with http_client(
            timeout=_SILENCE_SECONDS,
            env=access.env,
            base_url=endpoint,
            headers=headers,
            follow_redirects=True,
            event_hooks={"request": [make_cancellable]},
        ) as client:
            yield client
    except httpx2.HTTPStatusError as error:
        status = error.response.status_code
        message = f"{endpoint} answered {status} for {repository}."
        if status in {401, 403, 404}:
            remedy = "Check the name. For a gated or private model, set HF_TOKEN."
            raise NotOnHub(message, remedy) from error
        raise ModelError(message, again) from error
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        message = f"Cannot download {repository} from {endpoint}: {error or type(error).__name__}"
        raise ModelError(message, f"Check the network. {again}") from error
