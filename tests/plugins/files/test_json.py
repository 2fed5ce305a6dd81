"""JSON that is not one object to a line: arrays, indented objects, and the tables of pandas."""

import json

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crossdock as cd
import crossdock_files as files

FRAME = pd.DataFrame({"n": [4, 2**53 + 1, 6], "word": ["x", None, "é"]})
COLUMNS = {"n": [4, 2**53 + 1, 6], "word": ["x", None, "é"]}
TEXT = st.text('{}[]",:\\ \né', max_size=5)
ROW = st.fixed_dictionaries(
    {"s": TEXT}, optional={"l": st.lists(st.dictionaries(TEXT, TEXT, min_size=1, max_size=2), max_size=2)}
)


@settings(max_examples=80)
@given(
    rows=st.lists(ROW, min_size=1, max_size=5),
    in_array=st.booleans(),
    indent=st.sampled_from([None, 0, 2]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    block_size=st.integers(1, 200),
)
def test_any_layout_gives_the_same_rows(tmp_path, rows, in_array, indent, ending, encoding, block_size):
    text = "\n".join(
        json.dumps(each, indent=indent, ensure_ascii=False) for each in ([rows] if in_array else rows)
    )
    (tmp_path / "t.json").write_text(text, encoding, newline=ending)
    names = pa.array(rows).type.names if len(rows) == 1 else None
    found = files.read(tmp_path / "t.json", columns=names, block_size=block_size)
    assert found.to_pylist() == pa.array(rows).to_pylist()


def test_an_array_is_streamed_and_stored_in_blocks(saved, store):
    rows = [{"n": at} for at in range(100)] + [{"n": 0.5}]
    path = saved(json.dumps(rows), "t.json")
    blocks = list(files.read(path, stream=True, block_size=100))
    assert len(blocks) > 5
    assert (
        pa.concat_tables(blocks).to_pylist()
        == store.get(files.ingest(path, block_size=100)).to_pylist()
        == rows
    )


@pytest.mark.parametrize("block_size", [None, 1])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[]", "is empty"),
        ('[{"a":1},\n{"a":2}', "line 2: the JSON array is cut short"),
        ('[{"a":1},\n null]', "line 2: 'null]' is not an object"),
        ('[{"a":1}]\n{"a":2}', "line 2: .* is not an object of the JSON array"),
        ('[{"a":1}]\nDone.', "line 2: 'Done.' is not valid JSON"),
        ("[[1,2],[3,4]]", "is not an object.*to_json"),
        ('[\n {"a": 1},\n {\n  "a": 2,,\n }\n]', "line 3: .* not valid JSON .* of line 4"),
        ('[\n {"a": 1},\n {"a": "x"}\n]', "line 3: 'a' is text here, but a number at .*line 2"),
    ],
)
def test_faults_are_named(saved, content, message, block_size):
    with pytest.raises(cd.ConversionError, match=f"t.json.*{message}"):
        files.read(saved(content, "t.json"), block_size=block_size)


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records"])
@pytest.mark.parametrize(("name", "indent"), [("t.json", 0), ("t.json.gz", 2), ("t.jsonl", 0)])
def test_what_pandas_writes_is_its_table(tmp_path, load, orient, name, indent):
    FRAME.to_json(path := tmp_path / name, orient=orient, indent=indent)
    assert load(path, block_size=16).to_pydict() == COLUMNS
    FRAME.set_axis([7, 0, 9]).to_json(path, orient=orient, indent=indent)
    assert load(path).to_pydict() == COLUMNS | ({} if orient == "records" else {"index": [7, 0, 9]})
    assert list(load(path).to_pandas().index) == ([0, 1, 2] if orient == "records" else [7, 0, 9])


def test_a_series_is_a_column(tmp_path):
    FRAME["n"].to_json(path := tmp_path / "t.json", orient="split")
    assert files.read(path).to_pydict() == {"n": COLUMNS["n"]}


def test_the_dict_of_a_frame_is_its_table(saved):
    assert files.read(saved(json.dumps(FRAME[["n"]].to_dict()) + "\n", "t.json")).to_pydict() == {
        "n": COLUMNS["n"]
    }


@pytest.mark.parametrize(
    "value",
    [FRAME.set_axis(list("abc")), FRAME[["n"]].set_axis(list("abc")), pd.DataFrame([[1, 2]]), FRAME["n"]],
)
def test_a_table_that_may_be_transposed_is_refused(tmp_path, value):
    value.to_json(path := tmp_path / "t.json")
    with pytest.raises(cd.ConversionError, match=r"pandas' to_json.*orient='records'"):
        files.read(path)


def test_one_object_that_is_no_such_table_is_one_row(tmp_path, saved):
    row = {"a": {"0": 1, "1": 2}}
    files.write([row], path := tmp_path / "t.jsonl")
    assert files.read(path).to_pylist() == [row]
    row = {"n": 1, "tags": ["a"]}
    assert files.read(saved(json.dumps(row), "t.json")).to_pylist() == [row]


@pytest.mark.parametrize("row", [{"train": {"loss": 1}, "test": {"loss": 2}}, {"a": [1, 2], "b": [3, 4]}])
def test_one_object_that_may_hold_the_rows_is_a_row_only_on_request(saved, row):
    with pytest.raises(cd.ConversionError, match=r"one JSON object.*columns="):
        files.read(path := saved(json.dumps(row, indent=1), "t.json"))
    assert files.read(path, columns=list(row)).to_pylist() == [row]


@pytest.mark.parametrize("indent", [None, 1])
def test_dataset_names_the_rows_inside_an_object(saved, load, indent):
    rows = [{"n": 1}, {"n": 2}]
    path = saved(json.dumps({"count": 2, "page": {"items": rows}}, indent=indent) + "\n", "t.json")
    with pytest.raises(cd.ConversionError, match="Pass dataset='page/items'"):
        load(path)
    assert load(path, dataset="page/items", block_size=8).to_pylist() == rows
    with pytest.raises(cd.ConversionError, match=r"no key 'item'.*'items'"):
        load(path, dataset="page/item")
    with pytest.raises(cd.ConversionError, match="'count', which dataset= names, is not an array"):
        load(path, dataset="count")
