"""Recognising a pasted credential by its shape, so that it is reported and never shown."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Each starts with a literal, which lets the regular expression engine skip ahead to it.
_SHAPES = tuple(
    (kind, re.compile(pattern))
    for kind, pattern in (
        ("an API key", r"sk-(?:ant-|proj-|or-|svcacct-)?([\w-]{20,})"),
        ("a Stripe key", r"sk_live_(\w{20,})"),
        ("a GitHub token", r"gh[pousr]_(\w{30,})"),
        ("a GitHub token", r"github_pat_(\w{40,})"),
        ("a GitLab token", r"glpat-([\w-]{20,})"),
        ("an AWS access key", r"A[KS]IA([A-Z0-9]{16})\b"),
        ("a Google API key", r"AIza([\w-]{35})"),
        ("a Slack token", r"xox[abprs]-(\d[\w-]{15,})"),
        ("a Hugging Face token", r"hf_([A-Za-z0-9]{30,})"),
        ("an npm token", r"npm_([A-Za-z0-9]{36})"),
    )
)
_PRIVATE_KEY = re.compile(
    r"PRIVATE KEY-----(?:\s|\\n)+((?:[A-Za-z0-9+/=]{40,}(?:\s|\\n)*)+[A-Za-z0-9+/=]*)"
)
_URL_PASSWORD = re.compile(r"://[^\s/:@]{0,100}:([^\s/@$<{\[%*][^\s/@]{9,200})@")
_PLACEHOLDER = re.compile(r"example|your|xxxx|placeholder|redacted|changeme|passw", re.IGNORECASE)


class Credential(NamedTuple):
    """`start` and `end` enclose the secret part, without the prefix that names its kind."""

    kind: str
    start: int
    end: int


def find_credentials(text: str) -> Iterator[Credential]:
    for kind, shape in _SHAPES:
        for match in shape.finditer(text):
            inside_word = text[max(match.start() - 1, 0) : match.start()].isalnum()
            if not inside_word and _looks_random(match[1]):
                yield Credential(kind, *match.span(1))
    for match in _PRIVATE_KEY.finditer(text):
        yield Credential("a private key", *match.span(1))
    for match in _URL_PASSWORD.finditer(text):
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
    return len(set(secret)) >= 8 and not words and not _PLACEHOLDER.search(secret)
