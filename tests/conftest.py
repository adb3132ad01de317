import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from arcli.core import environment
from arcli.core.secrets import is_secret
from tests.support.model_server import ModelServer
from tests.support.workspace import Workspace

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

# A suite that is started in the background ignores Ctrl-C, and its children would inherit that.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

_SETTINGS = (
    "ARCLI_",
    "OPENAI_",
    "ANTHROPIC_",
    "OLLAMA_",
    "XDG_",
    "NO_COLOR",
    "FORCE_COLOR",
    "GITHUB_ACTIONS",
    "TF_BUILD",
)


@pytest.fixture(autouse=True)
def home(tmp_path_factory):
    """Every test has an empty home folder, no keys and no proxy, and leaves no variable set."""
    saved = dict(os.environ)
    for name in saved:
        if is_secret(name) or name.startswith(_SETTINGS) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # It would double the time of every start.
    folder = tmp_path_factory.mktemp("home")
    os.environ["HOME"] = str(folder)
    yield folder
    os.environ.clear()
    os.environ.update(saved)
    environment._exported.clear()


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """An empty working folder."""
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return Workspace(folder)


@pytest.fixture
def server(home):
    """A scripted model, set as the default for this process and its children."""
    with ModelServer() as running:
        os.environ["ARCLI_MODEL"] = "openai/scripted"
        os.environ["OPENAI_BASE_URL"] = running.url
        os.environ["OPENAI_API_KEY"] = "sk-scripted-0123456789"
        yield running
