"""What a column of CSV is taken for. Nothing is misread silently, wherever the blocks happen to end."""

import math
from datetime import UTC, date, datetime, time
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crossdock as cd
import crossdock_files as files


def column(saved, cells, delimiter=",", **options):
    quoted = [f'"{cell}"' if delimiter in cell else cell for cell in cells]
    path = saved(f"key{delimiter}v\n" + "".join(f"k{delimiter}{cell}\n" for cell in quoted))
    whole, by_line = (files.read(path, header=True, block_size=size, **options)["v"] for size in (None, 1))
    assert whole.equals(by_line)
    return whole


@pytest.mark.parametrize(
    ("cells", "type", "values"),
    [
        (["1", "0", "-5", ""], "int64", [1, 0, -5, None]),
        (["", "", "7"], "int64", [None, None, 7]),
        (["", ""], "null", [None, None]),
        (["1", "NA", " 2 ", "#N/A", "nan"], "int64", [1, None, 2, None, None]),
        (["+5", "\u22126"], "int64", [5, -6]),
        (["1", "9007199254740993"], "int64", [1, 2**53 + 1]),
        (["1", "18446744073709551615"], "uint64", [1, 2**64 - 1]),
        (["1", "2", "0.5"], "double", [1, 2, 0.5]),
        (["0.1", "0.2", "nan", "-inf", "1e-3", "0e0"], "double", [0.1, 0.2, None, -math.inf, 0.001, 0]),
        (["1,234.5", "2", "1,000"], "double", [1234.5, 2, 1000]),
        (["1,234", "1,234,567", "12,34,567"], "int64", [1234, 1234567, 1234567]),
        (["True", "FALSE", "", "NA"], "bool", [True, False, None, None]),
        (["2024-02-29", "NaT"], "date32[day]", [date(2024, 2, 29), None]),
        (["2024/1/5"], "date32[day]", [date(2024, 1, 5)]),
        (["01/02/2024", "13/02/2024"], "date32[day]", [date(2024, 2, 1), date(2024, 2, 13)]),
        (["01/02/2024", "2/13/2024"], "date32[day]", [date(2024, 1, 2), date(2024, 2, 13)]),
        (["01/01/2024", ""], "date32[day]", [date(2024, 1, 1), None]),
        (["01.02.2024"], "date32[day]", [date(2024, 2, 1)]),
        (["5 Mar 2024", "01-SEP-2024"], "date32[day]", [date(2024, 3, 5), date(2024, 9, 1)]),
        (["March 5, 2024"], "date32[day]", [date(2024, 3, 5)]),
        (
            ["2024-01-05", "2024-01-05 10:30"],
            "timestamp[s]",
            [datetime(2024, 1, 5), datetime(2024, 1, 5, 10, 30)],
        ),
        (["2024-01-05T10:30:00.25"], "timestamp[ns]", [datetime(2024, 1, 5, 10, 30, 0, 250_000)]),
        (["2024-01-05T10:00+02:00"], "timestamp[s, tz=UTC]", [datetime(2024, 1, 5, 8, tzinfo=UTC)]),
        (
            ["1/13/2024 12:05 AM", "1/2/2024 12:05:06 PM", "1/2/2024 1:05 pm", ""],
            "timestamp[s]",
            [datetime(2024, 1, 13, 0, 5), datetime(2024, 1, 2, 12, 5, 6), datetime(2024, 1, 2, 13, 5), None],
        ),
        (
            ["2024-01-05 08:30:00 UTC", "2024-01-05 08:30:00.5 +0100", "2024-01-05T08:30:00Z"],
            "timestamp[ns, tz=UTC]",
            [
                datetime(2024, 1, 5, hour, 30, 0, micros, UTC)
                for hour, micros in [(8, 0), (7, 500_000), (8, 0)]
            ],
        ),
        (["10:30:05"], "time32[s]", [time(10, 30, 5)]),
    ],
)
def test_values(saved, cells, type, values):
    got = column(saved, cells)
    assert (str(got.type), got.to_pylist()) == (type, values)


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "cells",
    [
        ["00123"],
        ["01.10"],
        [" 007"],
        ["0x1F"],
        ["+4930123456"],
        ["123456789012345678901234567890"],
        ["9007199254740993", "0.5"],
        ["12E345"],
        ["1.50", "n.d."],
        ["true"],
        ["NA", "Norway"],
        ["nan(1)"],
    ],
)
def test_a_late_value_that_a_number_would_change_keeps_the_column_text(saved, cells, delimiter):
    cells = [*map(str, range(25)), *cells]
    assert column(saved, cells, delimiter).to_pylist() == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["NA", "None"],
        ["1,5", "2,3"],
        ["2024-02-30"],
        ["31/02/2024"],
        ["13/01/2024", "01/13/2024"],
        ["1/2/24"],
        ["10:30"],
        ["2024-01-05T10:00Z", "2024-01-05T10:00"],
        ["5 Foo 2024"],
        ["192.168.100.200"],
        ["$5"],
    ],
)
def test_text_stays_text(saved, cells):
    assert column(saved, cells).to_pylist() == cells


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1,234", "2,5"], {}, [1.234, 2.5]),
        (["1.234", "2,5"], {}, [1234, 2.5]),
        (["1.234", "2.5"], {}, [1.234, 2.5]),
        (["0,123", "1\u00a0234,5", "-1,5e3"], {}, [0.123, 1234.5, -1500]),
        (["1.234", "1.234.567"], {}, [1234, 1234567]),
        (["1.234"], {"decimal": ","}, [1234]),
        (["1.234"], {"decimal": "."}, [1.234]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["01/02/2024"], {"dayfirst": True}, [date(2024, 2, 1)]),
        (["01/02/2024", "3.4.99"], {"dayfirst": False}, [date(2024, 1, 2), date(1999, 3, 4)]),
        (["2", "2", "2", "2", "2", "2", "2", " -999"], {"null_values": ["-999"]}, [2] * 7 + [None]),
        (["?", "-999", "4"], {"null_values": ["?", "-999"]}, [None, None, 4]),
    ],
)
def test_conventions_with_semicolons(saved, cells, options, values):
    assert column(saved, cells, ";", **options).to_pylist() == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("n,d\n1,01/01/2024\n2,01/02/2024\n", "line 3: '01/02/2024' in column 'd' .*month.*dayfirst=True"),
        ("a;b\nx;5\ny;1.234\n", "line 3: '1.234' in column 'b' may be 1.234 or 1234.*decimal="),
        ("a;b\nx;1,234\n", "'1,234' in column 'b' may be 1234 or 1.234.*decimal="),
        ('a,b\nx,"1,234"\n', "decimal="),
        ("a\tb\nx\t45\ny\t1.200\n", "line 3: '1.200' in column 'b' may be 1.2 or 1200.*decimal="),
        ('a,b\n"1,234",x\n17,y\n"12,500",z\n', "line 2: '1,234' .* may be 1234 or 1.234.*decimal="),
        ("a;b;c\n1.5;2,5;1.234\n", "column 'c'.*decimal="),
    ],
)
def test_a_doubt_names_its_option(saved, load, store, content, message):
    with pytest.raises(cd.ConversionError, match=message):
        load(saved(content))
    assert store.ls() == []


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("a;b\n2,5;1.234\n", [2.5, 1234]),
        ("a;b\n2,5;1,234\n", [2.5, 1.234]),
        ("a;b\n2.5;1.234\n", [2.5, 1.234]),
        ('a,b\n2.5,"1,234"\n', [2.5, 1234]),
        ("a\tb\n2\t1.234\n", [2, 1.234]),
        ("a,b\n1/31/2024,1/2/2024\n", [date(2024, 1, 31), date(2024, 1, 2)]),
    ],
)
def test_other_columns_settle_a_doubt(saved, content, values):
    assert list(files.read(saved(content)).to_pylist()[0].values()) == values


