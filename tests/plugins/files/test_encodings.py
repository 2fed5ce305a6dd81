"""Text comes as it was written, and a guess at a code page is never silent."""

import json

import pytest

import crossdock as cd
import crossdock_files as files

WORDS = [
    ("cp1250", "Plzeň Přerov Děčín"),
    ("cp1250", "Wrocław Łódź Gdańsk"),
    ("cp1254", "Muğla Eskişehir Aydın"),  # noqa: RUF001
    ("cp1251", "Юлия Москва Пермь"),
    ("cp1253", "Αθήνα Πάτρα Νίκος"),
    ("gbk", "北京 上海 广州"),
    ("shift_jis", "東京 大阪 さとう"),
    ("cp1252", "Müller Straße Köln"),
    # chardet alone takes each of these for another code page.
    ("cp1252", "£5 £12 £7"),
    ("cp1252", "España"),
    ("cp1252", "Genève"),
    ("cp1252", "naïve"),
    ("cp1252", "½"),
]


@pytest.mark.parametrize(("encoding", "words"), WORDS)
@pytest.mark.parametrize("block_size", [None, 3])
def test_a_code_page_is_found_and_named(saved, caplog, encoding, words, block_size):
    path = saved(("name,n\n" + "".join(f"{word},3\n" for word in words.split())).encode(encoding))
    assert files.read(path, block_size=block_size, types={"name": str})["name"].to_pylist() == words.split()
    (record,) = caplog.records
    assert words.split()[0] in record.getMessage()
    assert "encoding=" in record.getMessage()
    caplog.clear()
    assert files.read(path, encoding=encoding, types={"name": str})["name"].to_pylist() == words.split()
    assert not caplog.records


def test_a_zero_in_a_value_does_not_make_the_file_utf16(saved):
    assert files.read(saved("a,b\nx\0,Müller\n".encode("cp1252"))).to_pydict() == {
        "a": ["x\0"],
        "b": ["Müller"],
    }


def test_json_has_code_pages_too(saved):
    rows = [{"town": town} for town in ("Plzeň", "Přerov", "Děčín")]
    path = saved(json.dumps(rows, ensure_ascii=False).encode("cp1250"), "t.json")
    assert files.read(path).to_pylist() == rows


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_the_encoding_may_show_only_at_the_end(saved, load, encoding):
    path = saved(("a,b\n" + "x,1\n" * 70_000 + "Müller,2\n").encode(encoding))
    assert load(path, block_size=40_000)["a"][-1].as_py() == "Müller"


@pytest.mark.parametrize("shift", range(3))
def test_utf8_is_known_wherever_a_sample_cuts_it(saved, caplog, shift):
    text = "x" * shift + "北" * 200_000
    assert files.read(saved(f"a,b\n{text},1\n"))["a"].to_pylist() == [text]
    assert not caplog.records


def test_a_change_of_encoding_is_named_by_its_line(saved):
    path = saved(("a,b\n" + "é,1\n" * 150_000).encode() + "é,2\n".encode("cp1252"))
    with pytest.raises(cd.ConversionError, match=r"line 150002: this is not utf-8 text.*encoding="):
        files.read(path)
