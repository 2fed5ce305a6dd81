"""A view gives each framework, and a Loader, what its copy gives."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import crossdock as cd
from crossdock_loader import Loader
from support.sameness import assert_same
from support.spreading import spread
from support.views import FORMS, MATRIX, OPTIONS, TABLE, chosen_rows, stored_dataset

GRID = np.arange(24, dtype="f4").reshape(12, 2)


def plain(value):
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    array = np.asarray(value)
    return str(array.dtype), repr(array.tolist())


def of_matrix(matrix):
    arrays = matrix.get_data().toarray(), matrix.get_label(), matrix.get_weight()
    return plain(arrays), matrix.feature_names, matrix.feature_types


READERS = {
    "torch": lambda source, **options: list(map(plain, cd.get(source, framework="torch", **options))),
    "tensorflow": lambda source, **options: list(
        map(plain, cd.get(source, framework="tensorflow", **options))
    ),
    "xgboost": lambda source, **options: of_matrix(cd.get(source, framework="xgboost", **options)),
    "loader": lambda source, **options: list(map(plain, Loader(source, **{"batch_size": 5} | options))),
}


def outcome(reader, source, options):
    try:
        return READERS[reader](source, **options)
    except cd.CrossdockError as error:
        return type(error)


@pytest.mark.parametrize("reader", READERS)
@settings(max_examples=15)
@given(form=st.sampled_from(list(FORMS)), options=st.sampled_from(OPTIONS), chosen=chosen_rows(len(TABLE)))
def test_a_view_of_a_table(reader, form, options, chosen):
    view = cd.view(FORMS[form](), rows=chosen[0], add={"extra": np.arange(len(chosen[1])) / 2})
    assert outcome(reader, view, options) == outcome(reader, cd.put(cd.get(view)), options)


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("form", ["pandas", "arrow partitions"])
def test_folds_with_learned_steps(reader, form):
    batches = {} if reader == "xgboost" else {"batch_size": 3, "shuffle": True, "seed": 1}
    steps = {**MATRIX, "missing": "median", "scale": True, "rare": 2}
    for train, valid in cd.folds(FORMS[form](), 2, stratify="kind"):
        later = {"label": "label", "like": cd.tabular.coding(train, **steps), **batches}
        assert READERS[reader](train, **steps, **batches) == READERS[reader](cd.put(train), **later)
        assert READERS[reader](valid, **later) == READERS[reader](cd.put(valid), **later)
        assert READERS[reader](valid, like=train, **steps, **batches) == READERS[reader](valid, **later)
        with pytest.raises(cd.ConversionError, match="like=coding"):
            READERS[reader](valid, **steps)


@pytest.mark.parametrize("reader", ["torch", "tensorflow", "loader"])
def test_windows_and_datasets_in_batches(reader):
    options = {"batch_size": 2, "shuffle": True, "seed": 0}
    for view in (
        cd.view(GRID, window=3, step=1),
        cd.split(cd.view(GRID, rows=[5, 1, 9, 3, 2, 0, 7, 4], window=2), [3, 1])[0],
        cd.view(stored_dataset((GRID, np.arange(12))), rows=[7, 2, 4]),
    ):
        assert READERS[reader](view, **options) == READERS[reader](cd.put(view), **options)


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support is in beta")
def test_whole_tensors_columns_and_sparse_matrices():
    for framework in ("torch", "tensorflow"):
        windows = cd.get(cd.view(GRID, window=3, step=2), framework=framework)
        assert plain(windows) == plain(np.stack([GRID[at : at + 3] for at in range(0, 10, 2)]))
        column = cd.get(cd.view(pd.Series([1.5, 2.5, 3.5]), rows=[2, 0]), framework=framework)
        assert type(column) is type(windows)
        assert np.asarray(column).tolist() == [3.5, 1.5]
    sparse, labels = (cd.split(each, [8, 4])[1] for each in (scipy.sparse.csr_matrix(GRID), GRID[:, 1]))
    dense = cd.get(sparse, framework="torch").to_dense().numpy()
    matrix = cd.get(sparse, framework="xgboost", label=labels)
    assert_same(matrix.get_data().toarray(), dense)
    assert_same(matrix.get_label(), dense[:, 1])


def test_xgboost_takes_the_local_rows_of_two_views(tmp_path):
    labels, (host, _) = spread(tmp_path, [GRID[:5, 1], GRID[5:, 1]], [0, 1])
    y = host.view(labels, rows=[4, 9, 1])
    spread(tmp_path, [GRID[:5], GRID[5:]], [0, 1])
    matrix = host.get(host.view("whole", rows=[4, 9, 1]), framework="xgboost", label=y, local=True)
    assert (matrix.get_data().toarray().tolist(), matrix.get_label().tolist()) == ([[8, 9], [2, 3]], [9, 3])


def test_workers_open_a_view_that_has_no_name():
    train = cd.split(TABLE, [9, 3])[0]
    options = {**MATRIX, "missing": -1, "batch_size": 2}
    expected = READERS["torch"](train, **options)
    dataset = cd.get(train, framework="torch", **options)
    workers = torch.utils.data.DataLoader(dataset, None, num_workers=1, multiprocessing_context="spawn")
    assert [plain(tuple(batch)) for batch in workers] == expected
    assert READERS["loader"](train, num_workers=1, mode="process", **options) == expected


def test_a_stored_dmatrix_is_refused():
    with pytest.raises(cd.ConversionError, match="only 'xgboost' can choose rows of"):
        cd.view(cd.convert(GRID, framework="xgboost"), rows=[0])
