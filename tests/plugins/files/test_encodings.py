"""Text comes as it was written: a code page is never guessed."""

import pytest

import crossdock as cd
import crossdock_files as files
from crossdock_files import _text

LAYOUTS = {"t.csv": "town\n{}\n", "t.tsv": "town\tn\n{}\t1\n", "t.json": '[\n{{"town": "{}"}}]'}


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-le"])
def test_unicode_needs_no_option(saved, name, encoding):
    path = saved(LAYOUTS[name].format("Győr 北京 🚢").encode(encoding), name)
    assert files.read(path, block_size=3)["town"].to_pylist() == ["Győr 北京 🚢"]


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize(
    ("encoding", "town"), [("cp1250", "Győr"), ("cp1252", "Köln"), ("shift_jis", "東京")]
)
def test_a_code_page_must_be_named(saved, load, name, encoding, town):
    path = saved(LAYOUTS[name].format(town).encode(encoding), name)
    with pytest.raises(cd.ConversionError, match=r"line 2: this is not utf-8 text.*encoding="):
        load(path)
    assert load(path, encoding=encoding, block_size=3)["town"].to_pylist() == [town]


def test_a_zero_in_a_value_does_not_make_the_file_utf16(saved):
    assert files.read(saved("a,b\nx\0,Müller\n")).to_pydict() == {"a": ["x\0"], "b": ["Müller"]}


def test_a_change_of_encoding_is_named_by_its_line(saved):
    path = saved(("a,b\n" + "é,1\n" * 150_000).encode() + "é,2\n".encode("cp1252"))
    with pytest.raises(cd.ConversionError, match=r"line 150002: this is not utf-8 text.*encoding="):
        files.read(path)


@pytest.mark.parametrize("step", range(1, 9))
def test_a_line_end_counts_once_wherever_a_step_of_the_count_ends(step, monkeypatch):
    monkeypatch.setattr(_text, "CACHED", step)
    for data in (b"a\r\nb\r\r\n\nc\r", b"\r\n\r\n\r\n", b"a\nb\n\n"):
        assert _text.count_lines(data) == len(data.splitlines())
