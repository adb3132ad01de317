"""Opening a page in the user's browser."""

import subprocess
import sys
import threading

from arcli.core.secrets import child_environment
from arcli.core.tool import ToolContext


def open_in_browser(url: str, context: ToolContext) -> None:
    """From a process of its own, so that the browser gets neither our keys nor our terminal."""
    opener = subprocess.Popen(
        [sys.executable, "-I", "-m", "webbrowser", "-t", url],
        env=child_environment(env=context.env),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    # With some browsers it ends only when they are closed.
    threading.Thread(target=opener.wait, daemon=True).start()
