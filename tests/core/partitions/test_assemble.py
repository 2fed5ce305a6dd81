"""Partitions become one object without a copy, and a part never passes for the whole."""

import gc
import itertools
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crossdock as cd
from support.pieces import assembled
from support.processes import bytes_in, files_in, is_mapped, started
from support.sameness import assert_same
from support.spreading import spread


@settings(max_examples=30)
@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=3), min_size=1, max_size=3), st.booleans())
def test_a_tensor_on_any_grid_is_the_array_that_was_split(lengths, fortran):
    store = cd.connect()
    shape = [sum(axis) for axis in lengths]
    whole = np.arange(np.prod(shape), dtype=">i2").reshape(shape)
    spans = [[slice(*e) for e in itertools.pairwise([0, *itertools.accumulate(axis)])] for axis in lengths]
    blocks = [whole[place].copy("F" if fortran else "C") for place in itertools.product(*spans)]
    oid = assembled(blocks, grid=[len(axis) for axis in lengths])
    layout = cd.Partitions(store.node(oid))
    assert (layout.shape, layout.shapes) == (whole.shape, [block.shape for block in blocks])
    rows = cd.tabular.samples(store.node(oid), cd.default_resolver_context).arrays
    for got in (store.get(oid), rows):
        assert (got.dtype, got.shape, got.tolist()) == (whole.dtype, whole.shape, whole.tolist())


def test_assembling_copies_nothing_and_the_whole_holds_its_partitions(store):
    store.put(np.ones((1000, 100)), name="top")
    bottom = store.put(np.zeros((500, 100)))
    before = bytes_in(store.path)
    store.assemble(["top", bottom], name="both")
    assert bytes_in(store.path) - before < 1000
    store.delete("top")
    store.delete(bottom)
    assert [entry.typename for entry in store.ls()] == ["crossdock::GlobalTensor"]
    assert store.get("both").sum(axis=1).tolist() == [100] * 1000 + [0] * 500
    assert store.verify() == []
    store.delete("both")
    assert files_in(store.path) == []


def test_a_frame_comes_back_whole_with_every_dtype(store):
    frame = pd.DataFrame(
        {
            "int": [2**60 + 1, 2, 3, 4],
            "nullable": pd.array([1, None, 3, None], "Int16"),
            "category": pd.Categorical(list("baba"), ["b", "a", "z"], ordered=True),
            "objects": pd.array([{"k": 1}, None, 3, "x"], object),
            "when": pd.date_range("2020", periods=4, tz="Europe/Oslo"),
            "text": list("wxyz"),
        }
    ).set_axis(pd.Index([9, 7, 7, 1], name="key"))
    assert_same(store.get(assembled([frame[:1], frame[1:1], frame[1:]])), frame)
    assert_same(store.get(assembled([frame.category[:3], frame.category[3:]])), frame.category)


def test_different_categories_are_joined_and_not_turned_into_objects(store):
    parts = [pd.DataFrame({"c": pd.Categorical(v)}, pd.CategoricalIndex(v)) for v in (["y", "x"], ["a", "y"])]
    whole = store.get(assembled(parts))
    assert whole.c.tolist() == whole.index.tolist() == ["y", "x", "a", "y"]
    assert whole.c.cat.categories.tolist() == whole.index.categories.tolist() == ["a", "x", "y"]
    opposed = [pd.Series(pd.Categorical(["a"], order, ordered=True)) for order in (["a", "b"], ["b", "a"])]
    with pytest.raises(cd.ConversionError, match="ordered differently"):
        store.get(assembled(opposed))


def ordered_pieces(orders, form):
    columns = [pd.Categorical(order[:1], order, ordered=True) for order in orders]
    return cd.connect().handle(assembled([form({"level": column}) for column in columns]))


