"""Text that a spreadsheet would run."""

import csv

import pyarrow as pa
import pytest

import crossdock as cd
import crossdock_files as files

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", '=A1&",x"', " =1", "\t1", "\r1", "\uff1d1"]
TABLE = pa.table({"=name": [*FORMULAS, "a=b\n=c"], "n": range(-5, 5)})


def cells(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
@pytest.mark.parametrize("as_categories", [False, True])
def test_text_is_escaped_on_request_and_numbers_never(tmp_path, suffix, as_categories):
    table = TABLE.set_column(0, "=name", TABLE[0].dictionary_encode()) if as_categories else TABLE
    files.write(table, path := tmp_path / f"t.{suffix}", escape_formulas=True)
    texts = [*(f"'{text}" for text in FORMULAS), "a=b\n=c"]
    assert cells(path) == [["'=name", "n"], *([text, str(n)] for n, text in enumerate(texts, -5))]


@pytest.mark.parametrize(("header", "named"), [(True, "the header has '=name'"), (False, r"has '=1\+1'")])
def test_such_text_needs_a_choice(tmp_path, header, named):
    files.write(TABLE, path := tmp_path / "t.csv", header=header, escape_formulas=False)
    with pytest.raises(cd.ConversionError, match=f"{named}.*escape_formulas=True.*escape_formulas=False"):
        files.write(iter(TABLE.slice(0, 4).to_batches(2)), path, header=header)
    assert [row[0] for row in cells(path)[header:]] == TABLE[0].to_pylist()


def test_text_that_runs_nothing_needs_no_choice(tmp_path):
    texts = ["a-b", "-", "-1.5", "+4930123456"]
    files.write({"s": texts, "n": [-1] * 4}, path := tmp_path / "t.csv")
    assert files.read(path)["s"].to_pylist() == texts
