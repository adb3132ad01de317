"""Prices and context windows, read from the table that litellm ships without importing it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_MODELS = "model_prices_and_context_window_backup.json"
_PROVIDERS = "provider_endpoints_support_backup.json"


@dataclass(frozen=True)
class Listing:
    entry: Mapping[str, Any]

    @property
    def provider(self) -> str:
        return str(self.entry["litellm_provider"])

    @property
    def context_window(self) -> int | None:
        tokens = self.entry.get("max_input_tokens")
        return tokens if isinstance(tokens, int) else None

    @property
    def needs_responses_api(self) -> bool:
        return self.entry.get("mode") == "responses"

    def supports(self, feature: str) -> bool | None:
        """None where the table does not say, which is common."""
        return self.entry.get(f"supports_{feature}")

    def cost(self, read: int, written: int, cached: int = 0) -> float | None:
        """The list price in US dollars. `cached` tokens are among those `read`."""
        reading = self._price("input_cost_per_token", read)
        writing = self._price("output_cost_per_token", read)
        if reading is None or writing is None:
            return None
        rereading = self._price("cache_read_input_token_cost", read) or reading
        return (read - cached) * reading + cached * rereading + written * writing

    def _price(self, name: str, prompt_tokens: int) -> float | None:
        """Some models charge more for every token once the prompt passes a size."""
        tiers = [
            (int(tier[1] or 0) * 1000, price)
            for key, price in self.entry.items()
            if key.startswith(name)
            and (tier := re.fullmatch(r"(?:_above_(\d+)k_tokens)?", key.removeprefix(name)))
        ]
        reached = [tier for tier in tiers if not tier[0] or prompt_tokens > tier[0]]
        return max(reached)[1] if reached else None


@cache
def look_up(model: str) -> Listing | None:
    entry = _entry(_MODELS, model)
    return Listing(entry) if "litellm_provider" in entry else None


@cache
def is_provider(name: str) -> bool:
    return "endpoints" in _entry(_PROVIDERS, name)


def _entry(file: str, key: str) -> Mapping[str, Any]:
    """Parsing all five megabytes would take twenty times as long as finding one entry."""
    spec = find_spec("litellm")
    if spec is None or spec.origin is None:
        return {}
    opening = f"{json.dumps(key)}: {{".encode()
    try:
        table = Path(spec.origin).with_name(file).read_bytes()
        start = table.index(opening) + len(opening) - 1
        text = table[start : start + 20_000].decode(errors="replace")
        return dict(json.JSONDecoder().raw_decode(text)[0])
    except (OSError, ValueError):
        return {}
