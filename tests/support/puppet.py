"""A process in a pseudo-terminal that holds a `TurnView` open and runs what a test sends it."""

import json
import os
import sys

from tests.support.screen import Screen

_PROGRAM = """
import json, os, subprocess, sys
from arcli.core.events import *
from arcli.core.questions import ApprovalRequest
from arcli.core.messages import Usage
from arcli.terminal.approval import Prompter
from arcli.terminal.render.turn import TurnView

prompter = Prompter(yes={yes})
try:
    with open({orders!r}) as orders, TurnView(answer={answer}) as view:
        show = view.show
        with prompter.showing(view):
            for order in orders:
                exec(json.loads(order))
except KeyboardInterrupt:
    sys.exit(130)
"""


class Puppet(Screen):
    """`shell` is a command line in which `"$@"` is the process, to redirect its streams."""

    def __init__(self, folder, *, answer=True, yes=False, shell='exec "$@"', **options):
        path = str(folder / "orders")
        os.mkfifo(path)
        self._orders = os.fdopen(os.open(path, os.O_RDWR), "w")
        program = _PROGRAM.format(orders=path, answer=answer, yes=yes)
        command = ["bash", "-c", shell, "bash", sys.executable, "-c", program]
        super().__init__(command, cwd=folder, **options)
        self._ready = folder / "ready"
        self.settle()

    def do(self, *statements):
        print(json.dumps("\n".join(statements)), file=self._orders, flush=True)

    def show(self, *events):
        self.do(*(f"show({event!r})" for event in events))

    def settle(self):
        """Wait until all that was sent has been run."""
        self.do(f"open({str(self._ready)!r}, 'w').close()")
        self.wait_until(self._ready.exists)
        self._ready.unlink()

    def finish(self):
        """Leave the view, and give all that the terminal then shows."""
        self._orders.close()
        assert self.wait_exit() == 0, self.text
        return self.text

    def __exit__(self, *exception):
        self._orders.close()
        super().__exit__(*exception)
