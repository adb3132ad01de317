"""Where `Agent.ask` gets its host. Only higher layers can build one, so they set this."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from arcli.core.host import Host

# Takes the folder of the agent's file.
make_host: "Callable[[Path], Host]"
