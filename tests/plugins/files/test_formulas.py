"""Text that a spreadsheet would run."""

import csv

import pyarrow as pa
import pytest

import crossdock_files as files

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", '=A1&",x"', " =1", "\t1", "\r1", "\uff1d1"]
TABLE = pa.table({"=name": [*FORMULAS, "a=b\n=c"], "n": range(-5, 5)})


def cells(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
@pytest.mark.parametrize("as_categories", [False, True])
def test_text_is_escaped_on_request_and_numbers_never(tmp_path, caplog, suffix, as_categories):
    table = TABLE.set_column(0, "=name", TABLE[0].dictionary_encode()) if as_categories else TABLE
    files.write(table, path := tmp_path / f"t.{suffix}", escape_formulas=True)
    texts = [*(f"'{text}" for text in FORMULAS), "a=b\n=c"]
    assert cells(path) == [["'=name", "n"], *([text, str(n)] for n, text in enumerate(texts, -5))]
    assert not caplog.records


@pytest.mark.parametrize(("header", "named"), [(True, "the header has '=name'"), (False, "has '=1+1'")])
def test_without_the_option_the_text_is_kept_and_pointed_out_once(tmp_path, caplog, header, named):
    files.write(TABLE, silent := tmp_path / "silent.csv", header=header, escape_formulas=False)
    assert [row[0] for row in cells(silent)[header:]] == TABLE[0].to_pylist()
    files.write({"n": [-1], "s": ["a-b"]}, tmp_path / "harmless.csv")
    assert not caplog.records
    files.write(iter(TABLE.to_batches(2)), path := tmp_path / "t.csv", header=header)
    assert path.read_bytes() == silent.read_bytes()
    (record,) = caplog.records
    assert named in record.getMessage()
    assert "escape_formulas=True" in record.getMessage()
