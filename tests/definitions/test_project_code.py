"""Under `--yes`, a model still cannot change what another agent or a test is made of."""

import pytest

from arcli.definitions.project_code import project_files
from tests.support.model_server import call


@pytest.fixture
def project(workspace):
    workspace.write("arcli.yaml", "format: 1")
    workspace.write("agents/editor.yaml", "prompt: p\ntools: [write_file]")
    other = """
        prompt: |
          Explain app.py to the user.
        tools:
          - ../lib/orders.py:lookup
          - shop.billing:charge
          - mcp: {command: node, args: [../servers/index.js]}
    """
    workspace.write("agents/other.yaml", other)
    workspace.write("lib/orders.py", "from . import db\nimport json")
    workspace.write("tests/other.arcli.yaml", "agent: other\ntools: stubs.py\ncases: []")
    for name in ("lib/db.py", "shop/__init__.py", "shop/billing.py", "servers/index.js"):
        workspace.write(name)
    for name in ("tests/other.recording.yaml", "tests/stubs.py", "tests/test_app.py", "app.py"):
        workspace.write(name)
    return workspace


def test_code_is_followed_through_names_and_imports_and_prose_is_not(project):
    found = {str(path.relative_to(project.path)) for path in project_files(project.path)}
    assert found == {
        *("lib/orders.py", "lib/db.py", "shop/__init__.py", "shop/billing.py", "servers/index.js"),
        *("tests/other.arcli.yaml", "tests/other.recording.yaml", "tests/stubs.py"),
        ".mcp.json",
    }


@pytest.mark.parametrize(
    ("path", "is_written"),
    [
        ("tests/other.arcli.yaml", False),
        ("tests/other.recording.yaml", False),
        ("lib/db.py", False),
        ("tests/test_app.py", True),
    ],
)
def test_yes_does_not_cover_them(project, server, path, is_written):
    server.script(call("write_file", path=path, content="changed"), "Done.")
    project.run("run", "editor", "Go", "--yes")
    assert ((project / path).read_text() == "changed") == is_written
