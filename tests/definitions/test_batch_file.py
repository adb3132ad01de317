import csv
import io
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli.agent.shapes import input_shape
from arcli.core.errors import SetupError
from arcli.definitions.batch_file import read_rows

INPUTS = {
    "order_id": {"type": "string", "default": ""},
    "count": {"type": "integer", "default": 0},
    "gift": {"type": "boolean", "default": False},
    "note": {"type": ["string", "null"], "default": "none"},
}


def read(data, name="rows.csv", inputs=INPUTS):
    """The rows and the warnings."""
    warnings = []
    file = io.BufferedReader(io.BytesIO(data.encode() if isinstance(data, str) else data))
    return list(read_rows(file, name, input_shape(inputs), warnings.append)), warnings


CLEAN = 'message,order_id,count\n"Café, please",007,3\n'


@pytest.mark.parametrize("name", ["rows.CSV", "-"])
@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        "message\torder_id\tcount\nCafé, please\t007\t3".encode("utf-16"),
        "sep=;\nMessage;Order ID;COUNT\nCafé, please;007;3.0\n;;\n",
        '\n"message", "order_id", "count"\n\n"Café, please", 007, 3\n',
        ',message,order_id,count,\n0,"Café, please",007,3,\n',
        CLEAN + "\ufeffmessage,order_id,count\n",
    ],
)
def test_csv_reads_the_same_however_it_was_saved(data, name):
    (row,), warnings = read(data, name)
    assert (row.message, row.inputs) == ("Café, please", {"order_id": "007", "count": 3})
    assert warnings == []


def test_a_title_and_a_misspelt_column_are_warned_of_once():
    rows, warnings = read('May orders\n\nmessage,cuont\n"a\nb",1\nc,2\n')
    assert [(row.line, row.message) for row in rows] == [(4, "a\nb"), (6, "c")]
    assert ["line 3" in warnings[0], "Did you mean `count`?" in warnings[1]] == [True, True]
    assert len(warnings) == 2


@pytest.mark.parametrize(
    ("line", "inputs"),
    [
        ('"count": "3", "gift": "TRUE"', {"count": 3, "gift": True}),
        ('"count": 3.0, "order_id": 1042', {"count": 3, "order_id": "1042"}),
        ('"count": "", "gift": null, "order_id": NaN', {}),
        ('"note": null, "order_id": ""', {"note": None, "order_id": ""}),
        ('"inputs": {"count": "3"}', {"count": 3}),
    ],
)
def test_values_take_their_declared_types(line, inputs):
    (row,), _ = read(f'{{"message": "a", {line}}}', "rows.jsonl")
    assert repr(row.inputs) == repr(inputs)


def test_a_message_is_optional_where_the_inputs_are_the_request():
    (row,), _ = read("topic,message\nOwls,\n", inputs={"topic": "string"})
    assert (row.problem, row.inputs) == ("", {"topic": "Owls"})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("message\nHello, there\nb", "Quote a cell that holds ','"),
        ("message,count\na,three\nb,1", "`count` must be of type integer"),
        ("message;count\na;1.000\nb;1", "may separate thousands"),
        ('message\n"a" b\nb', "Not CSV"),
        ("message\ncafé\nb".encode("cp1252"), "UTF-8"),
        pytest.param("id,message\n1," + "a" * 11 * 2**20 + "\n2,b", "10 MiB", id="long"),
    ],
)
def test_a_faulty_row_names_its_cause_and_stops_no_other(data, cause):
    (first, second), _ = read(data)
    assert (first.line, cause in first.problem, second.problem) == (2, True, "")


def test_an_open_quote_does_not_send_the_rest_as_one_message():
    (row,), _ = read('message\n"a\nb\nc\n')
    assert "Close each quoted cell" in row.problem


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("question,answer\na,b", "from: message, id, order_id"),
        ("message,Message\na,b", "2 columns for `message`"),
        ("message\n", "no rows"),
        (b"PK\x03\x04", "workbook"),
        ("message\na".encode("utf-16") + b"x", "UTF-16"),
    ],
)
def test_a_table_that_cannot_be_a_batch_is_refused_whole(data, cause):
    with pytest.raises(SetupError, match=cause):
        read(data)


def test_json_lines_may_start_with_a_faulty_line():
    (first, second), _ = read('oops\n{"id": 1, "message": "a"}', "rows.jsonl")
    assert ("Not JSON" in first.problem, second.message) == (True, "a")


@given(st.lists(st.text(',;"\n aé', min_size=1), min_size=1), st.sampled_from(",;\t"))
def test_what_a_csv_writer_wrote_is_read_back(messages, separator):
    written = io.StringIO()
    csv.writer(written, delimiter=separator).writerows([("id", "message"), *enumerate(messages)])
    rows, _ = read(written.getvalue())
    assert [row.message for row in rows] == [message.strip() for message in messages]


PIECES = [*'{}[]":, \\\n01\0', "message", "inputs", "count", "null"]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join), st.sampled_from(["-", "a.csv"]))
def test_any_text_gives_rows_on_its_lines_or_is_refused(text, name):
    with suppress(SetupError):
        rows, _ = read(text, name)
        assert all(1 <= row.line <= text.count("\n") + 1 for row in rows)
