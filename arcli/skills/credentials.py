"""Recognising a pasted credential by its shape, so that it is reported and never shown."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_SHAPES = {
    "an API key": r"sk-(?:ant-|proj-|or-|svcacct-)?([\w-]{20,})",
    "a Stripe key": r"[sr]k_live_(\w{20,})",
    "a GitHub token": r"(?:gh[pousr]|github_pat)_(\w{30,})",
    "a GitLab token": r"glpat-([\w-]{20,})",
    "an AWS access key": r"A[KS]IA([A-Z0-9]{16})\b",
    "a Google API key": r"AIza([\w-]{35})",
    "a Slack token": r"xox[abprs]-(\d[\w-]{15,})",
    "a Hugging Face token": r"hf_([A-Za-z0-9]{30,})",
    "an npm token": r"npm_([A-Za-z0-9]{36})",
}
_TOKEN = re.compile(f"(?<![A-Za-z0-9])(?:{'|'.join(_SHAPES.values())})", re.ASCII)
_PRIVATE_KEY = (
    r"PRIVATE KEY-----(?:\s|\\n)++((?:[A-Za-z0-9+/=]{40,}+(?:\s|\\n)*+)++[A-Za-z0-9+/=]*)"
)
_URL_PASSWORD = r"://[^\s/:@]{0,100}:([^\s/@$<{\[%*][^\s/@]{9,200})@"
_PLACEHOLDER = r"(?i)example|your|xxxx|placeholder|redacted|changeme|passw"
# Every token is a run of 20 or more of these characters, and such runs are quick to find.
_RUNS = bytes(ord("w" if chr(code).isalnum() or chr(code) in "_-" else " ") for code in range(256))
_LONG_RUN = b"w" * 20


class Credential(NamedTuple):
    """`start` and `end` enclose the secret part, without the prefix that names its kind."""

    kind: str
    start: int
    end: int


def find_credentials(text: str) -> Iterator[Credential]:
    runs, end = text.encode("ascii", "replace").translate(_RUNS) + b" ", 0
    while (start := runs.find(_LONG_RUN, end)) >= 0:
        end = runs.find(b" ", start)
        for match in _TOKEN.finditer(text, start, end):
            if (group := match.lastindex) and _looks_random(match[group]):
                yield Credential(list(_SHAPES)[group - 1], *match.span(group))
    if "PRIVATE KEY" in text:
        for match in re.finditer(_PRIVATE_KEY, text):
            yield Credential("a private key", *match.span(1))
    if "@" in text:
        for match in re.finditer(_URL_PASSWORD, text):
            if _looks_random(match[1]) and any(map(str.isdigit, match[1])):
                yield Credential("a password", *match.span(1))


def mask_credentials(text: str) -> str:
    """Star out every credential, leaving lines and columns where they were."""
    found = list(find_credentials(text))
    if not found:
        return text
    characters = list(text)
    for _, start, end in found:
        characters[start:end] = re.sub(r"\S", "*", text[start:end])
    return "".join(characters)


def _looks_random(secret: str) -> bool:
    words = re.fullmatch(r"[a-z]+(?:[-_][a-z]+)+|[A-Z]+(?:[-_][A-Z]+)+", secret)
    return len(set(secret)) >= 8 and not words and not re.search(_PLACEHOLDER, secret)
