"""A table whose label is the number of its row, so that a batch tells which rows it should hold."""

import numpy as np
import pandas as pd

ROWS = 50
FRAME = pd.DataFrame(
    {"a": np.arange(ROWS) / 2, "text": [f"t{at:02}" for at in range(ROWS)], "y": np.arange(ROWS)}
)
# What label="y" makes of it.
X = np.column_stack([np.arange(ROWS) / 2, np.arange(ROWS)]).astype("f4")
Y = np.arange(ROWS)


def epoch(batches):
    """The rows of one pass over (x, y) batches of torch tensors. Each x must be that of its y."""
    rows = []
    for x, y in list(batches):  # all at once, so that a batch that a later one overwrites shows
        np.testing.assert_array_equal(x.cpu().numpy(), X[y.tolist()], strict=True)
        rows += y.tolist()
    return rows
