"""Downloading a zip of skills once, so that it also works offline."""

import hashlib
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from arcli.core.errors import SetupError
from arcli.core.files import write_atomically
from arcli.core.folders import cache_folder
from arcli.core.http import http_client, shown_url
from arcli.skills.archive import MAX_UNPACKED_BYTES, checksum, unpack_cached, unpacked_folder

TIMEOUT = 90.0
# A URL with no checksum may change, so it is fetched again after this many seconds.
FRESH_FOR = 3600


class DownloadError(SetupError):
    """The server could not be reached, or did not send the file."""


def fetch_cached(url: str, sha256: str) -> tuple[Path, str]:
    """The unpacked zip, and a warning if it is an old copy because the download failed."""
    if sha256:
        pinned = unpacked_folder(sha256)
        return pinned if pinned.is_dir() else fetch(url, sha256), ""
    pointer = cache_folder() / "skills" / "urls" / hashlib.sha256(url.encode()).hexdigest()
    last = None
    with suppress(OSError, ValueError):
        if (name := pointer.read_text()).isalnum() and unpacked_folder(name).is_dir():
            last = unpacked_folder(name)
    if last and 0 <= time.time() - pointer.stat().st_mtime < FRESH_FOR:
        return last, ""
    try:
        folder = fetch(url)
    except DownloadError as error:
        if not last:
            raise
        pointer.touch()  # Or every request would wait for the same failure.
        return last, f"{error.message} The copy from the last download is used."
    write_atomically(pointer, folder.name)
    return folder, ""


def fetch(url: str, sha256: str = "") -> Path:
    """Download a zip now, check it and unpack it into the cache."""
    with tempfile.TemporaryDirectory(prefix="arcli-") as scratch:
        archive = Path(scratch, "download.zip")
        _download(url, archive)
        if sha256 and (actual := checksum(archive)) != sha256:
            raise SetupError(
                f"{shown_url(url)} has the checksum {actual}, and {sha256} was expected.",
                "Find out why it changed before you update the checksum.",
            )
        return unpack_cached(archive, shown_url(url))


def _download(url: str, target: Path) -> None:
    import httpx2

    try:
        with (
            http_client(timeout=TIMEOUT, follow_redirects=True) as client,
            client.stream("GET", url) as response,
            target.open("wb") as file,
        ):
            if response.is_success:
                for chunk in response.iter_bytes():
                    if file.tell() + len(chunk) > MAX_UNPACKED_BYTES:
                        size = f"{MAX_UNPACKED_BYTES // 2**20} MiB"
                        message = f"{shown_url(url)} was refused: it is larger than {size}."
                        raise SetupError(message, "Nothing in it was used.")
                    file.write(chunk)
                return
            cause = f"the server answered {response.status_code} {response.reason_phrase}"
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        cause = str(error).rstrip(".") or type(error).__name__
    message = f"Cannot download {shown_url(url)}: {cause}."
    raise DownloadError(message, "Check the address and your connection.")