@pytest.mark.parametrize(
    "orders", [[["low", "mid"], ["high"]], [["low", "high"], ["low", "mid"]], [["9"], ["10"]]]
)
def test_an_order_that_no_partition_gives_is_not_guessed(orders):
    for read, form in ((cd.get, pd.DataFrame), (pa.table, pd.DataFrame), (pa.table, pa.table)):
        with pytest.raises(cd.ConversionError, match=r"'level' is ordered, but none .* the same categories"):
            read(ordered_pieces(orders, form))


@pytest.mark.parametrize(
    ("orders", "joined"),
    [
        ([["low", "mid"], ["mid", "high"]], ["low", "mid", "high"]),
        ([["mid"], ["low", "mid", "high"]], ["low", "mid", "high"]),
        ([[2021], [2019, 2020]], [2019, 2020, 2021]),
        ([["2020-02"], ["2020-01"]], ["2020-01", "2020-02"]),
    ],
)
def test_an_order_that_follows_from_the_partitions_is_kept(orders, joined):
    whole = ordered_pieces(orders, pd.DataFrame)
    for column in (cd.get(whole)["level"], pa.table(whole).to_pandas()["level"]):
        assert (column.tolist(), list(column.cat.categories)) == ([order[0] for order in orders], joined)


@pytest.mark.parametrize("as_series", [False, True])
def test_joining_categories_keeps_attrs_and_flags(store, as_series):
    parts = [pd.DataFrame({"c": pd.Categorical([name])}, [at]) for at, name in enumerate("abb")]
    parts = [(part["c"] if as_series else part).set_flags(allows_duplicate_labels=False) for part in parts]
    for part in parts:
        part.attrs = {"unit": "m"}
    whole = store.get(assembled(parts))
    assert (whole.attrs, whole.flags.allows_duplicate_labels) == ({"unit": "m"}, False)
    assert pd.DataFrame(whole).to_dict("list") == {"c": ["a", "b", "b"]}


def test_arrow_partitions_are_the_chunks_of_one_table(store):
    table = pa.table({"x": np.arange(40_000)})
    whole = store.get(assembled([table[:20_000], table[20_000:].to_batches()[0]]))
    assert whole.equals(table)
    assert [is_mapped(chunk.buffers()[1].address) for chunk in whole["x"].chunks] == [True, True]


FRAME = pd.DataFrame({"a": [1], "b": [2.0]})


@pytest.mark.parametrize(
    ("parts", "grid", "message"),
    [
        ([], None, "nothing to assemble"),
        ([np.ones(2), np.ones(2, "f4")], None, "partition 1 .* its type is float32, not float64"),
        ([np.ones((2, 2)), np.ones((2, 3))], None, "axis 1 must have the length 2"),
        ([np.ones((2, 2)), np.ones(2)], None, "1 dimensions, not 2"),
        ([np.ones(2)] * 3, (2, 2), "exactly 3 partitions"),
        ([np.ones(2)] * 2, (1, 2), "more axes"),
        ([np.ones(2)], range(10**12), "exactly 1 partitions"),
        ([np.ones(2)], "many", "grid= takes"),
        ([np.array(1)], None, "with none"),
        ([{"a": 1}], None, "is a crossdock::Dict"),
        ([FRAME, np.ones(2)], None, "it is a Tensor, not a DataFrame"),
        ([FRAME, FRAME.astype(float)], None, "the column 'a' is float64, not int64"),
        ([FRAME, FRAME[["b", "a"]]], None, "the column 'b' in place of 'a'"),
        ([FRAME, FRAME[["a"]]], None, "lacks the column 'b'"),
        ([FRAME, FRAME.set_axis([0.5])], None, "the index is float64, not int64"),
        ([FRAME, FRAME.rename_axis("at")], None, "the index is named 'at', not None"),
        ([FRAME, FRAME.set_axis([[0], [1]])], None, "the number of its index levels is 2, not 1"),
        ([FRAME.set_axis([[0], [1]]), FRAME.set_axis([[0], [0.5]])], None, "level 1 of its index is float64"),
        ([FRAME["a"], FRAME["b"].astype(int)], None, "the series is named 'b', not 'a'"),
        ([FRAME, FRAME], (1, 2), "by rows alone"),
    ],
)
def test_partitions_that_do_not_fit_are_refused(store, parts, grid, message):
    with pytest.raises(cd.CrossdockError, match=message):
        assembled(parts, grid=grid)
    assert store.ls() == []


