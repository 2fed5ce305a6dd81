"""A few rows of a column of Python objects, without the others."""

import datetime as dt
import tracemalloc

import numpy as np
import pandas as pd
import pytest

ROWS = 20_000
CELLS = {
    "text": lambda at: None if at % 7 == 3 else f'"{at}", ' + "é日\ud800" * 9,
    "long text": lambda at: "日" * 30_000 if at < 2 else "x" * 99,
    "integers": lambda at: at * 10**9,
    "mixed": lambda at: [at / 3, dt.date(2020, 1, 1), "x" * 99][at % 3],
    "bytes": lambda at: bytes([at % 256]) * (at % 300),
    "vectors": lambda at: np.full(3, at),
    "ragged": lambda at: np.full((at % 3, 2), at),
}


@pytest.mark.parametrize("cells", CELLS)
def test_the_rows_of_a_view_are_those_of_the_column(store, cells):
    column = pd.Series(list(map(CELLS[cells], range(ROWS))), dtype=object)
    handle = store.stage(column.to_frame("cell"))
    for rows in ([], [0, 1, 2], [900, 4, 4, 0], [ROWS - 1, 5], slice(3, None)):
        got = store.get(store.view(handle, rows=rows))["cell"]
        assert (got.dtype, repr(got.tolist()[:9])) == (object, repr(column.iloc[rows].tolist()[:9]))
    tracemalloc.start()
    handle.head()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (1 << 20 if "text" in cells else 500_000)
