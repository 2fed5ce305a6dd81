"""Words such as NA in a column of text."""

import pyarrow as pa
import pytest

import crossdock as cd
import crossdock_files as files

pytestmark = pytest.mark.parametrize("block_size", [None, 1])


@pytest.mark.parametrize(
    ("rows", "options", "texts"),
    [
        ("male,1\nNA,2\nNone,NA\n", {}, ["male", None, "None"]),
        ("male,NULL\nNULL,2\nNA,3\n", {}, ["male", None, "NA"]),
        ("N14228,1\nNA,NA\n", {}, ["N14228", None]),
        ("JFK,1\nNA,NA\n", {}, ["JFK", None]),
        ("male,1\nNA,NA\n", {"types": {"s": "category"}}, ["male", None]),
        ("male,1\nNA,2\nx,NA\n", {"columns": ["s"]}, ["male", None, "x"]),
        ("male,1\n\\N,2\n", {}, ["male", None]),
        ("DE,1\nNA,2\n", {}, ["DE", "NA"]),
        ("male,1\nNA,NA\nx,many\n", {}, ["male", "NA", "x"]),
        ("male,1\nNA,NA\n?,2\n", {"null_values": ["?"]}, ["male", "NA", None]),
        ('"male","1"\n"NA","NA"\n', {}, ["male", None]),
        ('"DE",1\n"NA",NA\nNA,2\n', {}, ["DE", "NA", None]),  # as R writes Namibia and a null
        ('"male",1\nNA,2\n', {}, ["male", None]),
    ],
)
def test_a_word_is_null_in_text_if_the_file_uses_it_so(saved, load, rows, options, texts, block_size):
    path, options = saved(f"s,n\n{rows}"), options | {"block_size": block_size}
    assert load(path, **options)["s"].to_pylist() == texts
    assert pa.concat_tables(files.read(path, stream=True, **options))["s"].to_pylist() == texts


def test_files_that_are_read_together_have_the_same_nulls(saved, block_size):
    paths = [saved("s,n\nmale,1\nNA,2\n", "1.csv"), saved("s,n\nmale,3\nmale,NA\n", "2.csv")]
    assert files.read(paths, block_size=block_size)["s"].to_pylist() == ["male", None, "male", "male"]


@pytest.mark.parametrize("columns", [None, ["land"]])
@pytest.mark.parametrize("code", ["DE", "EMEA"])
def test_na_among_codes_needs_a_choice(saved, load, code, columns, block_size):
    path, options = saved(f"land,n\nNA,1\n{code},NA\n"), {"columns": columns, "block_size": block_size}
    with pytest.raises(cd.ConversionError, match=r"line 2: 'NA' .* column 'land' .*null_values=\[\]"):
        load(path, **options)
    assert load(path, null_values=[], **options)["land"].to_pylist() == ["NA", code]
    assert load(path, null_values=["NA"], **options)["land"].to_pylist() == [None, code]
    assert load(path, columns=["n"])["n"].to_pylist() == [1, None]
