"""A frame of numbers and categoricals is read where it lies, and gives what the shared matrix gives."""

import random

import numpy as np
import pandas as pd
import pytest

import crossdock as cd
from support.processes import bytes_in

COLUMNS = [
    *(np.array([0, 1, 1], kind) for kind in ("?", "u1", "i8", "u8", "f2", "f4", "f8", "g")),
    *(np.array([0.1, np.nan, -0.0], kind) for kind in ("f2", "f4", "f8")),
    *(np.array([0, 1, edge]) for edge in (2**24, 2**24 + 1, -(2**24) - 1, 2**40, 3.4028235e38, -1e300, 1j)),
    np.array([0, np.inf, 1], "f4"),
    np.full(3, np.nan),
    np.array([1, 2, 3], "M8[s]"),
    pd.Categorical([None] * 3),
]
CATEGORICALS = [
    pd.Categorical(["b", None, "a"], ["b", "z", "a"]),
    pd.Categorical(["é", "a", "é"]),
    pd.Categorical([7, 3, 7], ordered=True),
    pd.Categorical([0.5, 1, 1]),
    pd.Categorical([299, 0, None], range(300)),
]
OPTIONS = [
    {},
    {"label": "y"},
    {"label": "y", "weight": "w"},
    {"label": ["y", "w"], "exclude": "0"},
    {"label": "c", "label_dtype": "float32"},
    {"label": "0"},
    {"features": ["c", "0"]},
    {"weight": "w"},
    {"label": "absent"},
]


@pytest.mark.parametrize("seed", range(150))
def test_the_numbers_names_and_errors_are_those_of_the_shared_matrix(store, cells, categories, seed):
    draw = random.Random(seed)
    columns = {str(at): each for at, each in enumerate(draw.sample(COLUMNS + CATEGORICALS, 2))}
    frame = pd.DataFrame(columns | {"c": draw.choice(CATEGORICALS), "y": [1, 0, 1], "w": [1.0, 2.0, 0.5]})
    options, whole = dict(draw.choice(OPTIONS)), store.put(frame[: draw.choice([0, *[3] * 9])])

    def outcome(**more):
        try:
            if seed % 3 == 0:
                other = frame.assign(c=CATEGORICALS[0], **draw_like)
                more["like"] = cd.tabular.coding(other, **options, **like_options)
            matrix = store.get(whole, framework="xgboost", **options, **more)
        except cd.CrossdockError as error:
            return type(error), str(error)
        numbers = [each.tobytes() for each in (cells(matrix), matrix.get_label(), matrix.get_weight())]
        return numbers, matrix.feature_names, matrix.feature_types, categories(matrix), repr(matrix.coding)

    draw_like = draw.choice([{}, {}, {"1": CATEGORICALS[2]}, {"1": [[1, 2]] * 3}])
    like_options = draw.choice([{}, {}, {"missing": -1}, {"scale": True}, {"unknown": "other"}])
    assert outcome() == outcome(local=False)  # an option that changes nothing, but is left to the matrix


@pytest.mark.parametrize("like", [False, True])
def test_only_the_label_is_added_to_the_store(store, like):
    frame = pd.DataFrame(np.ones((10_000, 20))).assign(c=pd.Categorical(["a"] * 10_000), y=1)
    frame.index, frame.attrs = [object()] * len(frame), {"pickle": object()}
    whole = store.put(frame, allow_pickle=True)
    options = {"like": cd.tabular.coding(whole, label="y")} if like else {}
    before = bytes_in(store.path)
    assert store.get(whole, framework="xgboost", label="y", **options).num_nonmissing() == 21 * 10_000
    assert bytes_in(store.path) - before < 100_000


@pytest.mark.parametrize("name", ["a", "c", "y"])
def test_like_takes_neither_of_two_columns_with_one_name(store, name):
    frame = pd.DataFrame({"a": [1.0, 2.0], "c": pd.Categorical(["u", "v"]), "y": [0, 1]})
    twice = store.put(pd.concat([frame, frame[[name]][::-1].reset_index(drop=True)], axis=1))
    with pytest.raises(cd.ConversionError, match=f"2 columns are named '{name}'"):
        store.get(twice, framework="xgboost", label="y", like=cd.tabular.coding(frame, label="y"))
