"""A project with test files, and `arcli` run on it in this process."""

from textwrap import dedent

from arcli.terminal.app import run as run_arcli

SHOP_TOOLS = '''
from pathlib import Path

from arcli import Context

def lookup(order: str) -> str:
    """Find an order."""
    with open("ran.log", "a") as log:
        log.write(f"lookup {order}\\n")
    status = Path("status.txt")
    return status.read_text() if status.exists() else f"Order {order} left with DHL-77."

def refund(order: str, amount: int = 0) -> str:
    """Pay back."""
    with open("ran.log", "a") as log:
        log.write(f"refund {order}\\n")
    return "Refunded."
'''


class Bench:
    def __init__(self, workspace, server, capsys):
        self.workspace, self.server, self.capsys = workspace, server, capsys
        self.write = workspace.write

    def shop(self, extra=""):
        self.write("agents/shop_tools.py", SHOP_TOOLS)
        tools = "[shop_tools.py:lookup, {function: shop_tools.py:refund, confirm: true}]"
        self.write("agents/shop.yaml", f"prompt: Help the shop.\ntools: {tools}\n{dedent(extra)}")

    def cases(self, text, agent="shop"):
        return self.write(f"tests/{agent}.arcli.yaml", f"agent: {agent}\n{dedent(text)}")

    def edit(self, name, old, new):
        text = self.read(name)
        assert old in text
        (self.workspace / name).write_text(text.replace(old, new))

    def read(self, name):
        return (self.workspace / name).read_text()

    @property
    def ran(self):
        """The real tool calls so far."""
        return self.read("ran.log").splitlines() if (self.workspace / "ran.log").exists() else []

    def arcli(self, *arguments, code=0):
        """Check the exit code, and give stdout followed by stderr."""
        self.capsys.readouterr()
        status = 0
        try:
            run_arcli(list(map(str, arguments)))
        except SystemExit as end:
            status = end.code or 0
        self.stdout, stderr = self.capsys.readouterr()
        assert status == code, self.stdout + stderr
        return self.stdout + stderr

    def record(self, *replies, code=0):
        self.server.script(*replies)
        output = self.arcli("test", "--record", code=code)
        assert not self.server.replies, output
        return output

    def replay(self, *arguments, code=0):
        asked = len(self.server.requests)
        output = self.arcli("test", *arguments, code=code)
        assert len(self.server.requests) == asked
        return output
