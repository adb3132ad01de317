import pytest

from tests.scaffold.repositories import mapped_github
from tests.support.package_registry import PackageRegistry


@pytest.fixture
def registry(home):
    with PackageRegistry() as running:
        running.use()
        yield running


@pytest.fixture
def github(tmp_path, home):
    with mapped_github(tmp_path.resolve() / "github", home) as server:
        yield server


@pytest.fixture
def kit(github):
    """acme/kit, with the skills `report` and `tone`."""
    repository = github.repository("acme/kit")
    repository.skill("report", "One.")
    repository.skill("tone")
    repository.commit()
    return repository
