"""Arrow's unions, on which some of Arrow's own calls fail or end the process."""

import pyarrow as pa
import pytest

import crossdock as cd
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


@pytest.mark.parametrize("column", [SPARSE, DENSE, pa.ListArray.from_arrays([0, 0, 2], SPARSE)])
def test_a_reader_is_written(tmp_path, column):
    batch = pa.record_batch({"value": column})
    files.write(pa.RecordBatchReader.from_batches(batch.schema, [batch]), path := tmp_path / "t.arrow")
    assert files.read(path).to_pylist() == batch.to_pylist()


def test_lists_of_unions_that_have_no_items_as_text(tmp_path):
    batch = pa.record_batch({"value": pa.ListArray.from_arrays([0, 0, 2], SPARSE)})
    with pa.ipc.new_file(path := str(tmp_path / "t.arrow"), batch.schema) as writer:
        writer.write_batch(batch.slice(0, 1))
    table = pa.ipc.open_file(path).read_all()
    files.write(table, tmp_path / "t.jsonl")
    assert (tmp_path / "t.jsonl").read_text() == '{"value":[]}\n'
    files.write(table.slice(0, 0), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "value\n"
    with pytest.raises(cd.ConversionError, match=r"column 'value' holds .*union"):
        files.write(table, tmp_path / "t.csv")
