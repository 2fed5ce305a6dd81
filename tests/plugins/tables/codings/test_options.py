"""Each option means the same for every kind of table."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from support.corpus import objects
from support.processes import files_in
from support.sameness import assert_same

NAN = float("nan")


def f32(rows):
    return np.array(rows, np.float32)


def i64(rows):
    return np.array(rows, np.int64)


@pytest.fixture
def birds(as_kind):
    columns = {
        "mass": [3.5, 4.0, 5.25],
        "eggs": np.array([2, 0, 1], np.int16),
        "size": pd.Categorical(["S", "L", "S"], ["S", "M", "L"]),
        "island": ["é", "b", "Z"],
        "ringed": [True, False, True],
        "species": ["gentoo", "adelie", "gentoo"],
    }
    return as_kind(pd.DataFrame(columns))


def test_categories_keep_their_declared_order_and_text_is_sorted(samples, birds):
    got = samples(birds, label="species")
    assert_same(got.arrays, (f32([[3.5, 2, 0, 2, 1], [4, 0, 2, 1, 0], [5.25, 1, 0, 0, 1]]), i64([1, 0, 1])))
    assert got.coding.features == ["mass", "eggs", "size", "island", "ringed"]
    assert got.coding.categories == {"size": ["S", "M", "L"], "island": ["Z", "b", "é"]}
    assert got.coding.classes == ["adelie", "gentoo"]
    assert got.coding == cd.tabular.coding(birds, label="species")


@pytest.mark.parametrize(
    ("options", "y"),
    [
        ({"label": "eggs"}, i64([2, 0, 1])),
        ({"label": "size"}, i64([0, 2, 0])),
        ({"label": "mass"}, f32([3.5, 4, 5.25])),
        ({"label": "ringed"}, f32([1, 0, 1])),
        ({"label": ["eggs"]}, i64([[2], [0], [1]])),
        ({"label": ["species", "eggs"]}, i64([[1, 2], [0, 0], [1, 1]])),
        ({"label": ("mass", "eggs")}, f32([[3.5, 2], [4, 0], [5.25, 1]])),
        ({"label": "species", "label_dtype": "float64"}, np.array([1.0, 0, 1])),
        ({"label": "ringed", "label_dtype": np.int64}, i64([1, 0, 1])),
    ],
)
def test_labels(samples, birds, options, y):
    assert_same(samples(birds, **options).arrays[1], y)


def test_features_exclude_weight_and_dtype(samples, birds):
    got = samples(birds, label="species", features=["ringed", "mass"], weight="eggs", dtype="float64")
    assert_same(got.arrays, (np.array([[1, 3.5], [0, 4], [1, 5.25]]), i64([1, 0, 1]), f32([2, 0, 1])))
    got = samples(birds, label="species", weight="eggs", exclude={"size", "island"})
    assert got.coding.features == ["mass", "ringed"]
    assert_same(samples(birds, features="mass", stack=True).arrays, (f32([[3.5], [4], [5.25]]),))


def test_without_a_label_each_column_keeps_its_dtype(samples, birds):
    expected = {
        "mass": np.array([3.5, 4, 5.25]),
        "eggs": np.array([2, 0, 1], np.int16),
        "size": i64([0, 2, 0]),
        "island": objects("é", "b", "Z"),
        "ringed": np.array([True, False, True]),
    }
    assert_same(samples(birds, exclude="species").arrays, expected)
    assert_same(samples(birds, label="species", stack=False).arrays, (expected, i64([1, 0, 1])))
    assert_same(samples(birds, features=["island"]).take([-1, 0]), {"island": objects("Z", "é")})


IMAGES = np.arange(12, dtype=np.uint8).reshape(3, 2, 2)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"image": objects(*IMAGES), "y": [0, 1, 0]}),
        pd.DataFrame({"image": objects(*IMAGES.tolist()), "y": [0, 1, 0]}),
        pa.table({"image": pa.FixedShapeTensorArray.from_numpy_ndarray(IMAGES), "y": [0, 1, 0]}),
        pa.table({"image": IMAGES.tolist(), "y": [0, 1, 0]}),
        pa.table({"image": pa.array(IMAGES.tolist(), pa.list_(pa.list_(pa.int8(), 2), 2)), "y": [0, 1, 0]}),
    ],
)
def test_vectors_are_spread_or_keep_their_shape(samples, table):
    spread = samples(table, label="y")
    assert_same(spread.arrays[0], f32(IMAGES.reshape(3, 4)))
    assert spread.coding.feature_names == ["image_0_0", "image_0_1", "image_1_0", "image_1_1"]
    assert_same(samples(table, label="y", data="image").arrays[0], f32(IMAGES))
    assert_same(samples(table, data="image", dtype="uint8").arrays, (IMAGES,))
    assert_same(samples(table, like=cd.tabular.coding(table, data="image")).arrays, (f32(IMAGES),))


@pytest.fixture
def gaps(as_kind):
    columns = {"f": [1.5, NAN, 2], "i": pd.array([None, 7, 8], "Int8"), "t": ["b", "a", None], "y": [0, 1, 0]}
    return as_kind(pd.DataFrame(columns))


@pytest.mark.parametrize("column", ["f", "i", "t"])
@pytest.mark.parametrize("stack", [True, False])
def test_a_null_with_no_policy_names_its_column(samples, gaps, column, stack):
    with pytest.raises(cd.ConversionError, match=f"column '{column}' has missing values in 1 .* missing="):
        samples(gaps, features=[column], stack=stack)


def test_missing(samples, gaps):
    assert_same(samples(gaps, label="y", missing=-1).arrays[0], f32([[1.5, -1, 1], [-1, 7, 0], [2, 8, -1]]))
    assert_same(
        samples(gaps, label="y", missing="nan").arrays[0], f32([[1.5, NAN, 1], [NAN, 7, 0], [2, 8, NAN]])
    )
    by_column = samples(gaps, label="y", missing={"f": 0, "i": 0.5, "t": "nan"})
    assert_same(by_column.arrays[0], f32([[1.5, 0.5, 1], [0, 7, 0], [2, 8, NAN]]))
    with pytest.raises(cd.ConversionError, match="column 'i'"):
        samples(gaps, label="y", missing={"f": 0})
    assert_same(samples(gaps, label="y", missing={"f": 0}, default_missing=9).arrays[0][:, 1], f32([9, 7, 8]))


def test_missing_without_a_label(samples, gaps):
    filled = {"f": np.array([1.5, -1, 2]), "i": np.array([-1, 7, 8], np.int8), "t": objects("b", "a", None)}
    assert_same(samples(gaps, exclude="y", missing=-1).arrays, filled)
    assert_same(samples(gaps, features="i", missing="nan").arrays, {"i": np.array([NAN, 7, 8])})
    assert_same(samples(gaps, features="i", missing=300).arrays, {"i": np.array([300.0, 7, 8])})


def test_a_missing_label_is_filled_only_by_name(samples, gaps):
    with pytest.raises(cd.ConversionError, match=r"column 'i' has missing .* missing=\{'i': number\}"):
        samples(gaps, label="i", missing=-1)
    assert_same(samples(gaps, label="i", features="y", missing={"i": -100}).arrays[1], i64([-100, 7, 8]))


def test_filling_never_changes_the_table():
    frame = pd.DataFrame({"f": f32([1, NAN])})
    with cd.resolver_context({"crossdock::DataFrame": cd.tabular.samples}):
        assert_same(cd.convert(frame, missing=0).arrays, {"f": f32([1, 0])})
    assert frame["f"].isna().tolist() == [False, True]


@pytest.mark.parametrize("form", ["name", "id", "coding", "stored coding", "table"])
def test_like_reuses_order_categories_and_classes(store, samples, as_kind, form):
    train = as_kind(pd.DataFrame({"n": [1, 2, 3], "c": ["b", "d", "f"], "y": ["x", "y", "z"]}))
    valid = pd.DataFrame(
        {"y": ["z", "y"], "extra": 0, "c": pd.Categorical(["f", "d"], ["q", "f", "d"]), "n": [5, 6]}
    )
    coding = cd.tabular.coding(train, label="y")
    train_id = store.put(train, name="train")
    like = {
        "name": "train",
        "id": train_id,
        "coding": coding,
        "stored coding": store.put(coding),
        "table": train,
    }
    got = samples(as_kind(valid), label="y", like=like[form])
    assert_same(got.arrays, (f32([[5, 2], [6, 1]]), i64([2, 1])))
    assert got.coding == coding == cd.tabular.coding("train", label="y")
    unlabelled = samples(as_kind(valid.drop(columns="y")), like=like[form], exclude="y", stack=True)
    assert_same(unlabelled.arrays, got.arrays[:1])


def test_like_follows_a_name_to_its_new_table(store, samples):
    store.put(pd.DataFrame({"c": ["b"]}), name="valid")
    for categories, code in ((["b"], 0), (["a", "b"], 1)):
        store.put(pd.DataFrame({"c": categories}), name="train")
        assert_same(samples("valid", like="train", stack=True).arrays, (f32([[code]]),))


def test_an_unknown_category_never_becomes_another(samples, as_kind):
    like = cd.tabular.coding(pd.DataFrame({"c": ["b", "d"], "y": ["n", "p"]}), label="y")
    valid = as_kind(pd.DataFrame({"c": ["c", "d"], "y": ["n", "p"], "bad": ["n", "o"]}))
    with pytest.raises(
        cd.ConversionError, match=r"column 'c' has values that like= never saw: 'c'.*unknown="
    ):
        samples(valid, label="y", like=like)
    with pytest.raises(cd.ConversionError, match=r"column 'c' has unknown categories.*missing="):
        samples(valid, label="y", like=like, unknown="missing")
    assert_same(
        samples(valid, label="y", like=like, unknown="missing", missing="nan").arrays[0], f32([[NAN], [1]])
    )
    with pytest.raises(cd.ConversionError, match="column 'bad' has values that like= never saw: 'o'"):
        samples(valid, label="bad", like=like, unknown="missing", missing=-1)


@pytest.mark.parametrize("stack", [True, False])
def test_numbers_are_matched_by_value_to_the_categories_of_like(samples, stack):
    like = cd.tabular.coding(pd.DataFrame({"c": pd.Categorical([30, 10], [30, 20, 10])}))
    got = samples(pd.DataFrame({"c": [10, 20]}), like=like, stack=stack).arrays
    assert_same(got, (f32([[2], [1]]),) if stack else {"c": i64([2, 1])})


def test_dictionaries_that_differ_by_chunk_get_one_coding(samples):
    chunks = [
        pa.DictionaryArray.from_arrays(*pair)
        for pair in (([0, 1], ["b", "a"]), ([0, 1, 2], ["c", None, "b"]))
    ]
    got = samples(pa.table({"c": pa.chunked_array(chunks)}), missing=-1)
    assert_same(got.arrays, {"c": i64([0, 1, 2, -1, 0])})
    assert got.coding.categories == {"c": ["b", "a", "c"]}


def test_texts_that_differ_after_a_nul_are_different_categories(samples, as_kind):
    table = as_kind(pd.DataFrame({"c": pd.Series(["a\0c", "a\0b", "a"], dtype=object)}))
    assert_same(samples(table, stack=True).arrays, (f32([[2], [1], [0]]),))


BIG = 2**53 + 1


@pytest.mark.parametrize(
    "table",
    [
        pa.table({"n": [BIG, None]}),
        pd.DataFrame({"n": pd.array([BIG, None], "Int64")}),
        pd.DataFrame({"n": objects(BIG, None)}),
        pd.DataFrame({"n": pd.arrays.SparseArray(np.array([BIG, 0]), fill_value=0)}),
    ],
)
def test_an_integer_is_never_rounded_unasked(samples, table):
    assert_same(samples(table, missing=0).arrays, {"n": i64([BIG, 0])})
    with pytest.raises(
        cd.ConversionError, match=f"column 'n' holds the integer {BIG}, which float32 would round"
    ):
        samples(table, missing=0, stack=True)
    assert_same(samples(table, missing=0, stack=True, dtype="float32").arrays, (f32([[BIG], [0]]),))
    assert_same(samples(table, missing=0, stack=True, dtype="int64").arrays, (i64([[BIG], [0]]),))


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (pa.array([BIG, None]), {"missing": "nan", "stack": False}, "float64 would round"),
        ([2**63 - 1, 0], {}, "float32 would round"),
        ([1e300, 1], {}, "holds 1e\\+300, which float32 cannot hold"),
        ([-np.inf, -1e300], {}, "holds -1e\\+300"),
        ([1.5, 1], {"dtype": "int32"}, "holds 1.5, which int32 cannot hold"),
        ([0, 1.5, 2], {"dtype": "int32"}, "holds 1.5"),
        ([np.inf, 1], {"dtype": "int32"}, "holds inf"),
        ([300, 1], {"dtype": "uint8"}, "holds 300"),
        ([70000, 1], {"dtype": "float16"}, "holds 70000"),
        ([1, None], {"dtype": "uint8", "missing": -1}, "cannot have its missing values set to -1 as uint8"),
        ([1, None], {"dtype": "int8", "missing": "nan"}, "cannot have its missing values set to nan"),
        ([f"{at:04}" for at in range(3000)], {"dtype": "float16", "features": "x"}, "float16 would round"),
        ([dt.datetime(2020, 1, 1)], {}, "holds timestamp.*no numeric meaning.*exclude="),
        ([[1], [1, 2]], {}, "sequences of different lengths"),
        ([["a"]], {}, "sequences of text"),
    ],
)
def test_a_value_that_would_change_is_refused(samples, values, options, message):
    with pytest.raises(cd.ConversionError, match=f"column 'x'.*{message}"):
        samples(pa.table({"x": values}), **{"stack": True, **options})


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (objects(True, None), [1, NAN]),
        (objects(1, 2.5), [1, 2.5]),
        (objects(Decimal("0.1"), None), [0.1, NAN]),
        (objects(None, None), [NAN, NAN]),
        (objects(np.ones(1), None), [1, NAN]),
        (np.array([1, 2], ">i4"), [1, 2]),
        (pd.array([True, None], "boolean"), [1, NAN]),
        (pd.arrays.SparseArray([NAN, 2.0]), [NAN, 2]),
        (pd.array(["b", None], "string[python]"), [0, NAN]),
        (pd.cut([1, 9], [0, 5, 10]), [0, 1]),
        (pa.array([Decimal("0.1"), None]), [0.1, NAN]),
        (pa.array([np.inf, NAN]), [np.inf, NAN]),
        (pa.array(np.array([1, 2], "f2")), [1, 2]),
        (pa.array(["b", "a"], pa.string_view()), [1, 0]),
        (pa.array([b"b", None]), [0, NAN]),
        (pa.array([None, [2]], pa.list_(pa.int8(), 1)), [NAN, 2]),
        (pa.array([[None], [2]]), [NAN, 2]),
        (pa.nulls(2), [NAN, NAN]),
        (pa.RunEndEncodedArray.from_arrays([2], [7]), [7, 7]),
    ],
)
def test_every_numeric_form_of_column(samples, column, expected):
    table = pa.table({"x": column}) if isinstance(column, pa.Array) else pd.DataFrame({"x": column})
    (x,) = samples(table, stack=True, missing="nan", dtype="float64").arrays
    np.testing.assert_array_equal(x, np.array(expected, float)[:, None])


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_matrix_of_many_pieces_is_right(samples, order):
    values = np.asarray(np.random.default_rng(0).random((70_001, 21)), order=order)
    frame = (
        pd.DataFrame(values, copy=False).astype({4: "float32"})
        if order == "F"
        else pd.DataFrame(values, copy=False)
    )
    features = [*range(3, 20), 1, 0]
    assert_same(
        samples(frame, label=20, features=features).arrays, (f32(values[:, features]), f32(values[:, 20]))
    )
    values[-1, 7] = NAN
    with pytest.raises(cd.ConversionError, match=r"column 7 has missing .* row 70000"):
        samples(pd.DataFrame(values, copy=False), label=20)


def test_labels_that_are_tuples(samples):
    frame = pd.DataFrame({("a", 1): [1], ("b", 2): [2], ("b", 3): [3]})
    assert_same(samples(frame, label=("b", 2), exclude=("b", 3)).arrays, (f32([[1]]), i64([2])))


def test_a_table_with_no_rows(samples, birds):
    like = cd.tabular.coding(birds, label="species")
    assert_same(samples(birds[:0], label="species", like=like).arrays, (np.empty((0, 5), "f4"), i64([])))


def test_a_single_column(samples):
    assert_same(samples(pd.Series([1.5, NAN]), missing=0).arrays, np.array([1.5, 0]))
    assert_same(samples(pa.chunked_array([["a"], ["b"]])).arrays, objects("a", "b"))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (
            {"lable": "mass"},
            TypeError,
            "unknown option 'lable'.*Did you mean 'label'.*batch_size, categorical, columns, data",
        ),
        ({"label": "specis"}, cd.ConversionError, "label= names the column 'specis'.*Did you mean 'species'"),
        ({"features": ["mass", "egs"]}, cd.ConversionError, "features= names the column 'egs'"),
        ({"exclude": ["iland"]}, cd.ConversionError, "exclude= names the column 'iland'"),
        ({"missing": {"mas": 0}}, cd.ConversionError, "missing= names the column 'mas'"),
        ({"features": ["mass", "mass"]}, cd.ConversionError, "names a column twice"),
        ({"features": {"mass"}}, TypeError, "a set has no order"),
        ({"features": []}, cd.ConversionError, "no column is left"),
        ({"label": []}, cd.ConversionError, "label= is an empty list"),
        ({"weight": "mass"}, ValueError, "weight= needs label="),
        ({"label": "eggs", "weight": "island"}, cd.ConversionError, "column 'island' cannot be the weight"),
        ({"data": "mass", "features": ["eggs"]}, ValueError, "data= names the whole input"),
        ({"missing": "zero"}, ValueError, "missing= takes a number"),
        ({"unknown": "ignore"}, ValueError, "unknown= takes"),
        ({"dtype": "text"}, ValueError, "dtype= takes a numeric numpy dtype"),
        ({"like": "trian"}, cd.ObjectNotFound, "no object named 'trian'"),
        ({"like": np.ones(1)}, cd.ConversionError, "like= takes a Coding or a table"),
        (
            {"like": cd.tabular.Coding(features=["beak"])},
            cd.ConversionError,
            "feature 'beak', which this table lacks",
        ),
        ({"like": cd.tabular.Coding(features=["mass"]), "label": "mass"}, cd.ConversionError, "same options"),
        (
            {"like": cd.tabular.Coding(features=["mass"]), "label": "species"},
            cd.ConversionError,
            "no codes for it",
        ),
        ({"like": cd.tabular.Coding(features=["size"])}, cd.ConversionError, "no codes for it"),
        ({"shuffle": True}, ValueError, "need batch_size="),
        ({"batch_size": 0}, ValueError, "batch_size= takes a whole number"),
    ],
)
def test_bad_options_are_named_and_leave_the_store_as_it_was(store, samples, birds, options, error, message):
    store.put(birds, name="birds")
    before = files_in(store.path)
    with pytest.raises(error, match=message) as raised:
        samples("birds", **options)
    assert isinstance(raised.value, cd.CrossdockError)
    assert files_in(store.path) == before


def test_columns_with_one_name_are_refused_unless_excluded(samples):
    frame = pd.DataFrame([[1, 2, 3]], columns=["a", "a", "b"])
    with pytest.raises(cd.ConversionError, match="2 columns are named 'a'"):
        samples(frame)
    assert list(samples(frame, exclude="a").arrays) == ["b"]


def test_a_pandas_index_is_no_feature_even_as_arrow_columns(samples):
    frame = pd.DataFrame({"a": [1.0, 2, 3], "y": [0, 1, 0]}).iloc[[2, 0, 1]]
    for table in (frame, pa.table(frame), pa.table(frame.rename_axis("id"))):
        assert_same(samples(table, label="y").arrays[0], f32([[3], [1], [2]]))
    assert_same(samples(table, features=["id"]).arrays, {"id": i64([2, 0, 1])})


@pytest.mark.parametrize("table", [pa.table, pd.DataFrame])
def test_whole_decimals_are_integers_and_fractions_never_are(samples, table):
    assert_same(samples(table({"n": [Decimal(BIG)]})).arrays, {"n": i64([BIG])})
    with pytest.raises(cd.ConversionError, match="float32 would round"):
        samples(table({"n": [Decimal(20240101)]}), stack=True)
    with pytest.raises(cd.ConversionError, match="column 'n' holds decimal fractions"):
        samples(table({"n": [Decimal("1.00000000000000000001")]}), dtype="int64")


@pytest.mark.parametrize("values", [np.array([2**60 + 1, 0], "u8"), np.array([1, 0], "u1"), f32([0.1, 0])])
def test_a_sparse_column_keeps_its_dtype(samples, values):
    for fill in (0, NAN):
        column = pd.arrays.SparseArray(values, fill_value=fill, dtype=values.dtype)
        assert_same(samples(pd.DataFrame({"a": column}), missing=0).arrays, {"a": values})


def test_like_decides_between_codes_and_text_in_the_dict_form(samples, as_kind):
    like = pd.DataFrame({"c": pd.Categorical(["b"], ["b", "a"]), "t": ["x"], "u": ["x"], "n": [1]})
    valid = pd.DataFrame({"c": ["a", "b"], "t": pd.Categorical(["y", "x"]), "u": None, "n": [1, 2]})
    expected = {"c": i64([1, 0]), "t": objects("y", "x"), "u": objects(None, None), "n": i64([1, 2])}
    for basis in (like, cd.tabular.coding(like)):
        assert_same(samples(as_kind(valid), like=basis, missing={"u": 0}, stack=False).arrays, expected)
    for change, message in (
        ({"c": "zz"}, "never saw: 'zz'"),
        ({"t": 1}, "not hold text"),
        ({"n": "1"}, "no codes"),
    ):
        with pytest.raises(cd.ConversionError, match=f"column '{next(iter(change))}'.*{message}"):
            samples(as_kind(valid.assign(**change)), like=like, missing=0)


@pytest.mark.parametrize(
    "nulls", [pa.table({"v": pa.nulls(2, pa.list_(pa.int8()))}), pd.DataFrame({"v": [None] * 2})]
)
def test_a_vector_column_of_nulls_alone(samples, nulls):
    with pytest.raises(cd.ConversionError, match="column 'v' has missing values"):
        samples(nulls, stack=True)
    got = samples(nulls, stack=True, like=pa.table({"v": [[1, 2, 3]]}), missing=7)
    assert_same(got.arrays, (f32([[7] * 3] * 2),))


def test_the_classes_of_one_label_do_not_serve_several(samples):
    frame = pd.DataFrame({"a": [1], "y": pd.Categorical([5]), "z": [1]})
    with pytest.raises(cd.ConversionError, match="classes of one label, but label= names 2"):
        samples(frame, label=["y", "z"], like=cd.tabular.coding(frame, label="y", exclude="z"))


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_rows_that_are_matrices(samples):
    frame = pd.DataFrame({"v": objects(np.matrix([[1, 2]]), np.matrix([[3, 4]]))})
    assert_same(samples(frame, stack=True).arrays, (f32([[1, 2], [3, 4]]),))


def test_a_column_labelled_nan(store, samples):
    dummies = pd.get_dummies(pd.Series([1.0, None]), dummy_na=True)
    for like in (dummies, store.put(cd.tabular.coding(dummies))):
        assert_same(samples(dummies, like=like, stack=True).arrays, (f32([[1, 0], [0, 1]]),))
    assert list(samples(dummies, exclude=[np.nan]).arrays) == [1.0]
