"""The work grows no faster than the job. It is counted here, and timed in the benchmarks."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from crossdock._store import manifest
from support.pieces import assembled
from support.processes import bytes_in


@pytest.mark.parametrize("form", [pd.DataFrame, pa.table])
def test_an_object_is_not_read_again_for_each_column_that_it_adds(monkeypatch, form):
    def reads(columns):
        wide = cd.view(form({"a": range(5)}), add={f"n{at}": np.arange(5) + at for at in range(columns)})
        counted, decode = [], manifest.decode
        with monkeypatch.context() as patch:
            patch.setattr(manifest, "decode", lambda *given: counted.append(1) or decode(*given))
            view = cd.view(cd.view(wide, rows=[1, 3, 2]), rows=[2, 0])
            assert np.asarray(cd.get(view)[f"n{columns - 1}"]).tolist() == [columns + 1, columns]
            assert cd.get(view, framework="numpy")["n1"].tolist() == [3, 2]
        return len(counted)

    assert 0 < reads(40) == reads(4)


@pytest.mark.parametrize(
    "work",
    [cd.get, lambda whole: cd.get(cd.split(whole, [0.5, 0.5], group="user")[0])],
    ids=["get", "split"],
)
def test_the_categories_of_all_partitions_are_not_gone_through_for_each(monkeypatch, work):
    users = [[f"{at}-{user}" for user in range(5)] for at in range(30)]
    whole = assembled([pd.DataFrame({"user": pd.Categorical(each)}) for each in users])
    passes = []

    def count(cls, name, size):
        method = getattr(cls, name)
        monkeypatch.setattr(
            cls, name, lambda self, *a, **k: passes.append(size(self)) or method(self, *a, **k)
        )

    count(pd.Index, "get_indexer", len)
    count(pd.Index, "tolist", len)
    count(
        pd.CategoricalDtype,
        "__hash__",
        lambda dtype: 0 if dtype.categories is None else len(dtype.categories),
    )
    assert len(work(whole)["user"].cat.categories) == 150
    assert 0 < passes.count(150) < 10


@pytest.mark.parametrize("options", [{}, {"scale": True}])
def test_the_whole_matrix_of_a_part_is_its_only_copy(store, options):
    values = np.random.default_rng(0).random((5000, 64), np.float32)
    train, _ = cd.split(store.stage(pd.DataFrame(values).assign(y=range(5000))), [0.8, 0.2])
    before = bytes_in(store.path)
    x, y = cd.get(train, framework="numpy", label="y", **options)
    assert np.array_equal(x[:, 0].argsort(), values[y, 0].argsort())
    assert x.nbytes < bytes_in(store.path) - before < 1.1 * x.nbytes
