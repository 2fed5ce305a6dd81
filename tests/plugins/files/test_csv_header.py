"""Which row is the header. A doubt is an error, and no line that could be data is skipped unnamed."""

import numpy as np
import pytest

import crossdock as cd
import crossdock_files as files

TWO_TABLES = "a,b\n" + "1,2\n" * 8 + "\nc,d,e\n" + "3,4,5\n" * 50
WIDER_BELOW = "name,city\nAl,Rome\n\nBo,Paris,FR\nCy,Oslo,NO\n"


@pytest.mark.parametrize(
    ("content", "second", "expected"),
    [
        ("#CHROM\tID\nX\trs1\n1\trs2\n2\trs3\n", 2, {"#CHROM": ["X", "1", "2"], "ID": ["rs1", "rs2", "rs3"]}),
        (
            "# of items,name\nunknown,Al\n3,Bo\n4,Cy\n",
            2,
            {"# of items": ["unknown", "3", "4"], "name": ["Al", "Bo", "Cy"]},
        ),
        (
            "#,name\n#1,Al\n#2,Bo\n3,Cy\n4,Di\n",
            3,
            {"#": ["#1", "#2", "3", "4"], "name": ["Al", "Bo", "Cy", "Di"]},
        ),
        ("#id\nx\n1\n2\n", 2, {"#id": ["x", "1", "2"]}),
        (
            "name,,\nAl,x,y\nBo,z,w\n",
            2,
            {"name": ["Al", "Bo"], "column_2": ["x", "z"], "column_3": ["y", "w"]},
        ),
        ("land,2024\nPeru,high\nChad,low\n", 2, {"land": ["Peru", "Chad"], "2024": ["high", "low"]}),
    ],
)
def test_a_first_row_that_may_be_the_header(saved, content, second, expected):
    path = saved(content)
    with pytest.raises(
        cd.ConversionError, match=f"line 1: .* line {second}.*skip_rows=0.*skip_rows={second - 1}"
    ):
        files.read(path)
    assert files.read(path, header=True).to_pydict() == expected
    assert files.read(path, skip_rows=0).to_pydict() == expected


@pytest.mark.parametrize(
    ("content", "first", "second", "names"),
    [
        ("Report, 2024\nname,city\nAl,Rome\nBo,Oslo\n", 1, 2, ["name", "city"]),
        ("Report,2024\nname,age\nAl,3\nBo,4\n", 1, 2, ["name", "age"]),
        ("Sales, Europe\nname,age\nAl,3\nBo,4\n", 1, 2, ["name", "age"]),
        ("# made, by\nid,x\n1,2\n", 1, 2, ["id", "x"]),
        ("##v4\n#CHROM\tID\nX\trs1\n1\trs2\n2\trs3\n", 2, 3, ["X", "rs1"]),
        (TWO_TABLES, 1, 11, ["c", "d", "e"]),
        ("a,b,\n1,2,\n,,\nc,d,e\n3,4,5\n", 1, 4, ["c", "d", "e"]),
        (WIDER_BELOW, 1, 4, ["Bo", "Paris", "FR"]),
    ],
)
def test_a_later_row_that_may_be_the_header(saved, caplog, content, first, second, names):
    path = saved(content)
    with pytest.raises(cd.ConversionError, match=f"line {first}: .* line {second}.*skip_rows={second - 1} "):
        files.read(path)
    assert files.read(path, skip_rows=second - 1).column_names == names
    assert not caplog.records


@pytest.mark.parametrize(("content", "line"), [(TWO_TABLES, 11), (WIDER_BELOW, 4)])
def test_a_stated_header_drops_no_wider_rows(saved, content, line):
    with pytest.raises(cd.ConversionError, match=f"line {line}: .* has 3 fields"):
        files.read(saved(content), header=True)


@pytest.mark.parametrize("header", [None, True])
def test_skipped_lines_are_named_until_skip_rows_confirms_them(saved, caplog, header):
    path = saved("name,age\nAl,3\n\nc,d,e\n3,4,5\n6,7,8\n")
    table = files.read(path, skip_rows=3)
    assert not caplog.records
    assert files.read(path, header=header).equals(table)
    assert "skips line 1 ('name,age'), line 2 ('Al,3'). Pass skip_rows=3" in caplog.text


@pytest.mark.parametrize("top", ["Sales, Europe\n", "# made,today\n", "Sales,Europe\n\n"])
def test_a_header_that_reads_like_a_title_is_pointed_out(saved, caplog, top):
    assert files.read(saved(top + "name,city\nAl,Rome\n")).num_rows == 2
    assert "or 'name,city' on line" in caplog.text


def test_a_comment_above_one_column_is_named(saved, caplog):
    assert files.read(saved("#note\n\nx\n1\n2\n")).to_pydict() == {"x": [1, 2]}
    assert "skips line 1 ('#note')" in caplog.text


@pytest.mark.parametrize("delimiter", [",", "\t", " "])
@pytest.mark.parametrize("title", ["", "run 7\n"])
def test_the_header_of_savetxt_loses_its_mark(tmp_path, delimiter, title):
    path = tmp_path / "t.csv"
    np.savetxt(path, [[0.5, np.nan], [2.5, 3.5]], delimiter=delimiter, header=f"{title}a{delimiter}b")
    assert files.read(path, delimiter=delimiter).to_pydict() == {"a": [0.5, 2.5], "b": [None, 3.5]}


def test_a_mark_that_may_be_part_of_a_name_can_be_kept(saved, caplog):
    path = saved("# sold,price\n3,4\n")
    for options in ({"skip_rows": 0}, {"header": True}, {"types": {"# sold": "int8"}}):
        assert files.read(path, **options).column_names == ["# sold", "price"]
    assert files.read(saved("# of items,price\n3,4\n", "b.csv")).column_names == ["# of items", "price"]
    assert not caplog.records
    assert files.read(path).column_names == ["sold", "price"]
    assert "To keep the mark, pass skip_rows=0" in caplog.text