@pytest.mark.parametrize(
    ("cells", "type", "values"),
    [
        (["1.50", "NA"], "string", ["1.50", "NA"]),
        (["007", "3.0", "NA"], np.int16, [7, 3, None]),
        (["007.5", "1,000.25"], "float32", [7.5, 1000.25]),
        (["(0.25)", "1,000.5-", "3"], float, [-0.25, -1000.5, 3]),
        (["$3.50 ", "($1,234.00)", "-$2", " $ 7.25"], float, [3.5, -1234, -2, 7.25]),
        (["12\u00a0€", "-3€"], int, [12, -3]),
        (["25%", "-0.7 %", "(1,200%)"], float, [0.25, -0.007, -12]),
        (["12.5%"], pa.decimal128(8, 3), [Decimal("0.125")]),
        (["9007199254740993"], float, [2.0**53]),
        (["0.10", "1,000.05"], pa.decimal128(8, 2), [Decimal("0.10"), Decimal("1000.05")]),
        (["1", "0"], bool, [True, False]),
        (["b", "a", "b"], "category", ["b", "a", "b"]),
        (["2024-01-05 08:30:00 UTC"], "timestamp[us, tz=UTC]", [datetime(2024, 1, 5, 8, 30, tzinfo=UTC)]),
        (["13/01/2024"], "timestamp[ms]", [datetime(2024, 1, 13)]),
    ],
)
def test_given_types(saved, load, cells, type, values):
    path = saved("v,key\n" + "".join(f'"{cell}",k\n' for cell in cells))
    assert load(path, types={"v": type}, block_size=8)["v"].to_pylist() == values


