"""Which row is the header. A doubt is an error, and no line that could be data is skipped."""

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
        ("name,age\nAl,3\n\nc,d,e\n3,4,5\n6,7,8\n", 1, 4, ["c", "d", "e"]),
        ("Report,Sales,\nExported,2024-01-31,\n,,\nc,d,e\n3,4,5\n", 1, 4, ["c", "d", "e"]),
        ("n\n1\n2\n\nc,d,e\n3,4,5\n6,7,8\n", 1, 5, ["c", "d", "e"]),
        ("address\nMain St,Rome,IT\nHigh St,Oslo,NO\n", 1, 2, ["Main St", "Rome", "IT"]),
        ("Who,What\nname,age\nAl,3\nBo,4\n", 1, 2, ["name", "age"]),
        ("Sales, Europe\nname,city\nAl,Rome\n", 1, 2, ["name", "city"]),
        ("# made,today\nname,city\nAl,Rome\n", 1, 2, ["name", "city"]),
        ("Sales,Europe\n\nname,city\nAl,Rome\n", 1, 3, ["name", "city"]),
    ],
)
def test_a_later_row_that_may_be_the_header(saved, content, first, second, names):
    path = saved(content)
    with pytest.raises(cd.ConversionError, match=f"line {first}: .* line {second}.*skip_rows={second - 1} "):
        files.read(path)
    assert files.read(path, skip_rows=second - 1).column_names == names


@pytest.mark.parametrize(("content", "line"), [(TWO_TABLES, 11), (WIDER_BELOW, 4)])
def test_a_stated_header_drops_no_wider_rows(saved, content, line):
    with pytest.raises(cd.ConversionError, match=f"line {line}: .* has 3 fields"):
        files.read(saved(content), header=True)


@pytest.mark.parametrize(
    "top", ["Towns\n\n", "Towns,\n,\n", "# by hand\n", "# by hand\nTowns\nof Europe\n\n"]
)
def test_a_title_above_text_is_skipped_if_it_is_set_apart(saved, top):
    table = files.read(saved(f"{top}name,city\nAl,Rome\nBo,Oslo\n"))
    assert table.to_pydict() == {"name": ["Al", "Bo"], "city": ["Rome", "Oslo"]}


def test_a_comment_above_one_column_is_skipped(saved):
    assert files.read(saved("#note\n\nx\n1\n2\n")).to_pydict() == {"x": [1, 2]}


def test_a_blank_line_after_every_row_sets_no_title_apart(saved):
    assert files.read(saved("name,city\r\r\nAl,Rome\r\r\nBo,Oslo\r\r\n"))["name"].to_pylist() == ["Al", "Bo"]


@pytest.mark.parametrize(
    "content",
    ["ham,See you\nspam,Win\nham,Keys\n", "cat\ndog\ncat\n", "Ann,NA\nBo,3\nCy,4\n", "a,b\na,c\na,b\n"],
)
def test_a_first_row_that_is_like_those_below_is_not_taken_for_the_header(saved, load, content):
    with pytest.raises(cd.ConversionError, match=r"line 1: .* looks like data.*header=False"):
        load(path := saved(content))
    assert [len(load(path, header=header)) for header in (False, True)] == [3, 2]


def test_a_row_of_units_is_not_data(saved):
    with pytest.raises(cd.ConversionError, match="units, pass skip_rows=2 with names="):
        files.read(path := saved("n,mass\n,kg\n1,2.5\n2,3.5\n"))
    assert files.read(path, skip_rows=2, names=["n", "mass"])["mass"].to_pylist() == [2.5, 3.5]


@pytest.mark.parametrize("first", ["1,unknown", ",NA", "?,#N/A", ",$5"])
def test_a_first_row_of_data_may_lack_its_numbers(saved, first):
    assert len(files.read(saved(f"n,mass\n{first}\n1,2.5\n2,3.5\n"))) == 3


def test_a_name_may_recur_below_a_header_that_names_numbers(saved):
    assert files.read(saved("word,count\nthe,9\nword,2\n"))["word"].to_pylist() == ["the", "word"]


@pytest.mark.parametrize("block_size", [None, 50])
@pytest.mark.parametrize("header", ["a,b", ",a,b"])
def test_the_header_of_a_second_file_is_not_data(saved, header, block_size):
    part = f"{header}\n" + ("1," * header.count(",") + "2\n") * 120
    with pytest.raises(cd.ConversionError, match=f"line 122: the header '{header}' comes again"):
        files.read(saved(part * 2), block_size=block_size)


@pytest.mark.parametrize("delimiter", [",", "\t", " "])
@pytest.mark.parametrize("title", ["", "run 7\n"])
def test_the_header_of_savetxt_loses_its_mark(tmp_path, delimiter, title):
    path = tmp_path / "t.csv"
    np.savetxt(path, [[0.5, np.nan], [2.5, 3.5]], delimiter=delimiter, header=f"{title}a{delimiter}b")
    assert files.read(path, delimiter=delimiter).to_pydict() == {"a": [0.5, 2.5], "b": [None, 3.5]}


def test_a_mark_that_may_be_part_of_a_name_can_be_kept(saved):
    path = saved("# sold,price\n3,4\n")
    for options in ({"skip_rows": 0}, {"header": True}, {"types": {"# sold": "int8"}}):
        assert files.read(path, **options).column_names == ["# sold", "price"]
    assert files.read(saved("# of items,price\n3,4\n", "b.csv")).column_names == ["# of items", "price"]
    assert files.read(path).column_names == ["sold", "price"]
