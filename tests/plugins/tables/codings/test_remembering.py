"""A Coding gives the x of training, and codes only text that holds categories."""

import pickle

import numpy as np
import pandas as pd
import pytest

import crossdock as cd
from support.sameness import assert_same

DOORS = pd.DataFrame({"seconds": [1700000000.25, 1700000030.5], "side": ["n", "s"], "open": [0, 1]})
UNLABELLED = DOORS.drop(columns="open")


def convert(table, **options):
    return cd.convert(table, framework="numpy", **options)


def trained(**options):
    batches = convert(DOORS, batch_size=2, **options)
    (batch,) = batches
    return batch[0] if isinstance(batch, tuple) else batch, batches.coding


@pytest.mark.parametrize(
    "options",
    [
        {"label": "open"},
        {"label": "open", "dtype": "float64"},
        {"label": "open", "stack": False},
        {"label": "open", "stack": False, "dtype": "float32"},
        {"exclude": "open"},
        {"exclude": "open", "stack": True, "dtype": "float64"},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "kept", [lambda c: c, lambda c: cd.get(cd.put(c)), lambda c: pickle.loads(pickle.dumps(c))]
)
def test_a_coding_gives_the_x_of_training_with_no_option(options, kept):
    x, coding = trained(**options)
    coding = kept(coding)
    scored = convert(UNLABELLED, like=coding)
    assert_same(scored[0] if isinstance(scored, tuple) else scored, x)
    assert_same(convert(DOORS, like=coding, label="open")[0], x)
    assert_same(coding.transform(UNLABELLED), x)
    assert_same(coding.transform(UNLABELLED.to_dict("records")), x)


def test_options_beside_like_win_and_are_remembered_in_turn():
    _, coding = trained(label="open", dtype="float64")
    x, changed = trained(label="open", like=coding, dtype="float32", stack=False)
    assert x["seconds"].dtype == np.float32
    assert_same(changed.transform(UNLABELLED), x)
    assert coding.transform(UNLABELLED).dtype == np.float64
    assert coding.transform(UNLABELLED, dtype="float32").dtype == np.float32


def test_a_coding_that_was_not_told_leaves_the_form_to_the_framework():
    coding = cd.tabular.coding(DOORS, label="open")
    assert convert(UNLABELLED, like=coding)[0].shape == (2, 2)
    node = cd.default_builder_context(DOORS)
    columns, _ = cd.tabular.samples(
        node, cd.default_resolver_context, label="open", like=coding, default_stack=False
    ).arrays
    assert list(columns) == ["seconds", "side"]


def test_like_a_table_whose_label_is_excluded_gives_the_matrix():
    assert_same(convert(UNLABELLED, like=DOORS, exclude="open")[0], convert(DOORS, label="open")[0])
    assert list(convert(DOORS, like=DOORS, exclude="open")) == ["seconds", "side"]


@pytest.mark.parametrize("missing", [None, {"b": 0}])
@pytest.mark.parametrize("is_given", [False, True])
def test_nulls_that_stayed_missing_in_training_stay_so_in_a_request(missing, is_given):
    table = pd.DataFrame({"a": [1.0, None], "b": [None, 2.0]})
    options = {"like": cd.tabular.coding(table, missing=missing)} if is_given else {"missing": missing}
    node = cd.default_builder_context(table)
    samples = cd.tabular.samples(
        node, cd.default_resolver_context, default_missing="nan", stack=True, **options
    )
    rows = [{"a": 1.0, "b": None}, {"a": None, "b": 2.0}]
    np.testing.assert_array_equal(samples.coding.transform(rows), samples.arrays[0])
    assert np.isnan(samples.arrays[0][1, 0])


def test_each_feature_has_a_name_of_its_own():
    table = pd.DataFrame({"v": [[1, 2]] * 2, "v_0": 3, "v_0~2": 4, "room": ["type_a", "b"], "room_type": "a"})
    assert cd.tabular.coding(table, onehot=True).feature_names == [
        *("v_0~3", "v_1", "v_0", "v_0~2"),
        *("room_b", "room_type_a", "room_type_a~2"),
    ]


@pytest.mark.parametrize(
    "values",
    [
        ["39", "?", "102", "9"],
        ["39", "-"],
        ["1.5", "n/a", "2", "10"],
        ["$1,200.50", "$80"],
        ["12 €", "9,50 €"],
        ["5%", "12%"],
        ["1.5", "10.25"],
        [*map(str, range(10)), "1..5"],
    ],
    ids=str,
)
def test_numbers_as_text_are_coded_only_if_they_are_named(as_kind, values):
    table = as_kind(pd.DataFrame({"age": values, "other": 1.0}))
    for options in ({"label": "other"}, {"label": "other", "features": "age"}, {"label": "age"}):
        with pytest.raises(
            cd.ConversionError, match=r"'age' holds numbers as text.*null_values=.*categorical="
        ):
            convert(table, **options)
    assert cd.tabular.coding(table, label="other", categorical="age").categories == {"age": sorted(values)}
    assert cd.tabular.coding(table, label="age", categorical="age").classes == sorted(values)
    assert convert(table)["age"].tolist() == values


@pytest.mark.parametrize(
    "values",
    [
        ["02134", "10115", "9"],
        ["0", "1", "2", "3+"],
        ["1", "A"],
        ["1", "2", "3", "4", "5", *"ABCD"],
        ["?", "-"],
    ],
    ids=str,
)
def test_names_that_hold_digits_are_categories(values):
    assert cd.tabular.coding(pd.DataFrame({"code": values})).categories == {"code": sorted(values)}


def test_text_under_data_is_not_coded_unless_it_is_named():
    table = pd.DataFrame({"path": ["b.jpg", "a.jpg"], "y": [0, 1]})
    with pytest.raises(cd.ConversionError, match=r"data= names 'path', which holds text.*categorical="):
        convert(table, data="path", label="y")
    assert convert(table, data="path", label="y", categorical="path")[0].tolist() == [1, 0]
    node = cd.default_builder_context(table)
    as_a_loader_asks = cd.tabular.samples(node, cd.default_resolver_context, data="path")
    assert as_a_loader_asks.arrays[0].tolist() == ["b.jpg", "a.jpg"]


def test_a_pickle_names_the_public_class_and_nothing_that_was_worked_out():
    coding = cd.tabular.coding(pd.DataFrame({"size": ["S", "L"]}))
    fresh = pickle.dumps(coding, 0)
    coding.transform({"size": "S"})
    assert pickle.dumps(coding, 0) == fresh
    assert b"crossdock.tabular\nCoding" in fresh
    assert b"crossdock_tables" not in fresh


def test_the_first_request_sees_what_was_edited_since_training():
    table = pd.DataFrame({"size": ["S", "L"], "mass": [1.0, 2.0]})
    coding = cd.tabular.coding(table)
    convert(table, like=coding)
    coding.features.reverse()
    coding.categories["size"].append("M")
    assert coding.transform({"size": "M", "mass": 3.0}).tolist() == [[3.0, 2.0]]
