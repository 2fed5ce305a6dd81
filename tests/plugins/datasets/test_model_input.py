"""The features that `datasets` has of its own, in a framework."""

import datasets
import numpy as np
import pytest

import crossdock as cd
from support.processes import run


def test_the_names_of_a_class_label_are_the_classes_of_every_split(reviews):
    cd.put(datasets.DatasetDict(train=reviews, test=reviews.select([3, 1])), name="splits")
    options = {"framework": "numpy", "label": "mood", "features": ["n"], "batch_size": 20}
    train, test = (cd.get("splits", split=name, **options) for name in ("train", "test"))
    assert train.coding.classes == test.coding.classes == ["sad", "unused", "glad"]
    assert [y.tolist() for _, y in test] == [[2, 2]]


def test_a_row_with_no_label_is_not_taken_for_the_last_class(reviews):
    unlabelled = reviews.map(lambda row: {"mood": -1})
    options = {"label": "mood", "features": ["n"]}
    _, y = cd.convert(unlabelled, framework="numpy", **options)
    assert y.tolist() == [-1] * 12
    with pytest.raises(ValueError, match="code"):
        cd.tabular.coding(unlabelled, **options).decode(y)


def test_an_array_column_keeps_its_shape_also_where_datasets_is_not_imported(reviews):
    cd.put(reviews.select([4, 1]), name="rows")
    expected = np.arange(72).reshape(12, 2, 3)[[4, 1]].astype("f4").tolist()
    x, _ = cd.get("rows", framework="numpy", label="mood", data="patch")
    assert x.tolist() == expected
    cd.put(reviews.select([4, 1]), name="rows")  # nothing is derived from this one yet
    code = """
        x, _ = cd.get("rows", framework="numpy", label="mood", data="patch")
        print(x.tolist(), "datasets" in sys.modules)
    """
    assert run(code) == f"{expected} False"
