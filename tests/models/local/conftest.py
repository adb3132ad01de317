import os
from importlib.util import find_spec

import pytest

from tests.support.model_hub import ModelHub, tiny_repository


@pytest.fixture(scope="session")
def extra():
    for module in ("gguf", "filelock"):
        pytest.importorskip(module, reason="needs the `local` extra")


@pytest.fixture
def hub(home, extra):
    """The only hub that this test and its children know."""
    for name in [name for name in os.environ if name.startswith("HF_")]:
        del os.environ[name]
    with ModelHub() as running:
        os.environ["HF_ENDPOINT"] = running.url
        os.environ["ARCLI_LOCAL_THREADS"] = "1"
        yield running


@pytest.fixture(scope="session")
def tiny_gguf(tmp_path_factory, extra):
    from arcli.models.local.convert import convert

    folder = tmp_path_factory.mktemp("tiny")
    for name, content in tiny_repository().items():
        (folder / name).write_bytes(content)
    list(convert(folder, folder / "tiny.gguf"))
    return folder / "tiny.gguf"


@pytest.fixture(scope="session")
def llama():
    if not find_spec("xllamacpp"):
        pytest.skip("needs the `local` extra")
