"""The settings that the Anthropic and Gemini routes can send. litellm takes any others."""

from arcli.core.model import ModelConfig

_COMMON = frozenset({"max_tokens", "temperature", "top_p", "top_k", "stop", "reasoning_effort"})
_PARAMETERS = {
    "anthropic": _COMMON | {"thinking", "output_config", "stop_sequences", "service_tier"},
    "gemini": _COMMON | {"seed"},
}
_EFFORTS = {
    "anthropic": (None, "none", "minimal", "low", "medium", "high", "xhigh", "max"),
    "gemini": (None, "none", "minimal", "low", "medium", "high", "xhigh"),
}


def unknown_settings(prefix: str, config: ModelConfig) -> list[str]:
    unknown = [name for name in config.parameters if name not in _PARAMETERS[prefix]]
    unknown += config.provider_options
    effort = config.parameters.get("reasoning_effort")
    if effort not in _EFFORTS[prefix]:
        unknown.append(f"reasoning_effort: {effort}")
    if config.api != "chat_completions":
        unknown.append(config.api)
    return unknown
