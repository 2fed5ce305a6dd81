import json
import math
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crossdock as cd
import crossdock_files as files


def lines(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


@pytest.mark.parametrize("block_size", [None, 1])
def test_keys_and_types_may_show_late(saved, load, block_size):
    rows = [
        {"a": 1, "o": None},
        {"o": {"x": []}},
        {},
        {"z": "é", "a": 0.5, "o": {"y": True, "x": [{"k": 1}]}},
    ]
    table = load(saved(lines(*rows), "t.jsonl"), block_size=block_size)
    assert table.column_names == ["a", "o", "z"]
    assert table.to_pydict() == {
        "a": [1.0, None, None, 0.5],
        "o": [None, {"x": [], "y": None}, None, {"x": [{"k": 1}], "y": True}],
        "z": [None, None, None, "é"],
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\r\n", "\r", "\n \n"])
def test_as_people_save_it(saved, encoding, ending):
    path = saved(lines({"a": "é"}, {"a": "b"}).replace("\n", ending).encode(encoding), "t.ndjson")
    assert files.read(path).to_pydict() == {"a": ["é", "b"]}


def test_text_that_looks_like_a_time_keeps_its_offset(saved):
    row = {"t": "2024-01-01T10:00:00+02:00", "in": [{"day": "2024-01-01"}], "zip": "00123"}
    assert files.read(saved(lines(row), "t.jsonl")).to_pylist() == [row]


def test_the_nan_that_python_writes_is_read(saved):
    first, second, third = files.read(
        saved(lines({"a": math.nan}, {"a": -math.inf}, {"a": 1e300}), "t.jsonl")
    )["a"]
    assert (math.isnan(first.as_py()), second.as_py(), third.as_py()) == (True, -math.inf, 1e300)


@pytest.mark.parametrize("block_size", [None, 1])
@pytest.mark.parametrize(
    ("literals", "type", "values"),
    [
        (["10115", '"01067"', "1.10", "true"], str, ["10115", "01067", "1.10", "true"]),
        (['{"a": [1]}', "18446744073709551616"], str, ['{"a": [1]}', "18446744073709551616"]),
        (["1", '"2"', "3.0", '"NA"', "null"], "int8", [1, 2, 3, None, None]),
        (["0.5", "1", "NaN"], "float32", [0.5, 1, None]),
        (["0.10000000000000000001"], pa.decimal128(30, 20), [Decimal("0.10000000000000000001")]),
        (['"2024-01-05T10:00:00+02:00"'], pa.timestamp("s", "UTC"), [datetime(2024, 1, 5, 8, tzinfo=UTC)]),
        (['"01/02/2024"', '"01/13/2024"'], "date", [date(2024, 1, 2), date(2024, 1, 13)]),
        (['"b"', '""', '"b"'], "category", ["b", "", "b"]),
        (["null"], bool, [None]),
    ],
)
def test_given_types(saved, load, literals, type, values, block_size):
    path = saved('{"n": 0}\n' + "".join(f'{{"n": 1, "v": {literal}}}\n' for literal in literals), "t.jsonl")
    table = load(path, types={"v": type}, block_size=block_size)
    assert table["v"].to_pylist() == [None, *values]
    assert table["v"].type == files.read(saved("v\n"), types={"v": type})["v"].type


@pytest.mark.parametrize(
    ("value", "types", "message"),
    [
        (300, {"v": "int8"}, "line 3: '300' in column 'v' cannot be read as int8"),
        (2.5, {"v": int}, "line 3: '2.5' in column 'v' cannot be read as int64"),
        ("01/02/2024", {"v": "date"}, "line 3: .*dayfirst=True"),
        (1, {"w": int}, "no column 'w', which types= names"),
    ],
)
def test_a_value_that_does_not_fit_a_given_type(saved, value, types, message):
    with pytest.raises(cd.ConversionError, match=message):
        files.read(saved("{}\n\n" + lines({"v": value}), "t.jsonl"), types=types)


def test_columns_leave_out_a_key_of_mixed_types(saved):
    path = saved(lines({"a": 1, "bad": 1}, {"b": 2, "bad": "x"}, {"bad": []}), "t.jsonl")
    for block_size in (None, 1):
        table = files.read(path, columns=["b", "a"], block_size=block_size)
        assert table.equals(pa.table({"b": [None, 2, None], "a": [1, None, None]}))
    with pytest.raises(cd.ConversionError, match="no column 'c'"):
        files.read(path, columns=["c"])


@pytest.mark.parametrize("block_size", [None, 1])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ('{"a":1}\n\n{"a":2', "line 3: .* is not valid JSON"),
        ('{"a":1}\n5\n', "line 2: '5' is not an object"),
        ('{"a":1}\nnull\n', "line 2: 'null' is not an object"),
        ('{"a":{"b":1}}\n{"a":{"b":"x"}}\n', "line 2: 'a.b' is text here, but a number at .*line 1"),
        ('{"a":1}\n{"a":true}\n', "line 2: 'a' is true or false here"),
        ('{"a":9007199254740993}\n{"a":0.5}\n', "line 2: .*an integer that a float would change"),
        ('{"a":[18446744073709551616]}\n', "line 1: .*64 bits cannot hold"),
        ('{"a":18446744073709551615}\n{"a":-1}\n', "line 2: 'a' is negative here.*uint64"),
        ('{"a":0.5}\n{"a":18446744073709551615}\n', "line 2: .*a float would change"),
        ('{"a":1,"a":2}\n', "line 1: the key 'a' occurs twice"),
        ('{"a":1e999}\n', "line 1: '1e999' is too large"),
    ],
)
def test_faults_are_named(saved, content, message, block_size):
    with pytest.raises(cd.ConversionError, match=f"t.jsonl.*{message}"):
        files.read(saved(content, "t.jsonl"), block_size=block_size)


ROW = st.fixed_dictionaries(
    {"n": st.integers(0, 9)},
    optional={
        "f": st.none() | st.integers(-9, 9) | st.floats(-9, 9),
        "l": st.none() | st.lists(st.none() | st.lists(st.none() | st.booleans(), max_size=2), max_size=2),
        "o": st.none() | st.dictionaries(st.sampled_from("xy"), st.none() | st.text("a\n", max_size=2)),
    },
)


@settings(max_examples=60)
@given(rows=st.lists(ROW, min_size=1, max_size=5), block_size=st.integers(1, 200))
def test_any_blocks_give_what_python_parses(tmp_path, rows, block_size):
    (tmp_path / "t.jsonl").write_text(lines(*rows))
    assert files.read(tmp_path / "t.jsonl", block_size=block_size).to_pylist() == pa.array(rows).to_pylist()
