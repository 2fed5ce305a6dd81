"""`split=` picks one table of a dict."""

from typing import Unpack

import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd

SPLITS = {"train": pa.table({"x": [1], "y": [0]}), "test": pd.DataFrame({"x": [2], "y": [1]})}


def resolve_table(node, resolvers, **options: Unpack[cd.tabular.Options]):
    return [array.tolist() for array in cd.tabular.samples(node, resolvers, **options).arrays]


def test_the_table_comes_alone_with_its_options(store):
    store.put(SPLITS, name="splits")
    assert store.get("splits", split="train") == SPLITS["train"]
    with cd.resolver_context(dict.fromkeys(cd.tabular.TABLES, resolve_table)):
        assert store.get("splits", split="test", label="y") == [[[2]], [1]]
        assert cd.convert([SPLITS, "note"], split="test", label="y") == [[[[2]], [1]], "note"]
        with pytest.raises(TypeError, match=r"'lable' for crossdock::DataFrame\. Did you mean 'label'"):
            store.get("splits", split="test", lable="y")


def test_a_wrong_name_lists_the_tables():
    with pytest.raises(cd.ConversionError, match=r"tables are 'train', 'test'\. Did you mean 'train'"):
        cd.convert(SPLITS, split="trian")
    with pytest.raises(TypeError, match="unknown option 'split'"):
        cd.convert({"train": 1}, split="train")


def test_a_resolver_with_a_split_of_its_own_still_gets_it():
    with cd.resolver_context({"crossdock::Scalar": lambda node, resolvers, *, split: split}):
        tables, own = cd.convert([SPLITS, 1], split="train")
    assert (list(tables), own) == (["train", "test"], "train")
    with cd.resolver_context({"crossdock::Table": lambda node, resolvers, **options: options}):
        assert cd.convert(SPLITS, split=0.2)["train"] == {"split": 0.2}