@pytest.mark.parametrize(
    ("cell", "type"), [("300", "int8"), ("2.5", int), ("0x10", int), ("1e300", "float32"), ("x", "date")]
)
def test_a_value_that_does_not_fit_a_given_type(saved, cell, type):
    with pytest.raises(cd.ConversionError, match=f"line 4: '{cell}' in column 'v' cannot be read as"):
        files.read(saved(f"key,v\nk,\n\nk,{cell}\nk,\n"), types={"v": type})


@pytest.mark.parametrize("block_size", [8, 4096])
@pytest.mark.parametrize("cells", [("€3", "$4"), ("$3", "4 £"), ("£3", "4%")])
def test_a_column_has_one_currency(saved, load, cells, block_size):
    path = saved("key,v\nk,{}\nk,5\nk,{}\n".format(*cells))
    with pytest.raises(cd.ConversionError, match=r"line [24]: .* in column 'v'.*only one currency"):
        load(path, types={"v": float}, block_size=block_size)


@pytest.mark.parametrize("block_size", [8, 4096])
def test_prices_have_the_decimal_mark_of_the_other_columns(saved, load, block_size):
    path = saved("v;share\n1.234 €;0,5\n2.500 €;0,25\n")
    assert load(path, types={"v": float}, block_size=block_size)["v"].to_pylist() == [1234, 2500]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-01T00:00:00+02:00", "2024-01-01T00:00:00"],
        ["2024-01-01 00:00:00.5Z", "2024-01-01 00:00:00.5"],
        ["2024-01-01T00:00:00", "2024-01-01T25:00:00"],
        ["5 Mar 2024", "31 Feb 2024"],
    ],
)
def test_dates_that_fit_no_one_type_stay_text(saved, cells, step):
    assert column(saved, cells[::step]).to_pylist() == cells[::step]


@pytest.mark.parametrize(
    ("cells", "delimiter", "decimal", "number"),
    [
        (["7", "2,10", "2,1"], "\t", ",", 2.1),
        (["7", "2,10"], "|", ",", 2.1),
        (["104", "101,102,103"], ",", ".", 101_102_103),
        (["", "10.100.200.201", "192.168.100.200"], ";", ",", 10_100_200_201),
    ],
)
def test_a_list_of_ids_or_an_address_is_not_taken_for_a_number(saved, cells, delimiter, decimal, number):
    with pytest.raises(
        cd.ConversionError, match=f"line 3: '{cells[1]}' .* list.*decimal='{decimal}'.*types="
    ):
        column(saved, cells, delimiter)
    assert column(saved, cells, delimiter, types={"v": str})[1].as_py() == cells[1]
    assert column(saved, cells, delimiter, decimal=decimal)[1].as_py() == number


