"""A provider's address, from the model's settings or the project's variables."""

import re
from collections.abc import Mapping
from urllib.parse import parse_qsl, urlsplit

from arcli.core.errors import SetupError
from arcli.core.model import ModelConfig
from arcli.core.secrets import declare_secret_value, is_secret

OPENAI_BASE_VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
NATIVE_BASES = {
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com/v1beta",
}


def openai_base(config: ModelConfig, env: Mapping[str, str]) -> str | None:
    """The address that replaces OpenAI's own, if there is one."""
    setting, address = _first_set(config, env, *OPENAI_BASE_VARIABLES)
    if not address:
        return None
    return checked_address(address, setting)


def anthropic_base(config: ModelConfig, env: Mapping[str, str]) -> str:
    setting, address = _first_set(config, env, "ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL")
    if not address:
        return NATIVE_BASES["anthropic"]
    parts = urlsplit(checked_address(address, setting))
    return parts._replace(path=re.sub(r"/v1(?:/messages)?$", "", parts.path)).geturl()


def gemini_base(config: ModelConfig, env: Mapping[str, str]) -> str:
    setting, address = _first_set(config, env, "GEMINI_API_BASE", "GOOGLE_GEMINI_BASE_URL")
    if not address:
        return NATIVE_BASES["gemini"]
    parts = urlsplit(checked_address(address, setting))
    # Google's variable leaves the version out.
    if setting == "GOOGLE_GEMINI_BASE_URL" and not re.search(r"/v1\w*$", parts.path):
        parts = parts._replace(path=f"{parts.path}/v1beta")
    return parts.geturl()


def ollama_base(config: ModelConfig, env: Mapping[str, str]) -> str:
    """Read an address as Ollama's own client does: the scheme, host and port are all optional."""
    setting, address = _first_set(config, env, "OLLAMA_API_BASE", "OLLAMA_HOST")
    if "://" not in address:
        host, slash, path = address.partition("/")
        if not re.search(r":\d+$", host):
            host += ":11434"
        if host.startswith(":"):
            host = f"127.0.0.1{host}"
        address = f"http://{host}{slash}{path}"
    # The variable also tells the server where to listen, so it may name every interface.
    address = re.sub(r"//(?:0\.0\.0\.0|\[::\])", "//127.0.0.1", address)
    return re.sub(r"/(?:v1|api|api/chat)$", "", checked_address(address, setting))


def _first_set(config: ModelConfig, env: Mapping[str, str], *variables: str) -> tuple[str, str]:
    """The name of the first setting that holds an address, and that address."""
    if config.api_base:
        return "api_base", config.api_base.strip()
    for name in variables:
        if env.get(name, "").strip():
            return name, env[name].strip()
    return "", ""


def checked_address(address: str, setting: str) -> str:
    """An address in its usual form. Any secret in it is redacted from now on."""
    address = address.strip()
    if "://" not in address:
        address = f"http://{address}"
    try:
        parts = urlsplit(address)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[\x00-\x20\x7f]", address):
        raise SetupError(
            f"{setting} is not an HTTP address.", "Write it like http://localhost:8000/v1."
        )
    if parts.password:
        declare_secret_value(parts.password)
    for name, value in parse_qsl(parts.query):
        if is_secret(name.replace("-", "_")):
            declare_secret_value(value)
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions")).geturl()
