"""From a file to shuffled batches of a split, in a store that has no room for the table."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import crossdock as cd
import crossdock_files
from crossdock_tables._frames.columns import table as tables
from support.processes import bytes_in


@pytest.mark.parametrize("spills", [False, True], ids=["on disk", "spilling"])
def test_a_file_is_split_coded_and_batched_block_by_block(memory_path, tmp_path, monkeypatch, spills):
    monkeypatch.setattr(tables, "WHOLE_BYTES", 100_000)
    monkeypatch.setattr(tables, "BLOCK_BYTES", 50_000)
    row = np.arange(40_000)
    size, town = np.sqrt(row), np.array(["Oslo", "Kiel", "Lund", "Bern"])[row // 10_000]
    parquet.write_table(pa.table({"size": size, "town": town, "row": row}), tmp_path / "rows.parquet", 5000)
    disk = tmp_path / "disk"
    store = cd.connect(f"{memory_path}/small", limit="64KiB", spill=disk) if spills else cd.connect(disk)
    crossdock_files.ingest(tmp_path / "rows.parquet", store=store, name="table", block_size=200_000)

    parts = store.split("table", [0.75, 0.25])
    coding = cd.tabular.coding(parts[0], label="row", scale=True)
    how = {"framework": "numpy", "label": "row", "like": coding, "batch_size": 512, "shuffle": "blocks"}
    used = bytes_in(disk)
    pickles = [pickle.dumps(batches) for batches in [store.get(part, **how) for part in parts]]
    found = [list(map(np.concatenate, zip(*pickle.loads(each), strict=True))) for each in pickles]

    training = size[found[0][1]]
    for x, y in found:
        np.testing.assert_allclose(x[:, 0], (size[y] - training.mean()) / training.std(), atol=1e-6)
        assert np.array(coding.categories["town"])[x[:, 1].astype(int)].tolist() == town[y].tolist()
    assert sorted(np.concatenate([y for _, y in found])) == row.tolist()
    matrix = len(row) * (2 * 4 + 8)
    assert matrix <= bytes_in(disk) - used < 1.2 * matrix
    assert max(map(len, pickles)) < 5000