@pytest.mark.parametrize("form", [np.array, pd.Series, lambda rows: pa.table({"n": rows})])
def test_a_whole_stands_for_its_partitions(store, form):
    assembled([form([0]), form([1, 2])], name="history")
    store.put(form([3]), name="today")
    before = bytes_in(store.path)
    store.assemble(["history", "today", "history"], name="history")
    assert bytes_in(store.path) - before < 2000
    store.delete("today")
    assert np.ravel(store.get("history")).tolist() == [0, 1, 2, 3, 0, 1, 2]
    assert (cd.Partitions(store.node("history")).grid[0], store.verify()) == (5, [])
    store.delete("history")
    assert files_in(store.path) == []


def test_wholes_on_a_grid_are_stacked_if_they_are_cut_alike(store, tmp_path):
    row = assembled([np.array([[1]]), np.array([[2, 3]])], grid=(1, 2))
    other = cd.connect(tmp_path / "other")
    copy = other.put(store.handle(row))  # its partitions lie inside it
    assert other.get(other.assemble([copy, copy])).tolist() == [[1, 2, 3]] * 2
    assert store.get(store.assemble([row, row])).tolist() == [[1, 2, 3]] * 2
    with pytest.raises(cd.ConversionError, match="cut into different blocks"):
        store.assemble([row, store.put(np.array([[4, 5, 6]]))])
    with pytest.raises(cd.ArgumentValueError, match="leave out grid="):
        store.assemble([row, row], grid=(1, 2))


def test_a_whole_with_partitions_on_other_hosts_is_not_assembled_in_part(memory_path):
    _, (here, _) = spread(memory_path, [np.ones(1)] * 2, [0, 1])
    with pytest.raises(cd.ConversionError, match="partitions on other hosts"):
        here.assemble(["whole", here.put(np.ones(1))])


def test_one_id_is_not_a_list_of_them(store):
    with pytest.raises(TypeError, match="a list of ids"):
        store.assemble(store.put(np.ones(2)))
    with pytest.raises(cd.ObjectNotFound, match="'nothing'"):
        store.assemble(["nothing"])


def test_a_part_is_given_only_to_those_who_ask_for_it(memory_path):
    blocks = [np.full((1, 2), number) for number in range(3)]
    oid, (here, there, nowhere) = spread(memory_path, blocks, [0, 1, 0], stores=3)
    with pytest.raises(
        cd.ConversionError, match=r"1 of its 3 partitions are not in this store: 1, .*local=True"
    ):
        here.get(oid)
    assert here.get("whole", local=True).tolist() == [[0, 0], [2, 2]]
    assert there.get(oid, local=True).tolist() == [[1, 1]]
    with pytest.raises(cd.ConversionError, match="3 of its 3 partitions"):
        nowhere.get(oid, local=True)
    with pytest.raises(TypeError, match="local= takes True or False"):
        here.get(oid, local="no")


def test_scattered_blocks_are_not_passed_off_as_an_array(memory_path):
    oid, (here, _) = spread(memory_path, [np.ones((1, 1))] * 4, [0, 1, 1, 0], grid=(2, 2))
    with pytest.raises(cd.ConversionError, match="do not form one array"):
        here.get(oid, local=True)
    oid, (here, _) = spread(memory_path, [np.ones((1, 1))] * 4, [0, 1, 0, 1], grid=(2, 2))
    with pytest.raises(cd.ConversionError, match="only a part of each row"):
        cd.tabular.samples(here.node(oid), cd.default_resolver_context, local=True)


