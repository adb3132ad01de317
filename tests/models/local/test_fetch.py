import os
import random
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from arcli.core.errors import ModelError
from arcli.core.events import Notice, Progress
from arcli.models.local.weights import (
    EMBEDDED,
    EMBEDDED_CONVERTED,
    HubModel,
    download_note,
    embedded_on_disk,
    models_folder,
)
from tests.support.model_hub import tiny_repository

pytest.importorskip("filelock", reason="needs the `local` extra")

from arcli.models.local.fetch import fetch, fetch_embedded

MIB = 2**20
WEIGHTS = random.Random(0).randbytes(3 * MIB + 17)
MODEL = HubModel("acme/Tiny-GGUF", "Q4_K_M")
NAME = "tiny-q4_k_m.gguf"


@pytest.fixture(autouse=True)
def published(hub):
    hub.repositories[MODEL.repository] = {"README.md": b"Hello", NAME: WEIGHTS}


def interrupt_download():
    events = fetch(MODEL)
    next(event for event in events if isinstance(event, Progress))
    events.close()


def stored():
    return sorted(
        p.name for p in models_folder().rglob("*.*") if p.is_file() and p.suffix != ".lock"
    )


def test_says_how_much_reports_progress_and_downloads_once(hub):
    notice, *progress = fetch(MODEL)
    assert "3.1 MB of acme/Tiny-GGUF" in notice.text
    assert (progress[-1].done, progress[-1].total) == (len(WEIGHTS), len(WEIGHTS))
    assert MODEL.on_disk().read_bytes() == WEIGHTS
    hub.authorizations.clear()
    assert list(fetch(MODEL)) == hub.authorizations == []


@pytest.mark.parametrize(("honours_ranges", "start"), [(True, MIB), (False, 0)])
def test_an_interrupted_download_is_not_whole_and_continues(hub, honours_ranges, start):
    hub.honours_ranges = honours_ranges
    interrupt_download()
    assert MODEL.on_disk() is None
    notice, *_ = fetch(MODEL)
    assert "the remaining 2.1 MB" in notice.text
    assert hub.downloads == [(NAME, 0), (NAME, start)]
    assert MODEL.on_disk().read_bytes() == WEIGHTS


def test_the_start_of_an_older_version_is_discarded(hub):
    interrupt_download()
    hub.repositories[MODEL.repository][NAME] = WEIGHTS[::-1]
    list(fetch(MODEL))
    assert MODEL.on_disk().read_bytes() == WEIGHTS[::-1]
    assert stored() == [NAME]


def test_dropped_connections_are_resumed_while_they_make_headway(hub):
    hub.cuts = [MIB, 0, MIB, 0, 0, MIB]
    list(fetch(MODEL))
    assert MODEL.on_disk().read_bytes() == WEIGHTS


def test_gives_up_when_nothing_arrives(hub):
    hub.cuts = [MIB, 0, 0, 0]
    with pytest.raises(ModelError, match="continues where it stopped"):
        list(fetch(MODEL))
    assert MODEL.on_disk() is None


def test_a_damaged_download_is_deleted(hub):
    hub.corrupts = True
    with pytest.raises(ModelError, match="checksum"):
        list(fetch(MODEL))
    assert stored() == []


def test_a_second_download_waits_for_the_first(hub):
    first, second = fetch(MODEL), fetch(MODEL)
    next(first)
    assert "Waiting" in next(second).text
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(list, second)
        list(first)
        assert waiting.result() == []
    assert hub.downloads == [(NAME, 0)]


def test_too_little_disk_space_is_found_before_downloading(hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=2_000_000))
    with pytest.raises(ModelError, match=r"needs 3\.1 MB .* has 2\.0 MB free"):
        list(fetch(MODEL))
    assert hub.downloads == []


def test_the_folder_can_be_chosen_and_a_bad_one_is_explained(tmp_path):
    os.environ["ARCLI_MODELS_DIR"] = str(tmp_path)
    list(fetch(MODEL))
    assert MODEL.on_disk().is_relative_to(tmp_path)
    os.environ["ARCLI_MODELS_DIR"] = str(MODEL.on_disk())
    with pytest.raises(ModelError, match="Cannot store the model"):
        list(fetch(MODEL))


def test_a_split_file_is_whole_only_with_all_its_parts(hub):
    parts = [f"big-Q8_0-0000{n}-of-00002.gguf" for n in (1, 2)]
    decoys = ["mmproj-Q8_0.gguf", "big-IQ8_0.gguf", "big-Q8_0_X.gguf"]
    hub.repositories["acme/big"] = {f"Q8_0/{name}": name.encode() for name in [*decoys, *parts]}
    model = HubModel("acme/big", "q8_0")
    list(fetch(model))
    assert (stored(), model.on_disk().name) == (parts, parts[0])
    (model.folder / parts[1]).unlink()
    assert model.on_disk() is None
    list(fetch(model))
    assert [path for path, _ in hub.downloads[2:]] == [f"Q8_0/{parts[1]}"]


@pytest.mark.parametrize(
    ("model", "said"),
    [(HubModel(MODEL.repository, "Q4"), "It has: Q4_K_M"), (HubModel("acme/no", "Q4"), "HF_TOKEN")],
)
def test_an_unknown_name_is_explained(model, said):
    with pytest.raises(ModelError, match=said):
        list(fetch(model))


def test_the_token_is_sent(hub):
    os.environ["HF_TOKEN"] = "hf_example"
    list(fetch(MODEL))
    assert set(hub.authorizations) == {"Bearer hf_example"}


def test_offline_mode_contacts_nothing(hub):
    os.environ["HF_HUB_OFFLINE"] = "1"
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE"):
        list(fetch(MODEL))
    assert hub.authorizations == []


def test_an_unreachable_hub_is_explained():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        os.environ["HF_ENDPOINT"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ModelError, match="Check the network"):
            list(fetch_embedded())


def test_the_makers_gguf_is_preferred(hub):
    hub.repositories[EMBEDDED.repository] = {NAME: WEIGHTS}
    hub.repositories[EMBEDDED_CONVERTED.repository] = tiny_repository()
    assert "GB" in download_note()
    list(fetch_embedded())
    assert stored() == [NAME]
    assert download_note() == "already downloaded"


def test_without_it_the_safetensors_are_converted_and_deleted(hub, tiny_gguf):
    hub.repositories[EMBEDDED_CONVERTED.repository] = tiny_repository()
    events = fetch_embedded()
    next(event for event in events if isinstance(event, Progress) and event.unit == "steps")
    events.close()
    assert embedded_on_disk() is None
    assert not [event for event in fetch_embedded() if isinstance(event, Notice)]
    assert len(hub.downloads) == len(tiny_repository())
    assert stored() == [embedded_on_disk().name]
    assert embedded_on_disk().read_bytes() == tiny_gguf.read_bytes()


def test_a_failing_hub_is_no_reason_for_the_larger_download(hub):
    hub.status = 503
    with pytest.raises(ModelError, match=f"503 for {EMBEDDED.repository}"):
        list(fetch_embedded())
