"""Batches need no private copy of a table that has spilled, or that lies in chunks."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa

import crossdock as cd
from support.processes import bytes_in, mapping_of


def test_the_matrix_of_a_spilled_table_spills_too(memory_path, tmp_path):
    store = cd.connect(f"{memory_path}/small", limit="1MiB", spill=tmp_path)
    values = np.arange(800_000, dtype="f4").reshape(-1, 8)
    store.put(pd.DataFrame(values).add_prefix("x").assign(y=1), name="table")
    x, _ = store.get("table", framework="numpy", label="y")
    np.testing.assert_array_equal(x, values)
    assert str(tmp_path) in mapping_of(x.ctypes.data, x.nbytes)
    used = bytes_in(tmp_path)
    pickled = pickle.dumps(store.get("table", framework="numpy", label="y", batch_size=5))
    np.testing.assert_array_equal(next(iter(pickle.loads(pickled)))[0], values[:5])
    assert (len(pickled) < 3000, bytes_in(tmp_path)) == (True, used)


def test_a_batch_of_chunked_text_copies_only_its_rows(store):
    text = pa.chunked_array([[f"{chunk}-{row}".ljust(500) for row in range(2000)] for chunk in range(8)])
    store.put(pa.table({"text": text, "row": np.arange(16_000)}), name="corpus")
    store.get(store.put(pa.table({"text": ["warm"]})), framework="numpy", batch_size=1)
    stored, pool, usual = (
        bytes_in(store.path),
        pa.proxy_memory_pool(pa.default_memory_pool()),
        pa.default_memory_pool(),
    )
    pa.set_memory_pool(pool)
    tracemalloc.start()
    try:
        batch = next(iter(store.get("corpus", framework="numpy", batch_size=16, shuffle=True)))
        private = tracemalloc.get_traced_memory()[1] + pool.max_memory()
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(usual)
        _POOLS.append(pool)
    assert batch["text"].tolist() == [text[row].as_py() for row in batch["row"]]
    assert private + bytes_in(store.path) - stored < text.nbytes / 4


_POOLS = []  # Arrow's buffers do not keep their pool alive
