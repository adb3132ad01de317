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
# These patterns are seldom needed, and compiled only then.
_TOKEN = f"(?<![A-Za-z0-9])(?:{'|'.join(_SHAPES.values())})"
_PRIVATE_KEY = (
    r"PRIVATE KEY-----(?:\s|\\n)++((?:[A-Za-z0-9+/=]{40,}+(?:\s|\\n)*+)++[A-Za-z0-9+/=]*)"
)
_URL_PASSWORD = r"://[^\s/:@]{0,100}:([^\s/@$<{\[%*][^\s/@]{9,200})@([\w.-]*)"
_PLACEHOLDER = (
    r"(?i)example|your|xxxx|placeholder|redacted|change_?me|passw|p@ssw|s[e3]cr[e3]t|dummy|fake"
    r"|sample|test|replace|invalid|abcdef|123456|abc123|qwerty|a1b2c3|deadbeef|0{8}"
)
# Words with a few digits, as in `MyAdmin2024!`.
_MADE_UP_PASSWORD = r"(?:[A-Z][a-z]++|[a-z]{2,}+|[-_.!#]|\d{1,4}+)++"
# A name without a dot is a container or a stand-in, such as `db` or `host`.
_SAMPLE_HOST = r"(?i)[\w-]*|127\.0\.0\.1|(?:.*[.-])?(?:example|your|my)[\w.-]*|.*\.(?:test|local)"
# Every token is a run of 20 or more of these characters, and such runs are quick to find.
_RUNS = re.sub(rb"[^w]", b" ", re.sub(rb"[\w-]", b"w", bytes(range(256))))
_LONG_RUN = b"w" * 20


class Credential(NamedTuple):
    """`start` and `end` enclose the secret part, without the prefix that names its kind."""

    kind: str
    start: int
    end: int


def may_hold_credentials(data: bytes) -> bool:
    """A quick look at UTF-8 text, which rules most files out."""
    if b"@" in data or b"PRIVATE KEY" in data:
        return True
    return any(re.search(_TOKEN, data[start:end].decode()) for start, end in _long_runs(data))


def find_credentials(text: str) -> Iterator[Credential]:
    """What looks like a real key, token or password. Plain dummies are passed over."""
    # One byte for each character, so that places in the bytes are places in the text.
    for start, end in _long_runs(text.encode("ascii", "replace")):
        for match in re.compile(_TOKEN, re.ASCII).finditer(text, start, end):
            group = match.lastindex
            if group and _looks_random(match[group]):
                yield Credential(list(_SHAPES)[group - 1], *match.span(group))
    if "PRIVATE KEY" in text:
        for match in re.finditer(_PRIVATE_KEY, text):
            is_cut_short = text.startswith(("...", "…"), match.end())
            if not is_cut_short:
                yield Credential("a private key", *match.span(1))
    if "@" in text:
        for match in re.finditer(_URL_PASSWORD, text):
            if _is_real_password(match[1], host=match[2]):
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


def _long_runs(data: bytes) -> Iterator[tuple[int, int]]:
    """The start and end of each run that is long enough to be a token."""
    runs = data.translate(_RUNS)
    start = runs.find(_LONG_RUN)
    while start >= 0:
        end = runs.find(b" ", start)
        if end < 0:
            end = len(runs)
        yield start, end
        start = runs.find(_LONG_RUN, end)


def _is_real_password(password: str, host: str) -> bool:
    if not _looks_random(password) or not any(map(str.isdigit, password)):
        return False
    return not (re.fullmatch(_MADE_UP_PASSWORD, password) and re.fullmatch(_SAMPLE_HOST, host))


def _looks_random(secret: str) -> bool:
    words = re.fullmatch(r"[a-z]+(?:[-_](?:[a-z]+|\d{1,5}))+|[A-Z]+(?:[-_][A-Z]+)+", secret)
    return len(set(secret)) >= 8 and not words and not re.search(_PLACEHOLDER, secret)