def test_fractions_that_no_list_could_hold_show_the_decimal_comma(saved):
    assert column(saved, ["2,10", "1,05"], "\t").to_pylist() == [2.1, 1.05]
    assert files.read(saved("a\tb\n2,10\t-0,5\n")).to_pylist() == [{"a": 2.1, "b": -0.5}]


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
@pytest.mark.parametrize("others", [{}, {"n": [5, None]}, {"word": ["x", "y"]}])
@pytest.mark.parametrize(
    "texts", [["1.10", "1.1"], ["12", None], ["true", "False"], ["1e5", "NA"], ["-1", "007"], ["\\N", "inf"]]
)
def test_written_text_is_read_back_as_text(tmp_path, load, texts, others, suffix):
    files.write({"v": texts, **others}, path := tmp_path / f"t.{suffix}")
    assert load(path).to_pydict() == {"v": texts, **others}


TEXTS = st.sampled_from(
    [None, "1.10", "7", "NA", "\\N", "None", "true", "DE", "x y", 'a"b', "a,b", "a\nb", " "]
)


@settings(max_examples=60)
@given(
    rows=st.lists(st.tuples(TEXTS, TEXTS, st.sampled_from([None, 3, 0.5])), min_size=1, max_size=5),
    width=st.integers(1, 3),
    block_size=st.integers(1, 40),
)
def test_a_written_table_is_read_back_whatever_its_blocks(tmp_path, rows, width, block_size):
    columns = dict(zip(["s", "t", "n"][:width], map(list, zip(*rows, strict=True)), strict=False))
    files.write(columns, path := tmp_path / "t.csv")
    assert files.read(path, block_size=block_size).to_pydict() == columns


@pytest.mark.parametrize(
    ("content", "row"),
    [
        ('"v","n"\n"1.10",5\n', ["1.10", 5]),
        ('"v","n"\n"1.10","5"\n', [1.1, 5]),
        ('v,n\n"1.10","x"\n', [1.1, "x"]),
        ('v,n\n"1,234.5",5\n', [1234.5, 5]),
        ('"v","n"\n"2024-01-05",5\n', [date(2024, 1, 5), 5]),
    ],
)
def test_quotes_mark_digits_as_text_only_where_a_writer_chose_them(saved, content, row):
    assert list(files.read(saved(content)).to_pylist()[0].values()) == row


@pytest.mark.parametrize(("decimal", "values"), [(".", [1234, 17, 12500]), (",", [1.234, 17, 12.5])])
def test_decimal_settles_quoted_commas(saved, decimal, values):
    assert column(saved, ["1,234", "17", "12,500"], decimal=decimal).to_pylist() == values


def test_a_clean_file_gives_what_pyarrow_gives(tmp_path, load):
    rng = np.random.default_rng(0)
    table = pa.table(
        {
            "f": pa.array(
                rng.normal(size=5000) * 10.0 ** rng.integers(-30, 30, 5000), mask=rng.random(5000) < 0.1
            ),
            "g": rng.random(5000),
            "i": rng.integers(-(2**62), 2**62, 5000),
            "s": rng.choice(["a", 'b "c"', "d,e"], 5000),
            "t": rng.integers(0, 2**31, 5000).astype("M8[s]"),
        }
    )
    pyarrow.csv.write_csv(table, tmp_path / "t.csv")
    assert load(tmp_path / "t.csv", block_size=20_000).equals(table)
    assert pyarrow.csv.read_csv(tmp_path / "t.csv").equals(table)


