"""The protocols' SDKs take seconds to import, so a module's tests share their server."""

import pytest

from tests.serving.support import environment, write_project
from tests.support.model_server import ModelServer


@pytest.fixture(scope="module")
def model():
    with ModelServer() as running:
        yield running


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return write_project(tmp_path_factory.mktemp("served").resolve() / "project")


@pytest.fixture(scope="module")
def env(tmp_path_factory, model):
    return environment(tmp_path_factory.mktemp("home"), model)


@pytest.fixture(autouse=True)
def fresh(model, project):
    model.replies.clear()
    model.requests.clear()
    for name in ("notes.txt", "pid"):
        (project / name).unlink(missing_ok=True)


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"
