"""Any table as an Arrow table."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from support.processes import is_mapped


def to_arrow(handle, **options):
    return cd.tabular.to_arrow(handle, cd.default_resolver_context, **options)


@pytest.mark.parametrize(
    ("value", "columns"),
    [
        (pa.record_batch({"a": [1]}), {"a": [1]}),
        (pa.array([1]), {"": [1]}),
        (pd.Series([0.5, np.nan], ["x", "y"], name=3), {"3": [0.5, None]}),
        (pd.DataFrame({"a": np.array([1], ">i4")}, [7]), {"a": [1]}),
        (pd.DataFrame({"a": [1]}, ["x"]), {"index": ["x"], "a": [1]}),
        (pd.DataFrame({"a": [1], "b": [2]}).set_index("b"), {"b": [2], "a": [1]}),
        (pd.DataFrame({"a": [1], "b": [2]}).set_index("b", drop=False), {"a": [1], "b": [2]}),
        (pd.DataFrame({"a": [1]}, [[5], [6]]), {"level_0": [5], "level_1": [6], "a": [1]}),
        (pd.DataFrame({"a": pd.Series([2**53 + 1, None], dtype=object)}), {"a": [2**53 + 1, None]}),
    ],
)
def test_the_columns_are_all_that_a_table_holds(store, value, columns):
    assert to_arrow(store.stage(value)).to_pydict() == columns


def test_a_frame_with_no_columns_keeps_its_rows(store):
    assert to_arrow(store.stage(pd.DataFrame(index=range(3)))).shape == (3, 0)


def test_partitions_become_chunks_without_a_copy(store):
    def part(text, kinds):
        columns = {"n": np.arange(20_000), "text": pd.Series([text] * 20_000, dtype=object)}
        return store.stage(pd.DataFrame(columns | {"kind": pd.Categorical([0] * 20_000, range(kinds))}))

    table = to_arrow(store.handle(store.assemble([part(None, 2), part("a", 200)])))
    assert [is_mapped(chunk.buffers()[1].address) for chunk in table["n"].chunks] == [True, True]
    assert table.slice(19_999, 2).to_pydict() == {"n": [19_999, 0], "text": [None, "a"], "kind": [0, 0]}


def test_the_bins_of_pandas_are_the_same_categories_in_arrow(store):
    frame = pd.DataFrame({"size": pd.cut([7, 1, 7], [0, 5, 10]), "y": [0, 1, 0]})
    table = to_arrow(store.stage(frame))
    assert cd.tabular.coding(table, label="y") == cd.tabular.coding(frame, label="y")
    assert cd.convert(table, framework="numpy", label="y")[0].tolist() == [[1], [0], [1]]


def test_a_tensor_is_no_table(store):
    with pytest.raises(cd.ConversionError, match="crossdock::Tensor is not a table"):
        to_arrow(store.stage(np.ones((1, 1))))
