"""No row of a CSV file is lost, and no other line becomes one."""

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest

import crossdock as cd
import crossdock_files as files

pytestmark = pytest.mark.parametrize("block_size", [None, 1])


@pytest.mark.parametrize(
    ("content", "options", "line", "kept"),
    [
        ("a,b\n1,2\n,\n3,4\n", {}, 3, [1, None, 3]),
        ("a,b\r\n , \r\n\r\n1,2\r\n3,4\r\n,\r\n", {}, 2, [None, 1, 3, None]),
        ("a\tb\n1\t2\n\t\n3\t4\n", {"quoting": False}, 3, [1, None, 3]),
        (",\n1,2\n3,4\n", {"names": ["a", "b"]}, 1, [None, 1, 3]),
        ("a\n1\n\n3\n", {}, 3, [1, None, 3]),
        ("a\r\n\r\n1\r\n \r\n3\r\n\r\n", {}, 2, [None, 1, None, 3, None]),
        ("a\r1\r\r3", {}, 3, [1, None, 3]),
        ("\n1\n3\n", {"names": ["a"]}, 1, [None, 1, 3]),
    ],
)
def test_an_empty_row_above_data_needs_a_choice(saved, load, content, options, line, kept, block_size):
    path, options = saved(content), options | {"block_size": block_size}
    with pytest.raises(cd.ConversionError, match=f"line {line}: the row is empty.*keep_empty_rows=True"):
        load(path, **options)
    assert load(path, keep_empty_rows=True, **options)["a"].to_pylist() == kept
    assert load(path, keep_empty_rows=False, **options)["a"].to_pylist() == [1, 3]


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("a,b\n1,2\n\n3,4\n,\n,\n", [1, 3]),
        ("a\n1\n3\n\n\n", [1, 3]),
        ('a,b\n1,2\n"",\n3,4\n', [1, None, 3]),
        ('a\n1\n""\n3\n', [1, None, 3]),
        ("a,b\n1,2\n,5\n3,4\n", [1, None, 3]),
        ('a\n"x\n\ny"\nz\n', ["x\n\ny", "z"]),
    ],
)
def test_other_gaps_need_none(saved, content, values, block_size):
    assert files.read(saved(content), columns=["a"], block_size=block_size)["a"].to_pylist() == values


def test_the_nulls_that_other_libraries_write_keep_their_place(tmp_path, block_size):
    table, path = pa.table({"a": [None, 1.5, None]}), tmp_path / "t.csv"
    pyarrow.csv.write_csv(table, path)
    assert files.read(path, keep_empty_rows=True, block_size=block_size).equals(table)
    table = table.append_column("b", table["a"])
    table.to_pandas().to_csv(path, index=False)
    assert files.read(path, keep_empty_rows=True, block_size=block_size).equals(table)


def test_an_empty_row_at_the_end_of_one_file_is_above_the_data_of_the_next(saved, block_size):
    paths = [saved("a,b\n1,2\n,\n", "1.csv"), saved("a,b\n", "2.csv"), saved("a,b\n3,4\n", "3.csv")]
    with pytest.raises(cd.ConversionError, match=r"1.csv', line 3: the row is empty"):
        files.read(paths, block_size=block_size)
    assert files.read(paths, keep_empty_rows=True, block_size=block_size)["a"].to_pylist() == [1, None, 3]


def test_a_fault_below_a_kept_blank_line_has_its_own_line(saved, block_size):
    with pytest.raises(cd.ConversionError, match="line 4: 'x'"):
        files.read(saved("a\n1\n\nx\n"), keep_empty_rows=True, types={"a": int}, block_size=block_size)


@pytest.mark.parametrize(
    ("content", "line", "name"),
    [
        ('id\ttitle\tyear\n1\t"Lost\t1999\n2\tNorth\t2001\n3\tOn 12"\t2005\n', 2, "t.tsv"),
        ('id|title\n1|Up\n2|"Lost\n3|On 12"\n', 3, "t.csv"),
        ('title\n"Lost\nNorth\nOn 12"\n', 2, "t.tsv"),
        ('id\t"title\n1\tLost\n2\tOn 12"\n3\tUp\n', 1, "t.tsv"),
    ],
)
def test_two_stray_quotes_swallow_no_rows(saved, load, content, line, name, block_size):
    with pytest.raises(cd.ConversionError, match=f"line {line}: quotes join .*quoting=False"):
        load(path := saved(content, name), block_size=block_size)
    assert len(load(path, quoting=False, block_size=block_size)) == 3
    assert len(load(path, quoting=True, block_size=block_size)) < 3


def test_text_of_several_lines_in_a_tsv_file_needs_no_option(tmp_path, block_size):
    frame = pd.DataFrame({"n": [1, 2], "text": ["one\ntwo", "a\tb\nc"]})
    frame.to_csv(path := tmp_path / "t.tsv", sep="\t", index=False)
    assert files.read(path, block_size=block_size).to_pydict() == frame.to_dict("list")


@pytest.mark.parametrize(
    ("field", "text"),
    [
        (r'"she said \"fine\", and left"', 'she said "fine", and left'),
        (r'"5\""', '5"'),
        (r'"a\",b"', 'a",b'),
        ('"\\"C:\\\\\\"\n\\\\"', '"C:\\"\n\\'),
    ],
)
def test_quotes_as_spark_escapes_them(saved, load, field, text, block_size):
    path = saved(f"n,s\n1,{field}\n2,\\\\host\\share\n")
    with pytest.raises(cd.ConversionError, match=r"line 2: .*backslashes=True"):
        load(path, block_size=block_size)
    assert load(path, backslashes=True, block_size=block_size)["s"].to_pylist() == [text, r"\\host\share"]


@pytest.mark.parametrize(("below", "count"), [("", 1), ("\n\n", 1), ("\n,\n,\n", 3)])
@pytest.mark.parametrize("label", ["Total", '"Grand total:"'])
def test_a_row_of_totals_needs_a_choice(saved, load, label, below, count, block_size):
    path = saved(f"shop,n\nKiel,1\nOslo,2\n{label},3{below}")
    with pytest.raises(cd.ConversionError, match=f"line 4: .* looks like totals. Pass skip_footer={count} "):
        load(path, block_size=block_size)
    assert load(path, skip_footer=count, block_size=block_size)["n"].to_pylist() == [1, 2]
    assert load(path, skip_footer=0, block_size=block_size)["n"].to_pylist() == [1, 2, 3]


@pytest.mark.parametrize("last", ["Total Recall,1990", "sum,noun"])
def test_a_last_row_that_only_starts_so_is_data(saved, last, block_size):
    assert len(files.read(saved(f"word,note\nUp,x\n{last}\n"), block_size=block_size)) == 2
