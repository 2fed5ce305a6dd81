"""Names that grow, and concats, with the frameworks at both ends."""

import pandas as pd
import polars as pl
import torch

import crossdock as cd


def test_tensors_of_a_framework_are_appended_as_columns_and_in_rows():
    seen = torch.ones(2, 3, requires_grad=True)
    cd.append("steps", {"seen": seen * 2, "reward": torch.zeros(2)})
    cd.append("steps", [{"seen": seen[0], "reward": torch.tensor(0.5)}])
    x, y = cd.get("steps", framework="torch", label="reward")[:]
    assert (x.tolist(), y.tolist()) == ([[2] * 3, [2] * 3, [1] * 3], [0, 0, 0.5])


def test_a_polars_table_grows_by_any_rows():
    first = pl.DataFrame({"word": ["a"], "kind": ["z"], "size": ["low"]})
    first = first.cast({"kind": pl.Categorical, "size": pl.Enum(["low", "high"])})
    row = {"word": "b", "kind": "y", "size": "high"}
    for rows in [first, [row], pd.DataFrame([row])] * 3:
        cd.append("t", rows)
    got = cd.get("t", framework="polars")
    assert (got.schema, got.to_dicts()) == (first.schema, [*first.to_dicts(), row, row] * 3)
