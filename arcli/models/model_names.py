"""The provider and the model that a name stands for."""

import re
from collections.abc import Mapping

from arcli.core.errors import SetupError
from arcli.core.model import ModelConfig
from arcli.core.text import nearest
from arcli.models.addresses import OPENAI_BASE_VARIABLES
from arcli.models.catalog import is_provider, look_up
from arcli.models.providers import BY_PREFIX

# Behind an `api_base` these still speak their own protocol.
OWN_PROTOCOL = frozenset(
    {"anthropic", "azure", "azure_ai", "bedrock", "cohere", "cohere_chat", "gemini", "oci"}
    | {"sagemaker", "vertex_ai", "watsonx"}
)
_OTHER_PREFIXES = frozenset({"hosted_vllm", "litellm_proxy", "lm_studio", "ollama", "ollama_chat"})
_COMMON_PREFIXES = (*BY_PREFIX, "ollama", "local")
_OPENAI_NAME = re.compile(r"(?:ft:)?(?:gpt-(?!oss)|chatgpt-|o\d(?:-|:|$))")


def split_name(config: ModelConfig, env: Mapping[str, str]) -> tuple[str, str]:
    """The provider as litellm calls it, and the model as the provider calls it."""
    name = config.name.strip()
    prefix, slash, model = name.partition("/")
    if slash and (prefix in BY_PREFIX or prefix in OWN_PROTOCOL | _OTHER_PREFIXES):
        return prefix.replace("ollama_chat", "ollama"), model
    if slash and is_provider(prefix) and (not config.api_base or config.transport == "litellm"):
        return prefix, model
    if config.api_base or not name or (not slash and _OPENAI_NAME.match(name)):
        return "openai", name
    provider = not slash and _provider_of(name)
    if provider:
        return provider, name
    is_misspelt = slash and nearest(prefix, _COMMON_PREFIXES)
    # Other tools write `openai:MODEL`. `mistral:7b`, though, is a model of Ollama's.
    maker = name.partition(":")[0]
    if maker in BY_PREFIX and maker not in (name, "mistral"):
        remedy = f"Did you mean `{name.replace(':', '/', 1)}`? For Ollama, write `ollama/{name}`."
        raise SetupError(f"Cannot tell which provider serves the model `{name}`.", remedy)
    if ":" in name and not is_misspelt:
        return "ollama", name
    if any(map(env.get, OPENAI_BASE_VARIABLES)):
        return "openai", name
    # litellm knows a few more providers, but takes seconds to say that it does not know one.
    if slash and (not is_misspelt or prefix.startswith(_COMMON_PREFIXES)):
        return prefix, model
    raise unknown_provider(name)


def _provider_of(model: str) -> str | None:
    if model.startswith("claude-") and ":" not in model:
        return "anthropic"
    if model.startswith("gemini-") and ":" not in model:
        return "gemini"
    listing = look_up(model)
    if listing is None:
        return None
    # The table divides some providers by family, as in `vertex_ai-language-models`.
    return listing.provider.partition("-")[0].removesuffix("_converse")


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
