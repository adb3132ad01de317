"""Where a model's name and settings lead: the route, the address and the key."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import parse_qsl, urlsplit

from arcli.core.errors import SetupError
from arcli.core.http import shown_url
from arcli.core.model import ModelConfig
from arcli.core.secrets import declare_secret, declare_secret_value, is_secret
from arcli.core.text import nearest
from arcli.models.catalog import Listing, is_provider, look_up
from arcli.models.media import IMAGE_TYPES, MEDIA_TYPES
from arcli.models.providers import BY_PREFIX

RouteName = Literal["direct", "responses", "ollama", "litellm"]

DEFAULT_TIMEOUT = 600.0

# Behind an `api_base` these still speak their own protocol, which takes litellm.
_OWN_PROTOCOL = frozenset(
    {"anthropic", "azure", "azure_ai", "bedrock", "cohere", "cohere_chat", "gemini", "oci"}
    | {"sagemaker", "vertex_ai", "watsonx"}
)
_OTHER_PREFIXES = frozenset({"hosted_vllm", "litellm_proxy", "lm_studio", "ollama", "ollama_chat"})
_COMMON_PREFIXES = (*BY_PREFIX, "ollama", "local")
_OPENAI_NAME = re.compile(r"(?:ft:)?(?:gpt-(?!oss)|chatgpt-|o\d(?:-|:|$))")
_BASE_VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_BASE")


@dataclass(frozen=True)
class Endpoint:
    config: ModelConfig
    route: RouteName
    # The provider as litellm calls it, and the model as the provider calls it.
    prefix: str
    model: str
    # None leaves the address to litellm.
    base: str | None
    key_variable: str | None
    # The project's variables.
    env: Mapping[str, str] = field(repr=False, compare=False)

    @property
    def timeout(self) -> float:
        return self.config.timeout or DEFAULT_TIMEOUT

    @property
    def is_openai(self) -> bool:
        """OpenAI itself, not a server that imitates it."""
        return self.prefix == "openai" and (not self.base or _is_official("openai", self.base))

    @property
    def listing(self) -> Listing | None:
        if self.prefix == "ollama":
            return None
        listed = look_up(self.model)
        if listed and listed.provider == self.prefix:
            return listed
        return look_up(f"{self.prefix}/{self.model}") or listed

    @property
    def context_window(self) -> int | None:
        listing = self.listing
        return self.config.context_window or (listing.context_window if listing else None)

    @property
    def media_types(self) -> frozenset[str]:
        """What is worth sending. Where the model table is silent, the server decides."""
        listing = self.listing
        if self.prefix == "ollama":
            return IMAGE_TYPES
        if listing and listing.supports("vision") is False:
            return frozenset()
        if listing and listing.supports("pdf_input") is False:
            return IMAGE_TYPES
        return MEDIA_TYPES

    @property
    def origin(self) -> str:
        """Marks reasoning and opaque fields, which no other provider or server may be sent."""
        host = f"@{urlsplit(shown_url(self.base)).netloc}" if self.base else ""
        return self.prefix + ("/responses" if self.route == "responses" else "") + host

    @property
    def remedies(self) -> dict[int, str]:
        """What to do about a status, where that depends on how the model was set up."""
        if self.key_variable:
            key = f"Check the key in {self.key_variable}, and that it may use this model."
        elif self.config.api_key or not self.base:
            key = f"Check the credentials for {self.prefix}."
        elif self.config.api_base or self.prefix != "openai":
            key = "No key was sent. Name its variable with the model's `api_key_env`."
        else:
            key = "No key was sent. Set OPENAI_API_KEY."
        missing = "Check the model's name."
        if self.prefix == "ollama":
            missing = f"Download the model with: ollama pull {self.model}"
        elif self.base and not _is_official(self.prefix, self.base):
            missing = f"Check the model's name, and the address {shown_url(self.base)}"
            missing += "." if "/v1" in self.base else " (most end in /v1)."
        return {400: "Check the model's name and settings.", 401: key, 403: key, 404: missing}

    def read_key(self) -> str | None:
        """The key to send, if there is one. One from a variable is redacted from now on."""
        name, key = self.key_variable, self.config.api_key
        if name:
            declare_secret(name)
            key = self.env.get(name, "")
            if not key.strip():
                raise _missing_key(self.config.name, name)
        if not (key := (key or "").strip()):
            return None
        if name:
            declare_secret_value(key)
        if odd := re.search(r"[^ -~]", key):
            what = "a line break" if odd[0] in "\r\n" else f"the character U+{ord(odd[0]):04X}"
            raise SetupError(
                f"The key in {name or 'api_key'} has {what} at position {odd.start() + 1}, "
                "which cannot be sent.",
                "Copy the key again, as plain text on one line.",
            )
        return key


def resolve(config: ModelConfig, env: Mapping[str, str] = os.environ) -> Endpoint:
    prefix, model = _split(config, env)
    if not model:
        raise SetupError(
            f"The model name `{config.name}` is incomplete.", "Write it as PROVIDER/MODEL."
        )
    if model.startswith("responses/"):  # This is how litellm's names ask for that API.
        config, model = replace(config, api="responses"), model.removeprefix("responses/")
    route = _route(config, prefix, model, env)
    base = _base(config, prefix, route, env)
    return Endpoint(
        config, route, prefix, model, base, _key_variable(config, prefix, base, env), env
    )


def _split(config: ModelConfig, env: Mapping[str, str]) -> tuple[str, str]:
    """The provider and the model that a name stands for."""
    name = config.name.strip()
    prefix, slash, model = name.partition("/")
    if slash and (prefix in BY_PREFIX or prefix in _OWN_PROTOCOL | _OTHER_PREFIXES):
        return prefix.replace("ollama_chat", "ollama"), model
    if slash and is_provider(prefix) and (not config.api_base or config.transport == "litellm"):
        return prefix, model
    if config.api_base or not name or (not slash and _OPENAI_NAME.match(name)):
        return "openai", name
    if not slash and (provider := _provider_of(name)):
        return provider, name
    misspelt = slash and nearest(prefix, _COMMON_PREFIXES)
    # Other tools write `openai:MODEL`. `mistral:7b`, though, is a model of Ollama's.
    if (maker := name.partition(":")[0]) in BY_PREFIX and maker not in (name, "mistral"):
        remedy = f"Did you mean `{name.replace(':', '/', 1)}`? For Ollama, write `ollama/{name}`."
        raise SetupError(f"Cannot tell which provider serves the model `{name}`.", remedy)
    if ":" in name and not misspelt:
        return "ollama", name
    if any(map(env.get, _BASE_VARIABLES)):
        return "openai", name
    # litellm knows a few more providers, but takes seconds to say that it does not know one.
    if slash and (not misspelt or prefix.startswith(_COMMON_PREFIXES)):
        return prefix, model
    raise unknown_provider(name)


def _provider_of(model: str) -> str | None:
    if model.startswith(("claude-", "gemini-")) and ":" not in model:
        return "anthropic" if model.startswith("claude-") else "gemini"
    listing = look_up(model)
    # The table divides some providers by family, as in `vertex_ai-language-models`.
    return listing.provider.partition("-")[0].removesuffix("_converse") if listing else None


def unknown_provider(name: str) -> SetupError:
    prefix, slash, model = name.partition("/")
    meant = nearest(prefix, _COMMON_PREFIXES)
    if meant and (slash or meant == "local"):
        remedy = f"Did you mean `{meant}{slash}{model}`?"
    elif meant in BY_PREFIX:
        remedy = f"Name a model too, as in `{BY_PREFIX[meant].model}`."
    else:
        remedy = f"Name its provider, as in `openai/{name}` or `ollama/{name}`, or set `api_base`."
    return SetupError(f"Cannot tell which provider serves the model `{name}`.", remedy)


def _route(config: ModelConfig, prefix: str, model: str, env: Mapping[str, str]) -> RouteName:
    if config.transport == "litellm":
        return "litellm"
    if prefix == "ollama" and config.api != "responses":
        return "ollama"
    compatible = prefix in ("openai", "ollama") or (config.api_base and prefix not in _OWN_PROTOCOL)
    if not compatible and config.transport != "direct":
        return "litellm"
    if config.api == "responses" or (prefix == "openai" and _needs_responses(config, model, env)):
        return "responses"
    return "direct"


def _needs_responses(config: ModelConfig, model: str, env: Mapping[str, str]) -> bool:
    if not config.api_base and (listing := look_up(model)) and listing.needs_responses_api:
        return True
    version = re.match(r"gpt-(\d+)(?:\.(\d+))?", model)
    if not version or not _is_official("openai", _base(config, "openai", "direct", env) or ""):
        return False
    # From 5.4 on, OpenAI's chat completions refuse tools while the model reasons, and from 5.6 on
    # models reason unless they are told not to.
    effort = config.parameters.get("reasoning_effort")
    return effort != "none" and (int(version[1]), int(version[2] or 0)) >= (5, 4 if effort else 6)


def _base(config: ModelConfig, prefix: str, route: RouteName, env: Mapping[str, str]) -> str | None:
    if prefix == "ollama":
        return _ollama_base(config, env) + ("/v1" if route == "responses" else "")
    if config.api_base:
        return _checked(config.api_base, "api_base")
    for name in _BASE_VARIABLES if prefix == "openai" else ():
        if value := env.get(name, "").strip():
            return _checked(value, name)
    if route == "litellm":
        return None
    if prefix not in BY_PREFIX:
        raise SetupError(
            f"`transport: direct` needs the address of an OpenAI-compatible API for {prefix}.",
            "Set the model's `api_base`, or remove `transport`.",
        )
    return BY_PREFIX[prefix].direct_base


def _ollama_base(config: ModelConfig, env: Mapping[str, str]) -> str:
    """Read an address as Ollama's own client does: the scheme, host and port are all optional."""
    variables = ((name, env.get(name)) for name in ("OLLAMA_API_BASE", "OLLAMA_HOST"))
    named = [("api_base", config.api_base), *variables]
    setting, address = next(((name, value.strip()) for name, value in named if value), ("", ""))
    if "://" not in address:
        host, slash, path = address.partition("/")
        port = "" if re.search(r":\d+$", host) else ":11434"
        address = f"http://{host if host[:1].strip(':') else '127.0.0.1' + host}{port}{slash}{path}"
    # The variable also tells the server where to listen, so it may name every interface.
    address = re.sub(r"//(?:0\.0\.0\.0|\[::\])", "//127.0.0.1", address)
    return re.sub(r"/(?:v1|api|api/chat)$", "", _checked(address, setting))


