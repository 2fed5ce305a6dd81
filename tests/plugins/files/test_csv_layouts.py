"""A CSV file as people save it gives the table of a clean one."""

import csv
import io

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crossdock as cd
import crossdock_files as files

CLEAN = 'id,name,price\n1,Åsa,1.5\n2,"Lee, Ann",1234.25\n3,Zoë €,\n'
TABLE = pa.table({"id": [1, 2, 3], "name": ["Åsa", "Lee, Ann", "Zoë €"], "price": [1.5, 1234.25, None]})
GERMAN = "id;name;price\n1;Åsa;1,5\n2;Lee, Ann;1.234,25\n3;Zoë €;\n"

SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "utf-16 big-endian": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "semicolons": GERMAN,
    "tabs": CLEAN.replace(",", "\t").replace("Lee\t", "Lee,"),
    "pipes": CLEAN.replace(",", "|").replace("Lee|", "Lee,"),
    "excel's hint": "sep=;\n" + GERMAN,
    "title": "Sales\n" + CLEAN,
    "title and gap": "Sales, by name\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "comment": "# made by hand\n" + CLEAN,
    "group names": ",Customer,\n" + CLEAN,
    "empty rows": "\n\n" + CLEAN.replace("\n2", "\n\n  \n2") + ",,\n , , \n\n",
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "spaces": 'id, name, price\n1, Åsa, 1.5\n2, "Lee, Ann", 1234.25\n3, Zoë €, \n',
    "all quoted": '"id","name","price"\n"1","Åsa","1.5"\n"2","Lee, Ann","1,234.25"\n"3","Zoë €",""\n',
    "all at once": ("Umsätze;;\n;;\n" + GERMAN + ";;\n").replace("\n", "\r\n").encode("utf-8-sig"),
}


@pytest.mark.parametrize("block_size", [None, 7])
@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_as_people_save_it(saved, load, content, block_size):
    assert load(saved(content), block_size=block_size).equals(TABLE)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a,b", {}, {"a": [], "b": []}),
        ("1,x\n2,y\n", {"header": False}, {"column_1": [1, 2], "column_2": ["x", "y"]}),
        ("1,\n2,\n", {"header": False}, {"column_1": [1, 2], "column_2": [None, None]}),
        ("1,x\n", {"names": ["n", "s"]}, {"n": [1], "s": ["x"]}),
        ("a,b\n1,x\n", {"names": ["n", "s"], "header": True}, {"n": [1], "s": ["x"]}),
        ("1,2\n3,4\n", {"header": True}, {"1": [3], "2": [4]}),
        (",a\n0,5\n1,6\n", {}, {"column_1": [0, 1], "a": [5, 6]}),
        (",0,1\n0,5,6\n", {}, {"column_1": [0], "0": [5], "1": [6]}),
        ("a,,c\nx,y,z\n", {}, {"a": ["x"], "column_2": ["y"], "c": ["z"]}),
        ("a,,\n1,2,3\n4,5,6\n", {}, {"a": [1, 4], "column_2": [2, 5], "column_3": [3, 6]}),
        ("a,a,a_2\n1,2,3\n", {}, {"a": [1], "a_3": [2], "a_2": [3]}),
        ("id,2019\n1,5\n", {}, {"id": [1], "2019": [5]}),
        ("land,2019,2020\nNorway,5,6\n", {}, {"land": ["Norway"], "2019": [5], "2020": [6]}),
        ("label,0,1,2\n7,5,6,8\n", {}, {"label": [7], "0": [5], "1": [6], "2": [8]}),
        ("#id,x\n1,2\n", {}, {"#id": [1], "x": [2]}),
        ('"two\nlines",b\n1,2\n', {}, {"two\nlines": [1], "b": [2]}),
        ("text\na; b\nplain\nmore\nx|y\n", {}, {"text": ["a; b", "plain", "more", "x|y"]}),
        ('a,b\n5" pipe,1\n"x ""y""\nz",2\n', {}, {"a": ['5" pipe', 'x "y"\nz'], "b": [1, 2]}),
        ('a,b\n"x\n,\n\ny",1\n,\n', {}, {"a": ["x\n,\n\ny"], "b": [1]}),
        ('a\tb\n"Hi" she said\t1\n', {"quoting": False}, {"a": ['"Hi" she said'], "b": [1]}),
        ("a,b\n x ,1\ny,2\n", {}, {"a": [" x ", "y"], "b": [1, 2]}),
        ("a,b\n\ufeffx,1\n", {}, {"a": ["\ufeffx"], "b": [1]}),
        ("Title\na,b\nx,y\n", {"skip_rows": 1}, {"a": ["x"], "b": ["y"]}),
        ("a,b\n1,2\n3,4\nSource: us\n\n", {"skip_footer": 1}, {"a": [1, 3], "b": [2, 4]}),
        ("a,b,c\nx,y\nu,v,w\n", {"pad_rows": True}, {"a": ["x", "u"], "b": ["y", "v"], "c": [None, "w"]}),
        ("a,b,c\nx,y\n1,2\n3,4\n", {"pad_rows": True, "columns": ["a"]}, {"a": ["x", "1", "3"]}),
        (
            'a,b\r\n"x,\ny"\r\n\r\nz,2\r\nw',
            {"pad_rows": True},
            {"a": ["x,\ny", "z", "w"], "b": [None, 2, None]},
        ),
        ("1\n2,3\n", {"pad_rows": True, "names": ["a", "b"]}, {"a": [1, 2], "b": [None, 3]}),
        ("a,b\n1,x,\n1,y,\n", {}, {"a": [1, 1], "b": ["x", "y"]}),
        ("a b\n1 2\n", {"delimiter": " "}, {"a": [1], "b": [2]}),
        ("a,b,c\n1,,3\n,5,\n", {"columns": ["c", "a"]}, {"c": [3, None], "a": [1, None]}),
        ("имя,n\nЮлия,1\n".encode("cp1251"), {"encoding": "cp1251"}, {"имя": ["Юлия"], "n": [1]}),
    ],
)
@pytest.mark.parametrize("block_size", [None, 3])
def test_layouts(saved, store, content, options, expected, block_size):
    table = files.read(saved(content), block_size=block_size, **options)
    assert list(table.to_pydict().items()) == list(expected.items())
    assert store.get(files.ingest(saved(content), block_size=block_size, **options)).equals(table)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",,\n,,\n", "only empty rows"),
        ("1,2\n3,4\n", "line 1: '1,2' looks like data.*header=False"),
        ("unknown,5\n1,2\n3,4\n", "looks like data"),
        ("Ann,30\nBo,41\n", "looks like data"),
        ("1,NA,NA\n2,3,4\n5,6,7\n", "looks like data"),
        ("names\nLee, Ann\nKim, Bo\n", "the header may be 'names'.*skip_rows=1"),
        ("price\n1,5\n2,5\n", "one name fewer than '1,5'.*delimiter="),
        ("name,city,note\nAl,Rome\nBo,Oslo,x\n", "line 2: 'Al,Rome' has 2 fields.*pad_rows=True"),
        ("a,b\nx,y,z\nx,v,w\nr,s,t\n", "line 2: 'x,y,z' has 3 fields"),
        ('a,b\r\n"x\r\ny",2\r\n\r\n3\r\n4,5\r\n', "line 5: '3' has 1 field, but the table has 2"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3: a quote opens here and never closes"),
        ('a,b\n1,"x\n2,"y"\n', "line 2: .* goes on after its closing quote.*quoting=False"),
        ("a,b\n1,2\n".encode("utf-16")[:-1], "not utf-16 text"),
        (b"PAR1\x15\x00\x00\xff\xfe\x81\x01", "not a text file"),
        ('a,"b\n1,2\n3,4\n', "line 1: a quote opens here and never closes"),
    ],
)
@pytest.mark.parametrize("block_size", [None, 5])
def test_faults_are_named(saved, content, message, block_size):
    with pytest.raises(cd.ConversionError, match=f"data.csv.*{message}"):
        files.read(saved(content), block_size=block_size)