def test_every_chunk_of_a_stream_has_the_final_types(saved):
    path = saved("a,b\n" + "1,\n" * 50 + "2.5,x\n")
    chunks = list(files.read(path, stream=True, block_size=30))
    assert len(chunks) > 3
    assert pa.concat_tables(chunks).to_pydict() == {"a": [1] * 50 + [2.5], "b": [None] * 50 + ["x"]}


CELLS = [
    "",
    "1",
    "0",
    "-3",
    "2.5",
    "1.234",
    "1,234",
    "2,5",
    "007",
    "+7",
    "NA",
    " 4",
    "1e3",
    "inf",
    "x",
    "true",
]
CELLS += ["9007199254740993", "2024-01-02", "01/02/2024", "13/02/2024", "02/13/2024", "2024-01-02 03:04"]


@settings(max_examples=50)
@given(cells=st.lists(st.sampled_from(CELLS), min_size=1, max_size=4), delimiter=st.sampled_from(";\t"))
def test_neither_blocks_nor_the_order_of_rows_change_a_value(tmp_path, cells, delimiter):
    def outcome(cells, block_size):
        rows = "".join(f"k{delimiter}{cell}\n" * 5 for cell in cells)
        (tmp_path / "t.csv").write_text(f"key{delimiter}v\n{rows}")
        try:
            values = files.read(tmp_path / "t.csv", header=True, block_size=block_size)["v"]
        except cd.ConversionError as error:
            return str(error).rpartition(": ")[2]
        return values.type, dict(zip(cells, values.to_pylist()[::5], strict=True))

    assert outcome(cells, None) == outcome(cells, 6) == outcome(cells[::-1], 6)


@pytest.mark.parametrize(("last", "first"), [("1.5", 1.0), ("007", "1"), ("", 1)])
@pytest.mark.parametrize("rows", [20_000, 100_000], ids=["in the first block", "in a later one"])
def test_the_start_of_a_large_file_does_not_fix_a_type(saved, load, rows, last, first):
    lines = ["1,a\n"] * 100_001
    lines[rows] = f"{last},a\n"
    values = load(saved("v,w\n" + "".join(lines)), block_size=200_000)["v"].to_pylist()
    assert (len(values), repr(values[0])) == (len(lines), repr(first))
    assert values[rows] == (type(first)(last) if last else None)


@pytest.mark.parametrize("block_size", [None, 256])
@pytest.mark.parametrize("others", [{}, {"id": list(range(403)), "n": [None] * 400 + [1, 2, 3]}])
@pytest.mark.parametrize("texts", [["1.10", "2", None], ["123", "NA", "4"], ["true", None, "false"]])
def test_written_digits_stay_text_below_many_empty_rows(tmp_path, load, others, texts, block_size):
    table = pa.table({**others, "code": [None] * 400 + texts})
    files.write(table, path := tmp_path / "t.csv")
    assert load(path, block_size=block_size).equals(table)


def test_late_digits_are_numbers_if_all_has_quotes_or_a_type_is_given(saved):
    assert files.read(saved('"a","n"\n' + '"x",""\n' * 200 + '"y","7"\n'))["n"][-1].as_py() == 7
    assert files.read(saved("a,n\n" + "x,\n" * 200 + 'y,"7"\n'), types={"n": int})["n"][-1].as_py() == 7


@pytest.mark.parametrize("options", [{}, {"types": {"born": "date"}}, {"block_size": 16}])
def test_a_year_of_two_digits_whose_century_programs_disagree_on(saved, options):
    content = "born,n\n31/12/1960,1\n31/12/49,2\n31/12/69,3\n"
    years = [day.year for day in files.read(saved(content), dayfirst=True, **options)["born"].to_pylist()]
    assert years == [1960, 2049, 1969]
    message = "line 5: '31/12/65' in column 'born' may be 2065-12-31 or 1965-12-31.*four digits"
    with pytest.raises(cd.ConversionError, match=message):
        files.read(saved(content + "31/12/65,4\n"), dayfirst=True, **options)
