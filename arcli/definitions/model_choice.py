"""Which model a request gets: the flag's, the agent's, `ARCLI_MODEL`, the project's, the user's."""

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace

from arcli.core.errors import SetupError
from arcli.core.model import Model, ModelChoice, ModelConfig
from arcli.core.node import Node, Source
from arcli.definitions.config import Config
from arcli.definitions.model_entry import read_model


class NoModel(SetupError):
    def __init__(self) -> None:
        super().__init__(
            "No model is set.",
            "Give one with -m (openai/gpt-4.1-mini, anthropic/claude-sonnet-4-5, ollama/qwen3), "
            "set ARCLI_MODEL, or write `model:` in arcli.yaml.\n"
            "`-m local` needs no key: it downloads a small model once and runs it here.",
        )


@dataclass
class Models:
    """Opens each model once, so that its connections serve every request."""

    config: Config
    flag: str | None = None
    _opened: list[tuple[ModelConfig, Model]] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def choose(self, choice: ModelChoice) -> ModelConfig | Model:
        own = as_config(choice)
        if isinstance(own, ModelConfig) and not own.name:
            name = self.flag or os.environ.get("ARCLI_MODEL", "").strip()
            default = ModelConfig(name) if name else self.config.model
            if not default or not default.name:
                raise NoModel
            return _overlay(self._expand(default), own)
        if self.flag:
            return self._expand(ModelConfig(self.flag))
        return self._expand(own) if isinstance(own, ModelConfig) else own

    def open(self, choice: ModelChoice) -> Model:
        chosen = self.choose(choice)
        if not isinstance(chosen, ModelConfig):
            return chosen
        from arcli.models.routes import open_model

        with self._lock:
            model = next((model for config, model in self._opened if config == chosen), None)
            if model is None:
                model = open_model(chosen)
                self._opened = [*self._opened[-31:], (chosen, model)]
            return model

    def _expand(self, config: ModelConfig) -> ModelConfig:
        unused = {alias.casefold(): model for alias, model in self.config.models.items()}
        # Each alias once, so that one may be named after the very model that it configures.
        while not config.api_base and (alias := unused.pop(config.name.casefold(), None)):
            config = _overlay(alias, replace(config, name="" if alias.name else config.name))
        return config


def as_config(choice: ModelChoice) -> ModelConfig | Model:
    if choice is None or isinstance(choice, str):
        return ModelConfig(choice or "")
    if isinstance(choice, Mapping):
        source = Source("model")
        config = read_model(Node.of(dict(choice), source))
        for problem in source.diagnostics:
            raise SetupError(f"In the agent's `model`: {problem.message}", problem.remedy)
        return config
    return choice


def _overlay(base: ModelConfig, changes: ModelConfig) -> ModelConfig:
    unset = ModelConfig()
    given = {
        each.name: getattr(changes, each.name)
        for each in fields(changes)
        if getattr(changes, each.name) != getattr(unset, each.name)
    }
    return replace(base, **{**given, "parameters": {**base.parameters, **changes.parameters}})