def test_a_staged_object_lasts_only_while_it_is_held(store):
    handle = store.stage(np.arange(3))
    oid, copy = handle.id, pickle.loads(pickle.dumps(handle))
    assert (store.ls(), store.exists(oid)) == ([], False)
    del handle
    assert store.get(store.handle(oid)).tolist() == [0, 1, 2]
    del copy
    gc.collect()
    assert files_in(store.path) == []
    with pytest.raises(cd.ObjectNotFound):
        store.handle(oid)


def test_what_a_killed_process_staged_is_freed(store):
    with started("h = cd.connect().stage(np.ones(10**5)); print('staged'); input()") as process:
        assert process.stdout.readline() == "staged\n"
        assert store.gc() == 0
        process.kill()
        process.wait()
    assert store.gc() > 800_000
    assert files_in(store.path) == []


def test_a_staged_object_spills_like_any_other(memory_path, tmp_path):
    store = cd.connect(f"{memory_path}/small", limit=8192, spill=tmp_path / "spill")
    oid = assembled([np.ones(10_000)] * 2, store)
    assert store.get(oid).sum() == 20_000
    store.delete(oid)
    assert files_in(store.path) == files_in(tmp_path / "spill") == []


def test_publishing_an_id_again_changes_nothing_and_never_revives_it(store):
    oid = store.publish(cd.Node("x::Y"), name="n")
    assert store.publish(cd.Node("x::Z"), name="n", id=oid) == oid
    held = store.node("n")
    assert held.typename == "x::Y"
    store.delete("n")
    with pytest.raises(cd.ObjectNotFound, match="not used twice"):
        store.publish(held, id=oid)
    with pytest.raises(ValueError, match="id= takes"):
        store.publish(held, id="../elsewhere")


def fill(store):
    with store.create(1, "i1", "n"):
        pass


@pytest.mark.parametrize(
    "remove", [lambda s: s.delete("n"), lambda s: s.put(1, name="n"), lambda s: s.stream("n").close(), fill]
)
def test_the_keeper_hears_of_every_way_in_which_an_object_goes(store, remove):
    heard = []

    class Keeper:
        @cd.hookimpl
        def crossdock_deleted(self, store, id):
            heard.append((store, id))

    cd.register_plugin(Keeper(), "keeping")
    oid = store.publish(cd.Node("x::Y"), name="n", keeper="keeping")
    remove(store)
    assert heard == [(store, oid)]


def test_a_keeper_that_cannot_be_reached_is_a_warning(store):
    oid = store.publish(cd.Node("x::Y"), keeper="absent")
    with pytest.warns(RuntimeWarning, match="other hosts may still hold .* no plugin named 'absent'"):
        store.delete(oid)
    assert store.ls() == []


def test_a_builder_can_do_the_put_itself_but_only_for_the_whole_value(store):
    def build(value, builders):
        return cd.CustomPut(lambda name: store.put("by hand", name=name))

    with cd.builder_context({slice: build}):
        assert store.put(slice(1), name="n") == store.ls()[0].id
        assert store.get("n") == "by hand"
        for misuse in (lambda v: store.put([v]), store.stage, cd.convert):
            with pytest.raises(cd.ConversionError, match="Put it on its own"):
                misuse(slice(1))


def test_a_damaged_partition_is_named(store):
    ids = [store.put(FRAME) for _ in range(3)]
    whole = store.assemble(ids)
    with open(f"{store.path}/objects/{ids[2]}", "r+b") as file:
        file.seek(-1, 2)
        file.write(b"\xff")
    with pytest.raises(cd.CorruptObject, match=f"{ids[2]}.*its data is damaged"):
        store.get(whole)


def test_the_samples_of_small_partitions_take_no_mapping_for_each(store):
    """A process can have only about 65,000."""
    node = store.node(assembled([FRAME.assign(text="t")] * 50))
    samples = cd.tabular.samples(node, cd.default_resolver_context)
    store.delete(node.handle)
    with open("/proc/self/maps") as mappings:
        assert sum(store.path in line for line in mappings) < 5
    assert samples.take([49])["text"].tolist() == ["t"]
