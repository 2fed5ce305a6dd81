"""`types=` for files that state their own."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import crossdock as cd
import crossdock_files as files
from crossdock_files._formats.columnar import parquet

CATEGORY = pa.dictionary(pa.int32(), pa.string())
TOWNS = ["Oslo", None, "Rome", "Oslo", "Bern"] * 40


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "orc"])
@pytest.mark.parametrize("text", [pa.string(), pa.large_string()])
def test_text_becomes_categories_and_numbers_narrow(tmp_path, suffix, text):
    table = pa.table({"town": pa.array(TOWNS, text), "n": range(200), "x": [0.5, np.inf] * 100})
    files.write(table, path := tmp_path / f"t.{suffix}")
    how = {"types": {"town": "category", "n": "uint8", "x": "float32"}, "block_size": 1000}
    for found in (files.read(path, **how), cd.get(files.ingest(path, **how))):
        assert found.schema.types == [CATEGORY, pa.uint8(), pa.float32()]
        assert found.to_pydict() == table.to_pydict()


def test_text_of_many_values_is_not_repeated_in_each_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_MOST_CODED", 1000)
    table = pa.table({"id": list(map(str, range(5000)))})
    pq.write_table(table, path := tmp_path / "t.parquet", use_dictionary=False)
    column = files.read(path, types={"id": "category"}, block_size=1000)["id"]
    assert column.num_chunks > 10
    assert sum(len(chunk.dictionary) for chunk in column.chunks) == 5000


def test_a_frame_keeps_its_index_and_the_order_of_its_categories(tmp_path):
    sizes = pd.Categorical(["S", "L"], ["S", "M", "L"], ordered=True)
    frame = pd.DataFrame({"town": pd.array(["Oslo", None], "string"), "size": sizes}, index=[7, 3])
    frame.to_parquet(path := tmp_path / "t.parquet")
    found = files.read(path, types={"town": "category", "size": "category"}).to_pandas()
    assert found.index.tolist() == [7, 3]
    assert found["town"].cat.categories.tolist() == ["Oslo"]
    assert found["size"].dtype == sizes.dtype


@pytest.mark.parametrize(
    ("values", "types", "message"),
    [
        ([1, 300], {"x": "int8"}, "'x' does not fit int8, which types= asks for"),
        ([0.5], {"x": "int64"}, "'x' does not fit int64"),
        ([2**24 + 1], {"x": "float32"}, "'x' does not fit float"),
        ([1e300], {"x": "float32"}, "a number is too large"),
        (["007"], {"x": "int64"}, "is string, which types= cannot make int64"),
        ([7], {"x": "category"}, "is int64, which types= cannot make"),
        ([7], {"y": "int8"}, "there is no column 'y', which types= names"),
    ],
)
def test_a_type_that_would_change_a_value_is_refused(tmp_path, values, types, message):
    files.write(pa.table({"x": values}), path := tmp_path / "t.parquet")
    with pytest.raises(cd.ConversionError, match=message):
        files.ingest(path, types=types)
