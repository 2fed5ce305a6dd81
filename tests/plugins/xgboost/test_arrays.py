import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import xgboost
from numpy.testing import assert_array_equal

import crossdock as cd
from support.processes import run_as_on_windows

X = np.array([[0, 1], [2, 3], [4, 0]])


class Dataset:
    def __init__(self, fields):
        self.fields = fields


@pytest.fixture(autouse=True)
def datasets():
    with cd.builder_context(
        {Dataset: lambda value, builders: cd.tabular.build_dataset(value.fields, builders)}
    ):
        yield


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4", ">i4", "i1", "u8", "longdouble"])
@pytest.mark.parametrize("order", "CF")
def test_a_tensor_keeps_its_values(dtype, order, fetch, cells):
    matrix = fetch(X.astype(dtype, order=order))
    assert cells(matrix).tolist() == X.tolist()
    assert (matrix.coding, matrix.feature_names) == (None, None)


@pytest.mark.parametrize("shape", [(6,), (1, 2, 3), (0, 2)])
def test_the_first_axis_is_the_rows(shape, fetch, cells):
    tensor = np.arange(np.prod(shape)).reshape(shape)
    assert cells(fetch(tensor)).tolist() == [np.ravel(row).tolist() for row in tensor]


@pytest.mark.parametrize("dtype", ["f4", "i8", bool])
def test_masked_is_missing(dtype, cells):
    tensor = np.ma.array(np.array([[1, 2**40 + 1], [0, 1]]).astype(dtype), mask=[[0, 1], [0, 0]])
    before = tensor.data.copy()
    assert_array_equal(cells(cd.convert(tensor, framework="xgboost")), [[1, np.nan], [0, 1]])
    assert_array_equal(tensor.data, before)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok"])
def test_an_absent_entry_is_missing(layout, fetch, cells):
    matrix = fetch(scipy.sparse.csr_array(X).asformat(layout), label=[1, 2, 3])
    assert_array_equal(cells(matrix), np.where(X, X, np.nan))
    assert matrix.get_label().tolist() == [1, 2, 3]


def test_duplicates_add_up_and_explicit_zeros_stay(cells):
    rows = scipy.sparse.csr_matrix(([1.0, 0.0, 2.0], [2, 0, 2], [0, 3]), shape=(1, 4))
    assert_array_equal(cells(cd.convert(rows, framework="xgboost")), [[0, np.nan, 3, np.nan]])
    assert rows.data.tolist() == [1, 0, 2]


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pa.array])
def test_label_and_weight_are_arrays_ids_or_names(kind, tmp_path):
    store = cd.connect(tmp_path / "other")
    store.put(X, name="x")
    store.put(kind([1, 0, 1]), name="y")
    weight = store.put(kind([1.0, 2.0, 3.0]))
    for options in ({"label": "y", "weight": weight}, {"label": kind([1, 0, 1]), "weight": kind([1, 2, 3])}):
        matrix = store.get("x", framework="xgboost", **options)
        assert (matrix.get_label().tolist(), matrix.get_weight().tolist()) == ([1, 0, 1], [1, 2, 3])


def test_a_quantile_matrix_has_the_bins_of_ref(fetch):
    train = fetch(np.arange(100.0), quantile=True, max_bin=4)
    valid = fetch(scipy.sparse.csr_array([[7.0]]), quantile=True, ref=train)
    assert len(train.get_quantile_cut()[1]) == 5
    assert_array_equal(valid.get_quantile_cut()[1], train.get_quantile_cut()[1])


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_dataset_is_x_y_and_weight(count, cells):
    fields = (X, X + 1, np.array([1.0, 2.0, 3.0]))[:count]
    matrix = cd.get(cd.put(Dataset(fields)), framework="xgboost")
    held = [cells(matrix), matrix.get_label(), matrix.get_weight()]
    assert [array.tolist() for array in held if array.size] == [field.tolist() for field in fields]


def test_rounding_can_be_accepted(fetch, cells):
    large = np.array([2**24 + 1])
    matrix = fetch(large, label=large, dtype="float32", label_dtype="float32")
    assert cells(matrix).item() == matrix.get_label().item() == 2**24


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        (np.array([[-(2**24) - 1]]), {}, "integer -16777217.*dtype='float32'"),
        (np.array([[2**63 - 1]]), {}, "integer 9223372036854775807"),
        (scipy.sparse.csr_array([[2**24 + 1]]), {}, "integer 16777217"),
        (X, {"label": X[:, 0] + 2**24 + 1}, "label holds the integer.*label_dtype='float32'"),
        (np.array([[1e300]]), {}, "too large for float32"),
        (np.array([[1, np.inf]]), {}, "column 1 holds infinity"),
        (scipy.sparse.csr_array([[0, np.inf]]), {}, "column 1 holds infinity"),
        (np.array([[1j]]), {}, "complex128"),
        (np.array([["1"]]), {}, "only real numbers"),
        (np.array([1], "m8[s]"), {}, "only real numbers"),
        (np.array(1.0), {}, "no rows"),
        (np.empty((2, 0)), {}, "no columns"),
        (X, {"dtype": "float16"}, "takes only 'float32'"),
        (X, {"label": np.zeros(6)}, r"shape \(6,\), but the input has 3 rows"),
        (X, {"label": ["a", "b", "c"]}, "label has the dtype"),
        (X, {"label": [[1], [2, 3], []]}, "label"),
        (X, {"label": np.ma.array([1, 2, 3], mask=[0, 1, 0])}, "missing or infinite in row 1"),
        (X, {"weight": X}, "one number for each row"),
        (Dataset((X, X, X, X)), {}, r"x, \(x, y\) or \(x, y, weight\)"),
        (Dataset(({"a": X}, X)), {}, "Put it as a table"),
    ],
)
@pytest.mark.filterwarnings("ignore:Creating an ndarray from ragged")  # numpy 1.23 only warns
def test_bad_input_names_its_cause(value, options, message):
    object_id = cd.put(value)
    with pytest.raises(cd.ConversionError, match=message):
        cd.get(object_id, framework="xgboost", **options)


def test_a_label_that_names_nothing(fetch):
    with pytest.raises(cd.ObjectNotFound, match=r"label= takes an array.*no object named 'y'"):
        fetch(X, label="y")


def test_a_tuple_offers_its_options_to_its_members(fetch):
    matrix, note = fetch((X, "note"), quantile=True)
    assert isinstance(matrix, xgboost.QuantileDMatrix)
    assert note == "note"
    for value in ((X, "note"), [(X,)]):
        with pytest.raises(TypeError, match="Did you mean 'quantile'"):
            fetch(value, quantil=True)


def test_a_tuple_of_x_and_y_comes_as_two_matrices_and_neither_trains_without_a_label(fetch):
    x, y = np.ones((4, 2)), np.arange(4)
    pair = fetch((x, y))
    assert [matrix.num_col() for matrix in pair] == [2, 1]
    with pytest.raises(xgboost.core.XGBoostError, match="label"):
        xgboost.train({}, pair[0], 1)
    assert cd.convert(x, framework="xgboost", label=y).get_label().tolist() == y.tolist()


def test_convert_needs_no_fork_as_on_windows():
    code = "print(cd.convert(np.ones((2, 3), 'f4'), framework='xgboost').num_col())"
    assert run_as_on_windows("xgboost", code) == "3"
