"""What a local model's name means, and whether its weights are on this machine. All cheap."""

import mmap
import os
import re
from pathlib import Path

from arcli.core.errors import SetupError
from arcli.core.files import expand_home, shown_path
from arcli.core.folders import cache_folder
from arcli.core.frozen import frozen

_METADATA_BYTES = 32 * 2**20
_WORD = r"\w[\w.-]*"
_HUB_NAME = re.compile(rf"({_WORD}/{_WORD}):({_WORD})", re.ASCII)
_PART = re.compile(r"-\d{5}-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)


@frozen
class HubModel:
    """One quantization of a repository on the hub."""

    repository: str
    quantization: str

    @property
    def folder(self) -> Path:
        return models_folder() / self.repository.lower() / self.quantization.lower()

    def on_disk(self) -> Path | None:
        """The file to load, if it and any further parts are here."""
        for path in sorted(self.folder.glob("*.[gG][gG][uU][fF]")):
            parts = [path.with_name(name) for name in part_names(path.name)]
            if all(part.exists() for part in parts):
                return parts[0]
        return None


EMBEDDED = HubModel("HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF", "Q4_K_M")
# Where the hub lacks the makers' GGUF, one is made from the safetensors in this repository.
EMBEDDED_CONVERTED = HubModel("HuggingFaceTB/SmolLM2-1.7B-Instruct", "converted")


def models_folder() -> Path:
    chosen = os.environ.get("ARCLI_MODELS_DIR")
    if chosen:
        return Path(chosen).expanduser().absolute()
    return cache_folder() / "models"


def embedded_on_disk() -> Path | None:
    return EMBEDDED.on_disk() or EMBEDDED_CONVERTED.on_disk()


def download_note() -> str:
    """What choosing `local` costs, in a few words."""
    if embedded_on_disk():
        return "already downloaded"
    return "downloads 1.1 GB once, or 3.4 GB from some mirrors"


def part_names(name: str) -> list[str]:
    """The names of all parts of a split file, given one. A whole file is its only part."""
    match = _PART.search(name)
    count = int(match[1]) if match else 1
    return [_PART.sub(f"-{n:05}-of-{count:05}", name) for n in range(1, max(count, 1) + 1)]


def parse_weights(name: str) -> HubModel | Path:
    """Read `local/FILE.gguf` or `local/OWNER/REPO:QUANT`."""
    wanted = name.removeprefix("local/")
    if wanted.lower().endswith(".gguf"):
        given = expand_home(wanted).absolute()
        parts = [given.with_name(part) for part in part_names(given.name)]
        for part in parts:
            _check_file(part)
        return parts[0]
    match = _HUB_NAME.fullmatch(wanted)
    if match:
        return HubModel(match[1], match[2])
    raise SetupError(
        f"{name} does not name a local model.",
        "Write local, local/FILE.gguf or local/OWNER/REPO:QUANT, where QUANT is such as Q4_K_M.",
    )


def knows_tools(path: Path) -> bool:
    """Whether the file's chat template mentions tools. If not, llama.cpp leaves them out."""
    key = b"tokenizer.chat_template"
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        found = data.find(key, 0, _METADATA_BYTES)
        # The key is followed by the value's type (4 bytes) and length (8 bytes).
        start = found + len(key) + 12
        end = start + int.from_bytes(data[start - 8 : start], "little")
        has_own_for_tools = data.find(key + b".tool_use", 0, _METADATA_BYTES) >= 0
        return has_own_for_tools or (found >= 0 and data.find(b"tool", start, end) >= 0)


def _check_file(path: Path) -> None:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise SetupError(
            f"Cannot read the model {shown_path(path)}: {error.strerror}.",
            "The path follows `local/`, so an absolute one has two slashes: local//models/a.gguf",
        ) from None
    if magic != b"GGUF":
        raise SetupError(
            f"{shown_path(path)} is not a GGUF file.",
            "It may be a web page or a Git LFS pointer. Download the file itself.",
        )