def _checked(address: str, setting: str) -> str:
    address = address.strip()
    try:
        parts = urlsplit(address if "://" in address else f"http://{address}")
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


def _key_variable(
    config: ModelConfig, prefix: str, base: str | None, env: Mapping[str, str]
) -> str | None:
    if config.api_key:
        return None
    # An address in a file must not be able to collect the user's usual key.
    if config.api_key_env or config.api_base or prefix not in BY_PREFIX:
        return config.api_key_env
    provider = BY_PREFIX[prefix]
    for name in (provider.key_variable, provider.other_variable):
        if env.get(name, "").strip():
            return name
    return provider.key_variable if base is None or _is_official(prefix, base) else None


def _is_official(prefix: str, base: str) -> bool:
    return prefix in BY_PREFIX and base == BY_PREFIX[prefix].direct_base


def _missing_key(model: str, variable: str) -> SetupError:
    if not re.fullmatch(r"[A-Za-z_]\w*", variable) or re.fullmatch(r"\w*[a-z]\w{30,}", variable):
        return SetupError(
            "`api_key_env` must be the name of an environment variable, not the key itself.",
            "Put the key in .env as MY_API_KEY=..., and write `api_key_env: MY_API_KEY`.",
        )
    return missing_key(model, variable)


def missing_key(model: str, variable: str) -> SetupError:
    return SetupError(
        f"The model {model} needs {variable}, which is not set.",
        f"Export {variable}, or add it to the project's .env. `-m local` needs no key.",
    )
