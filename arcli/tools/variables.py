"""`${NAME}` and `${NAME:-default}` in a tool's settings, which name the project's variables."""

import re
from collections.abc import Mapping

from arcli.core.errors import SetupError

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")


def unset_variables(text: str, env: Mapping[str, str]) -> list[str]:
    """The names that have neither a value nor a default."""
    found = (variable.groups() for variable in VARIABLE.finditer(text))
    return [name for name, default in found if default is None and name not in env]


def unset_error(name: str, subject: str) -> SetupError:
    remedy = f"Set it in the environment or the project's .env: {name}=..."
    return SetupError(f"{subject} needs {name}, which is not set.", remedy)


def expand_variables(text: str, subject: str, env: Mapping[str, str]) -> str:
    """Raises `SetupError`, saying that `subject` needs a variable that is not set."""

    def value(variable: re.Match[str]) -> str:
        name, default = variable.groups()
        return env.get(name, "").strip() or default or ""

    unset = unset_variables(text, env)
    if unset:
        raise unset_error(unset[0], subject)
    return VARIABLE.sub(value, text)
