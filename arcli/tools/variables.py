"""`${NAME}` and `${NAME:-default}` in a tool's settings, which are read from the environment."""

import os
import re

from arcli.core.errors import SetupError

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")


def unset_variables(text: str) -> list[str]:
    """The names that have neither a value nor a default."""
    found = (variable.groups() for variable in VARIABLE.finditer(text))
    return [name for name, default in found if default is None and name not in os.environ]


def unset_error(name: str, subject: str) -> SetupError:
    remedy = f"Set it in the environment or the project's .env: {name}=..."
    return SetupError(f"{subject} needs {name}, which is not set.", remedy)


def expand_variables(text: str, subject: str) -> str:
    """Raises `SetupError`, saying that `subject` needs a variable that is not set."""
    if unset := unset_variables(text):
        raise unset_error(unset[0], subject)
    return VARIABLE.sub(lambda found: os.environ.get(found[1], "").strip() or found[2] or "", text)
