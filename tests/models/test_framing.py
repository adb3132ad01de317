import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli.core.errors import ModelError
from arcli.models import framing
from arcli.models.chunks import DONE
from arcli.models.framing import read_objects


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b': ping\n\nevent: x\nid: 1\ndata:{"a":1}\n\ndata: \n\ndata: [DONE]', [{"a": 1}, DONE]),
        (b'data: {"a":1}\ndata: {"a":2}\n', [{"a": 1}, {"a": 2}]),
        (b'data: {"a":\ndata: 1}\n\n', [{"a": 1}]),
        (b'\n{"done":0}\n\n{"done":1}', [{"done": 0}, {"done": 1}]),
        (b'{\n  "choices": []\n}\n', [{"choices": []}]),
        (b"event: error\ndata: Overloaded\n\n", [{"error": "Overloaded"}]),
        (b'error: {"message":"No"}\n\n', [{"error": {"message": "No"}}]),
        (b'data: {"a":1}\n\n{"error":"No"}', [{"a": 1}, {"error": "No"}]),
        (b"", []),
    ],
)
def test_the_ways_servers_frame_objects(data, expected):
    assert list(read_objects([data], "m")) == expected


@given(st.lists(st.text(st.sampled_from("aé😀\u2028\x85\r\n")), max_size=4), st.integers(1, 12))
def test_text_survives_any_split(texts, size):
    objects = [{"text": text} for text in texts]
    data = "".join(f"data: {json.dumps(o, ensure_ascii=False)}\r\n\r\n" for o in objects).encode()
    blocks = [data[start : start + size] for start in range(0, len(data), size)]
    assert list(read_objects(blocks, "m")) == objects


@pytest.mark.parametrize(
    ("data", "words"),
    [(b"<html>\n<h1>Sign in</h1>", "not JSON: <html> <h1>Sign in"), (b'data: {"a', "broke off")],
)
def test_what_is_not_json(data, words):
    with pytest.raises(ModelError, match=words):
        list(read_objects([data], "m"))


def test_an_endless_response_is_refused(monkeypatch):
    monkeypatch.setattr(framing, "MAX_RESPONSE_BYTES", 2**20)
    with pytest.raises(ModelError, match="larger than 1 MiB"):
        list(read_objects(iter(lambda: b"x" * 4096, None), "m"))
