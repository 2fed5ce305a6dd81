"""The chains of the core's test, also from ingested files, and read by `write` and by each framework."""

import tempfile

import jax
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import crossdock as cd
import crossdock_files as files
from crossdock_loader import Loader
from support import chains
from support.chains import operations, readers
from support.chains.readers import assert_cells, assert_gives, features, in_batches, x_of
from support.chains.values import names


def ingested(random):
    """In many blocks. Parquet keeps only the categories that are used."""
    table, store = operations.arrow_table(random), cd.connect()
    is_parquet = random.random() < 0.5 and not any(name.startswith("category") for name in names(table))
    with tempfile.NamedTemporaryFile(suffix=".parquet" if is_parquet else ".arrow") as file:
        if is_parquet:
            pq.write_table(table, file.name, row_group_size=5, use_compliant_nested_type=False)
        else:
            with pa.ipc.new_file(file.name, table.schema) as writer:
                writer.write_table(table, max_chunksize=5)
        handle = store.handle(files.ingest(file.name, block_size=random.choice([64, 10**6])))
    return operations.source(handle, table, f"{'Parquet' if is_parquet else 'Arrow'} file of {names(table)}")


def write(case, folder):
    """pyarrow and numpy read the files."""
    for value in (case.handle, cd.get(case.handle)):
        if case.is_table:
            files.write(value, folder / "table.parquet")
            assert_cells(pq.read_table(folder / "table.parquet"), case.model)
            files.write(value, folder / "table.arrow")
            assert_cells(pa.ipc.open_file((folder / "table.arrow").read_bytes()).read_all(), case.model)
        else:
            files.write(value, folder / "tensor.npy")
            assert_gives(np.load(folder / "tensor.npy"), case.model)


def polars(case, folder):
    if case.is_table:
        assert_cells(cd.get(case.handle, framework="polars").to_arrow(), case.model)


def datasets(case, folder):
    if case.is_table:
        assert_cells(cd.get(case.handle, framework="datasets").with_format("arrow")[:], case.model)


def xgboost(case, folder):
    if features(case) and len(case.model):
        matrix = cd.get(case.handle, framework="xgboost", like=readers.coding(case), dtype="float32")
        expected = readers.matrix(case).astype("f4")
        is_code = [not name.startswith("number") for name in features(case)]
        expected[(expected == -1) & is_code] = np.nan  # a null category stays missing
        stored, got = matrix.get_data().tocoo(), np.full(expected.shape, np.nan, "f4")
        got[stored.row, stored.col] = stored.data
        assert_gives(got, expected)


def whole_tensors(case, folder):
    """Partitions come as a dataset of rows."""
    if not case.is_table and case.model.dtype.kind in "biufc" and len(case.model):
        expected = case.model.astype(case.model.dtype.newbyteorder("="))
        for framework in ("torch", "tensorflow", "jax"):
            got = cd.get(case.handle, framework=framework)
            rows = got if hasattr(got, "shape") else [np.asarray(x_of(row)) for row in got]
            assert_gives(np.asarray(rows), expected)


SOURCES = [*operations.SOURCES, ingested, ingested]
READERS = [
    readers.get,
    write,
    polars,
    datasets,
    xgboost,
    whole_tensors,
    *map(in_batches, ("torch", "tensorflow", "jax", "sklearn")),
    in_batches("loader", Loader),
]


@pytest.mark.parametrize("seed", chains.seeds(40))
def test_a_chain_gives_each_framework_what_its_model_does(seed, tmp_path):
    with jax.enable_x64():
        chains.check(seed, READERS, tmp_path, SOURCES)