def test_padding_never_cuts_a_long_row(saved):
    with pytest.raises(cd.ConversionError, match="line 4: '4,5,6' has 3 fields"):
        files.read(saved("a,b\n1\n2,3\n4,5,6\n"), pad_rows=True)


def test_spaces_may_separate_columns(saved):
    with pytest.raises(cd.ConversionError, match=r"line 1: 'a b' may name one column or several"):
        files.read(path := saved("a b\n1 2\n3 4\n"))
    assert files.read(path, delimiter=",").to_pydict() == {"a b": ["1 2", "3 4"]}
    assert files.read(saved("start time\n2024-01-05 10:00\n2024-01-06 11:00\n")).shape == (2, 1)


def test_a_message_does_not_pass_terminal_codes_on(saved):
    with pytest.raises(cd.ConversionError) as caught:
        files.read(saved("a,b\n1,2\n\x1b[2J\n", "\x1b[1m.csv"))
    assert "\x1b" not in str(caught.value)


@settings(max_examples=60)
@given(
    rows=st.lists(st.tuples(*[st.text('x,;"\n\r é', min_size=1, max_size=6)] * 2), min_size=1, max_size=8),
    delimiter=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n"]),
    block_size=st.integers(1, 60),
)
def test_what_pythons_writer_quotes_is_read_back(tmp_path, rows, delimiter, ending, block_size):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\r\n")
    for row in [("n", "a", "b"), *((at, *row) for at, row in enumerate(rows))]:
        writer.writerow(row)
        text.seek(text.tell() - 2)
        text.truncate()
        text.write(ending)
    (tmp_path / "t.csv").write_bytes(text.getvalue().encode())
    table = files.read(tmp_path / "t.csv", block_size=block_size)
    assert list(zip(*table.select(["a", "b"]).to_pydict().values(), strict=True)) == rows
