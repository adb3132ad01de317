"""The providers that arcli can speak of without loading litellm."""

from arcli.core.frozen import frozen


@frozen(slots=True)
class Provider:
    name: str
    key_variable: str
    # A model to suggest, by its full name.
    model: str
    # Its OpenAI-compatible API, which `transport: direct` uses.
    direct_base: str
    # Another variable that may hold the key.
    other_variable: str = ""

    @property
    def prefix(self) -> str:
        return self.model.partition("/")[0]


PROVIDERS = (
    Provider("OpenAI", "OPENAI_API_KEY", "openai/gpt-5.4-mini", "https://api.openai.com/v1"),
    Provider(
        "Anthropic",
        "ANTHROPIC_API_KEY",
        "anthropic/claude-sonnet-5",
        "https://api.anthropic.com/v1",
        "ANTHROPIC_AUTH_TOKEN",
    ),
    Provider(
        "Gemini",
        "GEMINI_API_KEY",
        "gemini/gemini-flash-latest",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GOOGLE_API_KEY",
    ),
    Provider(
        "OpenRouter",
        "OPENROUTER_API_KEY",
        "openrouter/deepseek/deepseek-v4-flash",
        "https://openrouter.ai/api/v1",
    ),
    Provider("Groq", "GROQ_API_KEY", "groq/openai/gpt-oss-120b", "https://api.groq.com/openai/v1"),
    Provider(
        "Mistral", "MISTRAL_API_KEY", "mistral/mistral-medium-latest", "https://api.mistral.ai/v1"
    ),
    Provider("DeepSeek", "DEEPSEEK_API_KEY", "deepseek/deepseek-flash", "https://api.deepseek.com"),
    Provider("xAI", "XAI_API_KEY", "xai/grok-4.7", "https://api.x.ai/v1"),
)
BY_PREFIX = {provider.prefix: provider for provider in PROVIDERS}
