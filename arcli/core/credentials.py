"""Telling from a variable's name and value whether it is a credential."""

import re
from functools import cache

_MAY_BE_SECRET = (
    r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL)S?(?:_|\d*$)"
    r"|SECRET|PASSWORD|PASSWD|PASSPHRASE|(?:API|ACCESS|PRIVATE)KEY"
    r"|(?:^|_)(?:PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN)(?:_|$)|_PWD$|DATABASE_URL"
)
# Unlike a bare `KEY`, as in `JIRA_PROJECT_KEY`, these words mean a credential.
_NAMES_A_CREDENTIAL = (
    r"SECRET(?!AR)|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|AUTHORIZATION"
    r"|(?:API|ACCESS|PRIVATE|SIGNING|ENCRYPTION|LICENSE|MASTER)_?KEY"
    r"|TOKEN(?:_|\d*$)|(?:^|_)(?:PASS|PAT|PWD)$"
)
# These say something about a credential, or mean a model's or a listing's token.
_NAMES_A_SETTING = (
    r"_(?:FILE|PATH|DIR|URL|URI|ENDPOINT|HOST|NAME|ID|ARN|HEADER|PREFIX|TYPE|ENV|PROVIDER|BACKEND"
    r"|TTL|LENGTH|LIMIT|COUNT|BUDGET|EXPIRY|TIMEOUT|SECONDS|POLICY|STORE|HELPER)$"
    r"|(?:^|_)(?:EOS|BOS|PAD|STOP|SEP|UNK|MASK|PAGE|NEXT|PER|MAX|MIN)_TOKEN"
)
# Stand-ins for a key ("none", "postgres", "not-needed") would match ordinary words.
_STAND_IN = re.compile(r".{0,7}|[a-z-]{8,10}", re.DOTALL)
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_KEY_PREFIX = r"(?:sk|pk|rk|gh[pousr]|hf|xox[a-z]|glpat)[-_]\S{8,}"


@cache
def may_be_secret(name: str) -> bool:
    """Cautious: enough to withhold a variable from a command, but not to rewrite text."""
    return bool(re.search(_MAY_BE_SECRET, name, re.IGNORECASE))


@cache
def is_credential(name: str, value: str) -> bool:
    """Sure enough to replace the value wherever it appears: by its name, or else by its look."""
    if re.search(_NAMES_A_SETTING, name, re.IGNORECASE):
        return False
    return bool(re.search(_NAMES_A_CREDENTIAL, name, re.IGNORECASE)) or _looks_random(value)


def is_stand_in(value: str) -> bool:
    return bool(_STAND_IN.fullmatch(value))


def _looks_random(value: str) -> bool:
    if re.fullmatch(f"{_UUID}|{_KEY_PREFIX}", value):
        return True
    # Words and numbers seldom run this long without a separator, and seldom mix.
    for run in re.findall(r"[A-Za-z0-9]{12,}", value):
        if len(run) >= 24 or len(re.findall(r"\d+|[A-Za-z]+", run)) > 2:
            return True
    return False
