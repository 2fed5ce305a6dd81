"""Arrow's unions, on which some of Arrow's own calls fail or end the process."""

import pyarrow as pa
import pytest

import crossdock_files as files

CODES = pa.array([0, 1], pa.int8())
SPARSE = pa.UnionArray.from_sparse(CODES, [pa.array([1, 2]), pa.array(["a", "b"])])
DENSE = pa.UnionArray.from_dense(CODES, pa.array([0, 0], pa.int32()), [pa.array([1]), pa.array(["b"])])


@pytest.mark.parametrize("column", [SPARSE, DENSE, pa.ListArray.from_arrays([0, 0, 2], SPARSE)])
@pytest.mark.parametrize("lengths", [[0, 2, 0], [1], [0], []])
def test_batches_of_any_length(tmp_path, load, column, lengths):
    batch = pa.record_batch({"value": column})
    with pa.ipc.new_file(path := str(tmp_path / "t.arrow"), batch.schema) as writer:
        for length in lengths:
            writer.write_batch(batch.slice(0, length))
    files.write(files.read(path, stream=True), again := tmp_path / "again.arrow")
    for found in (load(path), load(again)):
        assert (found.schema, found.to_pylist()) == (batch.schema, batch.to_pylist()[: sum(lengths)])
