"""A view under Dask gives what its copy does, from only the partitions that have its rows."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dask.dataframe.utils import assert_eq

import crossdock as cd
from support.pieces import assembled
from support.sameness import assert_same
from support.spreading import spread
from support.views import stored_dataset

FRAME = pd.DataFrame({"n": np.arange(40), "x": np.arange(40) / 2, "kind": pd.Categorical(list("abcd") * 10)})
TABLE = pa.Table.from_pandas(FRAME, preserve_index=False)
GRID = np.arange(80).reshape(40, 2)
SHUFFLED = np.random.default_rng(0).integers(0, 40, 50)
ROWS = {
    "run": slice(12, 28),
    "mask": np.arange(40) % 3 == 0,
    "shuffled": SHUFFLED,
    "reversed": slice(None, None, -1),
    "none": [],
}


def lazily(view, **options):
    return cd.get(view, framework="dask", **options)


def with_columns(view):
    count = view.open().meta["shape"][0]
    return cd.view(
        view, add={"x": np.arange(count), "new": np.arange(count) * 10}, columns=["new", "kind", "x", "n"]
    )


@pytest.mark.parametrize("rows", ROWS.values(), ids=ROWS)
@pytest.mark.parametrize("source", [FRAME, TABLE], ids=["pandas", "arrow"])
def test_a_table_whole_or_in_partitions(source, rows):
    for stored in (cd.put(source), assembled([source[:15], source[15:]])):
        view = with_columns(cd.view(stored, rows=rows))
        got, copy = lazily(view, npartitions=3), lazily(cd.put(view), npartitions=3)
        assert got.divisions == copy.divisions
        assert_eq(got, copy, sort_results=False, check_categorical=bool(len(copy)))
        assert got[["n", "new"]].compute().to_dict("list") == copy[["n", "new"]].compute().to_dict("list")


PIECES = [pd.DataFrame({"kind": pd.Categorical(list(kinds))}) for kinds in ("bc", "ab", "dd")]
ARROW_PIECES = [pa.Table.from_pandas(piece, preserve_index=False) for piece in PIECES]


def codes_in(collection):
    """The pairs of a category and its code, as the partitions themselves have them."""
    columns = [each.compute()["kind"] for each in collection.to_delayed()]
    return {pair for column in columns for pair in zip(column, column.cat.codes, strict=True)}


@pytest.mark.parametrize("how", ["pandas partitions", "arrow partitions", "chunks"])
def test_every_view_of_a_table_gives_a_category_the_code_that_it_has_there(how):
    pieces = PIECES if how == "pandas partitions" else ARROW_PIECES
    table = cd.put(pa.concat_tables(pieces)) if how == "chunks" else assembled(pieces)
    codes = dict(codes_in(lazily(table)))
    assert sorted(codes.values()) == [0, 1, 2, 3]
    for rows in ([0, 1, 3, 2], [5, 4], slice(2, None)):
        got = lazily(cd.view(table, rows=rows), npartitions=2)
        assert got["kind"].cat.known
        assert codes_in(got) <= set(codes.items())
        assert got["kind"].compute().tolist() == np.array(list("bcabdd"))[rows].tolist()
    other = lazily(cd.view(table, add={"kind": pd.Categorical(list("xyxyxa"))}), npartitions=2)
    assert other["kind"].compute().tolist() == list("xyxyxa")


@pytest.mark.parametrize("pieces", [PIECES, ARROW_PIECES], ids=["pandas", "arrow"])
def test_hosts_that_each_get_their_own_rows_give_a_category_one_code(tmp_path, pieces):
    _, stores = spread(tmp_path, pieces, [0, 1, 0])
    for name in (lambda store: "whole", lambda store: store.view("whole", rows=slice(1, None))):
        found = [codes_in(store.get(name(store), framework="dask", local=True)) for store in stores]
        assert found[0] | found[1] == {("a", 0), ("b", 1), ("c", 2), ("d", 3)}


def test_partitions_on_other_hosts_give_a_category_one_code(hosts):
    frame = dd.from_map(lambda at: PIECES[at], range(3), meta=PIECES[0][:0], enforce_metadata=False)
    cd.put(hosts.spread(frame, ["a0", "b0", "a1"]), name="table")
    for source in ("table", cd.view("table", rows=[5, 0, 2, 1, 3])):
        assert codes_in(lazily(source)) == {("a", 0), ("b", 1), ("c", 2), ("d", 3)}


def test_tensors_windows_datasets_and_series():
    windows = cd.view(assembled([GRID[:15], GRID[15:]]), rows=SHUFFLED, window=4, step=3)
    got = lazily(windows, chunks=(5, 3))
    assert got.chunks == ((5, 5, 5, 1), (3, 1), (2,))
    assert_same(got.compute(), cd.get(windows))
    view = cd.view(stored_dataset(({"x": GRID}, GRID[:, 0])), rows=SHUFFLED)
    inputs, labels = lazily(view, chunks=20)
    assert (inputs["x"].chunks, labels.chunks) == (((20, 20, 10), (2,)), ((20, 20, 10),))
    assert_same(({"x": inputs["x"].compute()}, labels.compute()), cd.get(view))
    assert_eq(lazily(cd.view(FRAME.x, rows=ROWS["mask"]), npartitions=2), FRAME.x[ROWS["mask"]])
    with pytest.raises(cd.ArgumentTypeError, match="takes no npartitions="):
        lazily(windows, npartitions=2)


def test_a_collection_keeps_a_view_that_has_no_name(no_cycle_collector):
    got = lazily(cd.view(FRAME, rows=[3, 1]))
    cd.connect().gc()
    assert got["n"].compute().tolist() == [3, 1]


def test_local_gives_the_rows_of_this_store(tmp_path):
    for source, folder in ((FRAME, "frame"), (GRID, "grid")):
        _, (host, _) = spread(tmp_path / folder, [source[:10], source[10:30], source[30:]], [0, 1, 0])
        got = host.get(host.view("whole", rows=[35, 20, 2]), framework="dask", local=True)
        assert (len(got), np.asarray(got.compute())[:, 0].tolist()) == (
            2,
            np.asarray(source)[[35, 2], 0].tolist(),
        )


def test_partitions_on_other_hosts(hosts):
    owners = ["a0", "b0", "a1", "c0"]
    cd.put(hosts.spread(dd.from_pandas(FRAME, 4), owners), name="table")
    cd.put(hosts.spread(da.from_array(GRID, (10, 2)), owners), name="grid")
    for rows in ROWS.values():
        chosen = np.arange(40)[rows]
        pd.testing.assert_frame_equal(lazily(cd.view("table", rows=rows)).compute(), FRAME.take(chosen))
        assert_same(lazily(cd.view("grid", rows=rows)).compute(), GRID[chosen])
    got, expected = (
        cd.view(cd.split(cd.view(each, rows=slice(3, None)), [0.8, 0.2])[0], window=3, step=2)
        for each in ("grid", GRID)
    )
    assert_same(lazily(got).compute(), cd.get(expected))


@pytest.mark.parametrize("source", [FRAME, TABLE], ids=["pandas", "arrow"])
def test_added_columns_meet_the_partitions_of_other_hosts(hosts, store, source):
    stores = [store, hosts.store("a"), hosts.store("b")]
    held = [each.stage(source[start : start + 14]) for each, start in zip(stores, (0, 14, 28), strict=True)]
    partitions, oid = [cd.Partition.of(handle) for handle in held], None
    for each in stores:
        oid = each.publish(cd.Partitions.build(partitions, each), name="table", id=oid)
    got, expected = (
        lazily(cd.split(with_columns(cd.view(each, rows=SHUFFLED)), [40, 10])[0])
        for each in ("table", source)
    )
    pd.testing.assert_frame_equal(got.compute(), expected.compute())
    assert got.dtypes.equals(expected.dtypes)


def test_only_the_partitions_that_have_its_rows_are_read(hosts):
    cd.put(hosts.spread(dd.from_pandas(FRAME, 4), ["a0", "b0", "b0", "c0"]), name="table")
    cd.put(hosts.spread(da.from_array(GRID, (10, 2)), ["a0", "b0", "b0", "c0"]), name="grid")
    frame, array = (lazily(cd.view(name, rows=[12, 14, 25])) for name in ("table", "grid"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("crossdock_dask._publishing.delete_elsewhere", lambda *_: None)
        for host in "ac":
            for name in ("table", "grid"):
                hosts.store(host).delete(name)
    assert frame["n"].compute().tolist() == [12, 14, 25]
    assert array.compute()[:, 0].tolist() == [24, 28, 50]


def test_a_view_can_leave_out_a_column_whose_categories_cannot_be_joined():
    pieces = [
        piece.assign(size=pd.Categorical(["s", "m"], order, ordered=True))
        for piece, order in zip(PIECES, (["s", "m"], ["m", "s"]), strict=False)
    ]
    view = cd.view(assembled(pieces), columns=["kind"])
    assert codes_in(lazily(view, npartitions=2)) == {("a", 0), ("b", 1), ("c", 2)}
