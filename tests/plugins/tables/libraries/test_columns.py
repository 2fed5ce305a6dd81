"""`columns=` of a get."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd

TABLE = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": list("wxxz"), "c": [5, 6, 7, 8], "y": [0, 1, 0, 1]})
FRAMEWORKS = ["default", "pandas", "arrow"]


def pieces(store, table):
    return store.assemble([store.stage(table[:1]), store.stage(table[1:])])


def streamed(store, table):
    with store.stream() as writer:
        writer.write(table)
    return writer.id


SHAPES = {
    "stored": lambda store, table: store.put(table),
    "partitions": pieces,
    "view": lambda store, table: store.view(
        table, add={"d": [0, 0, 0, 0]}, columns=["y", "d", "c", "b", "a"]
    ),
    "stream": streamed,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_only_those_columns_come_in_that_order(store, as_kind, shape):
    source = SHAPES[shape](store, as_kind(TABLE))
    for framework in FRAMEWORKS:
        got = cd.get(source, framework=framework, columns=["c", "b"])
        (got,) = got if shape == "stream" else [got]
        got = pa.Table.from_pandas(got, preserve_index=False) if isinstance(got, pd.DataFrame) else got
        assert list(got.to_pydict().items()) == list(TABLE[["c", "b"]].to_dict("list").items())
    got = cd.get(source, framework="numpy", columns=iter(["c", "y", "a"]), label="y")
    ((x, y),) = got if shape == "stream" else [got]
    assert (x.tolist(), y.tolist()) == (TABLE[["c", "a"]].to_numpy().tolist(), [0, 1, 0, 1])


class Trap:
    def __reduce__(self):
        return pytest.fail, ("another column was read",)


@pytest.mark.parametrize("framework", [*FRAMEWORKS, "numpy"])
def test_no_other_column_is_read(store, framework):
    stored = store.put(TABLE.assign(trap=[Trap()] * 4), allow_pickle=True)
    for source in (stored, store.view(stored, rows=[1, 0])):
        assert len(cd.get(source, framework=framework, columns=["a"], allow_pickle=True)["a"]) in (2, 4)


def test_it_works_under_convert_from_a_file_and_in_a_container(store, tmp_path):
    cd.save(TABLE, tmp_path / "table.cdk")
    assert (
        list(cd.convert(TABLE, columns=["c"])) == list(cd.load(tmp_path / "table.cdk", columns="c")) == ["c"]
    )
    both = store.put({"train": TABLE, "test": pa.table(TABLE), "epoch": np.ones(1)})
    got = cd.get(both, columns=["c"])
    assert (list(got["train"]), got["test"].column_names, got["epoch"].tolist()) == (["c"], ["c"], [1])
    assert cd.get(both, split="test", columns=["b"]).column_names == ["b"]
    assert list(cd.get(store.put(TABLE), columns=None)) == list(TABLE)


def test_a_strangers_resolver_gets_it_without_knowing_of_it(store):
    def names(node, resolvers):
        return list(resolvers.default(node))

    def own(node, resolvers, *, columns):
        return columns, names(node, resolvers)

    with cd.resolver_context({"crossdock::DataFrame": names}):
        assert cd.get(store.put(TABLE), columns=["y", "a"]) == ["y", "a"]
    with cd.resolver_context({"crossdock::DataFrame": own}):
        assert cd.get(store.put(TABLE), columns=3) == (3, list(TABLE))


def test_the_training_table_is_narrowed_too_and_the_matrix_is_shared(store):
    train, valid = store.split(pd.concat([TABLE] * 2000), [0.5, 0.5])
    options = {"framework": "numpy", "columns": ["b", "c"], "label": "y", "scale": True, "batch_size": 8}
    batches = cd.get(valid, like=train, **options)
    assert batches.coding == cd.get(train, **options).coding
    assert batches.coding.features == ["b", "c"]
    assert len(pickle.dumps(batches)) < 5000


@pytest.mark.parametrize("framework", [*FRAMEWORKS, "numpy"])
def test_a_wrong_name_is_an_error_that_offers_the_right_one(store, framework):
    with pytest.raises(ValueError, match=r"columns= .*'cc'.*Did you mean 'c'"):
        cd.get(store.put(TABLE), framework=framework, columns=["a", "cc"])


def test_what_has_no_columns_or_needs_others_is_refused(store):
    with pytest.raises(TypeError, match="unknown option 'columns'"):
        cd.get(store.put(np.ones((2, 2))), columns=[0])
    coding = cd.tabular.coding(TABLE, label="y")
    for options in ({"like": coding}, {"features": ["a", "b"]}):
        with pytest.raises(ValueError, match="'b', which columns= leaves out"):
            cd.get(store.put(TABLE), framework="numpy", columns=["a", "c"], **options)
