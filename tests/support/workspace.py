"""A folder to put files in and run the real command from."""

import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

REPOSITORY = Path(__file__).parents[2]
ARCLI = [sys.executable, "-m", "arcli"]


def shared(relative):
    """Test data that others wrote, which is kept beside the repository. Skips without it."""
    path = REPOSITORY.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} is not here")
    return path


class Workspace:
    def __init__(self, path):
        self.path = path

    def __truediv__(self, name):
        return self.path / name

    def write(self, name, content=""):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = dedent(content).removeprefix("\n").encode()
        path.write_bytes(content)
        return path

    def skill(self, name, body="Do the work.", *, description=None, under="skills"):
        description = description or f"Handles {name}. Use when asked about {name}."
        text = f"---\nname: {name}\ndescription: {description}\n---\n\n{body}\n"
        return self.write(f"{under}/{name}/SKILL.md", text.encode())

    def run(self, *arguments, stdin=None, code=0):
        """Run `arcli` in its own process, and check its exit code."""
        done = subprocess.run(
            [*ARCLI, *map(str, arguments)],
            cwd=self.path,
            capture_output=True,
            text=True,
            timeout=150,
            check=False,
            **({"stdin": subprocess.DEVNULL} if stdin is None else {"input": stdin}),
        )
        assert done.returncode == code, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        assert "Traceback" not in done.stderr or "--debug" in arguments, done.stderr
        return done
