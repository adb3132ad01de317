"""The repository's own examples replay from what the local model really said."""

import pytest

from arcli.testing.cases import recording_path
from arcli.testing.recording_file import read_recording
from tests.support.workspace import REPOSITORY

EXAMPLES = sorted((REPOSITORY / "tests").glob("*.arcli.yaml"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_an_example_replays(bench, path):
    takes = read_recording(recording_path(path))
    assert {take.model for take in takes.values()} == {"local"}
    assert f"\n{len(takes)} passed" in bench.replay(path)
