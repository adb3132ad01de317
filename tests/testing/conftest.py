import pytest

from tests.support.cases import Bench


@pytest.fixture
def bench(workspace, server, capsys):
    """A project whose `arcli` runs in this process."""
    workspace.write("arcli.yaml", "{}\n")
    return Bench(workspace, server, capsys)
