"""`add=` computes an expression, and links what is stored already."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import crossdock as cd
from support.chains.values import cells, names
from support.pieces import assembled
from support.processes import bytes_in

TABLE = pd.DataFrame({"n": np.int8([100, 7, 3]), "f": [2.0, np.nan, 0.5], "word": ["a", None, "bc"]})


def columns_of(handle):
    got = cd.get(handle)
    got = got if isinstance(got, pd.DataFrame) else pa.table(got)
    return {name: cells(got[name]) for name in names(got)}


def test_expressions_read_the_chosen_rows_of_the_source(as_kind):
    n, f = pc.field("n"), pc.field("f")
    add = {"n": n * n, "half": n / 2, "whole": n.cast("int64") / 2, "f": f.is_null(), "one": pc.scalar(1)}
    add["letters"] = pc.utf8_length(pc.field("word"))
    assert columns_of(cd.view(as_kind(TABLE), rows=[1, 0], add=add)) == {
        "n": [49, 10_000],
        "f": [True, False],
        "word": [None, "a"],
        "half": [3.5, 50],
        "whole": [3, 50],
        "one": [1, 1],
        "letters": [None, 1],
    }


def test_a_division_by_zero_names_its_row_and_remedies_that_work():
    table, a, b = pd.DataFrame({"a": 6, "b": [2, 1, 0, 0]}), pc.field("a"), pc.field("b")
    with pytest.raises(cd.ConversionError, match=r"in row 2: divide by zero.*if_else\(b == 0, None, b\)"):
        cd.view(table, add={"c": a / b})
    add = {"null": a / pc.if_else(b == 0, None, b), "infinite": pc.divide(a, b)}
    expected = {"a": 6, "b": 0, "null": None, "infinite": np.inf}
    assert {name: values[2] for name, values in columns_of(cd.view(table, add=add)).items()} == expected
    assert cd.view({"a": 6, "b": 0}, add=add) == expected


def test_a_column_that_is_named_by_a_number_is_never_taken_for_a_position():
    table, add = pd.DataFrame([[1, 10, 5, 6]], columns=[1, 0, "a", "a"]), {"e": pc.field("0") + 2}
    assert cd.get(cd.view(table, add=add))["e"].tolist() == [cd.view({0: 10}, add=add)["e"]] == [12]
    with pytest.raises(cd.ConversionError, match="Write the name as text"):
        cd.view(table, add={"e": pc.field(0) + 2})


def test_ordered_categories_are_never_compared_by_the_alphabet(as_kind):
    levels = pd.Categorical(["lo", "hi", "mid"], ["lo", "mid", "hi"], ordered=True)
    table = as_kind(pd.DataFrame({"level": levels, "n": pd.Categorical([1, 3, 2], ordered=True)}))
    level = pc.field("level")
    for expression in (level > "lo", pc.scalar("lo") <= level, pc.max_element_wise(level, "lo") == "lo"):
        for how in ({"rows": expression}, {"add": {"z": expression}}):
            with pytest.raises(cd.ConversionError, match="not in the order of its categories"):
                cd.view(table, **how)
    assert columns_of(cd.view(table, rows=level.isin(["mid", "hi"]) & (pc.field("n") > 2)))["n"] == [3]


def test_an_expression_gives_a_pandas_table_what_assign_does():
    frame = TABLE.set_axis([5, 5, 1])
    got = cd.get(cd.view(frame, add={"g": pc.field("f") * 2, "big": pc.field("n") > 5}))
    pd.testing.assert_frame_equal(got, frame.assign(g=frame["f"] * 2, big=frame["n"] > 5))
    assert cd.get(cd.view(frame[:0], add={"g": pc.field("f") * 2}))["g"].dtype == float


@pytest.mark.parametrize("form", [pd.DataFrame, pa.table])
def test_a_stored_whole_is_added_without_a_copy(store, as_kind, form):
    rows = 50_000
    source = store.put(as_kind(pd.DataFrame({"a": range(rows), "b": 0})))
    halves = np.arange(rows).reshape(2, -1)
    assembled([form({"b": half * 2, "c": half / 4}) for half in halves], name="new")
    both = cd.view(source, add="new", name="both")
    assert store.ls("both")[0].nbytes < 4096
    cd.delete("new")
    assert columns_of(cd.view(both, rows=[-1, 2])) == {
        "a": [49_999, 2],
        "b": [99_998, 4],
        "c": [12_499.75, 0.5],
    }
    x = cd.get(both, framework="numpy", label="a")[0]
    assert x[-1].tolist() == [99_998, 12_499.75]


def test_linked_columns_of_a_frame_can_be_edited_like_any_other():
    times = pd.date_range("2024", periods=3, tz="UTC")
    other = pa.table(
        {"i": [1, 2, 3], "x": [0.5, 1, 2], "m": [1, 2, None], "z": times, "t": times.tz_localize(None)}
    )
    both = cd.view(TABLE, add=cd.put(other))
    frame = cd.get(both)
    for name in other.column_names:
        frame.loc[0, name] = frame.loc[1, name]
        assert frame.loc[0, name] != cd.get(both).loc[0, name]


def test_a_stored_table_must_line_up_with_the_rows():
    other = pd.DataFrame({"x": [1, 2, 3]}, index=[2, 0, 1])
    with pytest.raises(cd.ArgumentValueError, match="has 2 rows for 3"):
        cd.view(TABLE, add=cd.put(other[:2]))
    with pytest.raises(cd.ArgumentValueError, match="index is not that of the rows"):
        cd.view(TABLE, add=cd.put(other))
    with pytest.raises(cd.ConversionError, match="'x', and several columns have that name"):
        cd.view(TABLE, add=cd.put(pa.table([[1, 2, 3]] * 2, ["x", "x"])))
    assert columns_of(cd.view(TABLE, rows=[2, 0, 1], add=cd.put(other)))["x"] == [1, 2, 3]


@pytest.mark.parametrize("is_stored", [True, False])
def test_embeddings_cost_only_themselves_and_the_rows_of_the_part_that_is_got(store, as_kind, is_stored):
    vectors = np.random.default_rng(0).random((2000, 256), np.float32)
    stored = store.put(vectors) if is_stored else vectors
    table = cd.view(as_kind(pd.DataFrame({"id": range(2000)})), add={"vector": stored})
    valid = cd.split(table, [0.8, 0.2])[1]
    x, y = cd.get(valid, framework="numpy", label="id")
    assert np.array_equal(x, vectors[y])
    assert bytes_in(store.path) < vectors.nbytes + x.nbytes + (128 << 10)
    assert np.array_equal(np.stack(np.asarray(cd.get(valid)["vector"])), x)
