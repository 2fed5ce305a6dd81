"""What a view takes, what it stores, and how long it lives."""

import datetime as dt
import functools
import pickle
import signal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import crossdock as cd
from support.forgery import ObjectFile
from support.pieces import assembled, streamed
from support.processes import bytes_in, files_in, is_mapped, run, started
from support.spreading import spread

NOON = dt.datetime(2020, 1, 1, 12)
FRAME = pd.DataFrame(
    {"n": [0, 1, 2, 3, 4], "x": [0.5, np.nan, 2.5, 3.5, 4.5], "town": ["a", "b", None, "a", "c"]},
    [9, 8, 7, 6, 5],
)
TABLE = pa.Table.from_pandas(FRAME, preserve_index=False)


def numbers(view):
    return np.asarray(cd.get(view)["n"]).tolist()


@pytest.mark.parametrize(
    "rows",
    [
        [1, 3],
        (1, -2),
        range(1, 5, 2),
        range(-4, -1, 2),
        np.array([1, 3], ">u2"),
        np.array([-4, 3], "i1"),
        pd.Index([1, 3]),
        pd.array([1, 3]),
        pa.array([1, 3]),
        [False, True, False, True, False],
        FRAME.n % 2 == 1,
        np.array([np.nan, True, False, True, None], object),
        pd.array([None, True, False, True, None]),
        pa.chunked_array([[None, True], [False, True, None]]),
        np.ma.array([True, True, False, True, False], mask=[1, 0, 0, 0, 0]),
        pc.field("n").isin([1, 3]),
        (pc.field("town") == "b") | (pc.field("x") == 3.5),
        (pc.field(0) == 1) | (pc.field(0) == 3),
    ],
    ids=lambda rows: type(rows).__name__,
)
@pytest.mark.parametrize("source", [FRAME, TABLE], ids=["pandas", "arrow"])
def test_the_forms_of_rows(source, rows):
    assert numbers(cd.view(cd.put(source), rows=rows)) == [1, 3]


def test_an_expression_sees_nulls_added_columns_and_every_block(monkeypatch):
    monkeypatch.setattr("crossdock_tables._frames.columns.table.BLOCK_BYTES", 50)
    odd = FRAME.assign(
        t=[1, "a", 2.5, None, ()]
    )  # Arrow has no type for it, and "t" is in the expression's text
    view = cd.view(assembled([odd[:3], odd[3:]]), add={"even": [True, False, True, False, True]})
    assert numbers(cd.view(view, rows=pc.field("x").is_null() | pc.field("town").is_null())) == [1, 2]
    assert numbers(cd.view(view, rows=pc.field("even") & (pc.field("town") != "a"))) == [4]
    assert numbers(cd.view(view, rows=pc.scalar(True))) == [0, 1, 2, 3, 4]
    assert numbers(cd.view(cd.view(view, rows=[]), rows=pc.field("n") > 0)) == []
    as_views = TABLE.set_column(2, "town", TABLE["town"].cast(pa.string_view()))
    assert numbers(cd.view(as_views, rows=pc.field("town") == "a")) == [0, 3]


@pytest.mark.parametrize("source", [FRAME, TABLE], ids=["pandas", "arrow"])
def test_the_forms_of_an_added_column(source):
    added = {
        "x": (7, 8),
        "arrow": pa.array([2**62 + 1, None]),
        "vectors": np.arange(4).reshape(2, 2),
        "stored": cd.connect().stage(np.array([1.5, 2.5])),
        "series": cd.get(cd.view(source, rows=[3, 1]))["n"],
    }
    got = pa.table(cd.get(cd.view(source, rows=[3, 1], add=added)))
    assert got.schema.names[:3] == ["n", "x", "town"]
    assert got.select(list(added)).to_pydict() == {
        "x": [7, 8],
        "arrow": [2**62 + 1, None],
        "vectors": [[0, 1], [2, 3]],
        "stored": [1.5, 2.5],
        "series": [3, 1],
    }


@pytest.mark.parametrize("source", [FRAME, TABLE], ids=["pandas", "arrow"])
def test_large_integers_beside_a_null_are_added_exactly(source):
    exact = [2**62 + 1, None]
    view = cd.view(source, rows=[0, 1], add={"a": exact, "b": np.ma.array([2**62 + 1, 0], mask=[0, 1])})
    assert pa.table(cd.get(view)).select(["a", "b"]).to_pydict() == {"a": exact, "b": exact}


def test_what_a_library_noted_of_a_replaced_column_is_dropped():
    table = pa.Table.from_pandas(FRAME.astype({"n": "Int64", "x": "Float64"}))
    got = cd.get(cd.view(table, rows=[1, 0], add={"n": ["one", "zero"]})).to_pandas()
    assert (got["n"].tolist(), got.index.tolist(), got["x"].dtype) == (["one", "zero"], [8, 9], "Float64")


@pytest.mark.parametrize(
    ("source", "arguments", "problem"),
    [
        (FRAME, {"rows": [0, 5]}, "position 5, which is out of range for 5 rows"),
        (FRAME, {"rows": [-6]}, "position -6"),
        (FRAME, {"rows": range(10**15)}, "position 999,999,999,999,999"),
        (FRAME, {"rows": np.array([2**64 - 1], "u8")}, "out of range"),
        (FRAME, {"rows": [2**70]}, "rows= takes"),
        (FRAME, {"rows": [True, False]}, "mask in rows= has 2 values for 5 rows"),
        (FRAME, {"rows": FRAME.n.sort_index() > 1}, "Series whose index is not that of the rows"),
        (FRAME, {"rows": [0.0, 1.0]}, "rows= takes a slice, positions"),
        (FRAME, {"rows": [0, None]}, "a null among them"),
        (FRAME, {"rows": [[0, 1]]}, "rows= takes"),
        (FRAME, {"rows": 3}, "rows= takes"),
        (FRAME, {"rows": {1, 2}}, "rows= takes"),
        (FRAME, {"rows": "n > 1"}, "rows= takes"),
        (FRAME, {"rows": slice("a", "b")}, "no slice of positions"),
        (FRAME, {"rows": pc.field("twon") == "a"}, r"twon\) among 'n', 'x', 'town'"),
        (FRAME, {"rows": pc.field("town") > 1}, "cannot evaluate"),
        (FRAME.assign(n=pd.Timestamp(0)), {"rows": pc.field("n") > "1970"}, "such as pd.Timestamp"),
        (FRAME.assign(n=[1, "a", 1, 1, 1]), {"rows": pc.field(0) > 1}, "by its position"),
        (FRAME, {"rows": pc.field("n")}, "true or false for each row"),
        (FRAME, {"add": {"y": [1]}}, r"add\['y'\] has 1 values for 5 rows"),
        (FRAME, {"add": {"y": range(10**12)}}, "has 1,000,000,000,000 values for 5 rows"),
        (FRAME, {"rows": range(-(10**12), 0)}, "out of range"),
        (FRAME, {"columns": range(10**12)}, "names the column 0"),
        (FRAME, {"add": {"y": 1}}, "must be a list or an array"),
        (FRAME, {"add": {"y": "abcde"}}, "must be a list or an array"),
        (FRAME, {"add": {"y": lambda frame: frame.n}}, "must be a list or an array"),
        (FRAME, {"add": {"y": [object()] * 5}}, r"\['y'\].*cannot be stored"),
        (FRAME, {"add": [1]}, "add= takes a dict"),
        (FRAME, {"add": {"y": FRAME.n.sort_index()}}, "Series whose index"),
        (FRAME, {"rows": [1, 0], "add": {"y": FRAME.n[:2]}}, "Series whose index"),
        (TABLE, {"add": {"y": pd.Series(range(5))[::-1]}}, "Series whose index"),
        (TABLE, {"add": {0: range(5)}}, "named by text"),
        (TABLE, {"add": {"y": [1, "a", 1, 1, 1]}}, "column 'y' holds a number, 1, and text"),
        (TABLE, {"add": {"y": [NOON.date(), *[NOON] * 4]}}, "'y' holds a date, .* and a datetime"),
        (TABLE, {"add": {"y": [NOON.replace(tzinfo=dt.UTC), *[NOON] * 4]}}, "'y' holds a datetime with a"),
        (TABLE, {"add": {"y": ["a", b"b", None, None, None]}}, "'y' holds text, 'a', and bytes"),
        (FRAME, {"add": FRAME[["n", "n"]]}, "add= has several columns named 'n'"),
        (FRAME, {"columns": ["twon"]}, "does not have. Did you mean 'town'"),
        (FRAME, {"columns": ["n", "n"]}, "each once"),
        (FRAME, {"columns": []}, "one or more"),
        (FRAME, {"columns": {"n"}}, "A set has no order"),
        (FRAME, {"columns": [["n"]]}, "takes names of columns"),
        (FRAME[["n", "n"]], {"columns": ["n"]}, "several columns have that name"),
        (pd.Series([1, 2, 3]), {"window": 2}, "window= needs a tensor or a table"),
        (np.arange(5), {"window": 6}, "longer than the 5 rows"),
        (np.arange(5), {"window": 0}, "from 1 up"),
        (np.arange(5), {"window": 2.0}, "whole number"),
        (np.arange(5), {"step": 2}, "step= needs window="),
        (np.arange(5), {"add": {"y": range(5)}}, "add= needs named columns"),
        (np.arange(5), {"rows": pc.field("n") > 1}, "needs named columns"),
        (np.array(5), {}, r"of shape \(\) has no rows"),
        ({"a": 1}, {}, "Dict has no rows"),
    ],
)
def test_a_mistake_is_named_and_stores_nothing(store, source, arguments, problem):
    store.put(source, name="source")
    store.put(1, name="view")
    before = files_in(store.path)
    with pytest.raises(cd.CrossdockError, match=problem):
        store.view("source", name="view", **arguments)
    assert files_in(store.path) == before


def test_a_stream_and_an_object_of_another_store_are_refused(store, tmp_path):
    with pytest.raises(cd.ConversionError, match="put or assemble its chunks"):
        store.view(streamed())
    with pytest.raises(cd.ArgumentValueError, match="is not in the store"):
        store.view(cd.connect(tmp_path / "other").stage(FRAME))


def test_a_member_of_a_container_can_be_viewed(store):
    member = store.node(store.put({"train": FRAME})).members["train"]
    assert numbers(store.view(member, rows=[2])) == numbers(store.view(member.handle, rows=[2])) == [2]


def test_only_its_own_rows_and_columns_can_raise(store):
    frame = pd.DataFrame({"n": [0, 1], "cell": [Fraction, "plain"]})
    source = store.put(frame, allow_pickle=True)
    assert store.get(store.view(source, rows=[1]))["cell"].tolist() == ["plain"]
    assert numbers(store.view(source, columns="n")) == [0, 1]
    with pytest.raises(cd.ConversionError, match="allow_pickle"):
        store.get(store.view(source, rows=[0]))
    assert store.get(store.view(source, rows=[0]), allow_pickle=True)["cell"].tolist() == [Fraction]


def test_a_run_of_rows_and_windows_are_not_copied_and_writes_are_private(store):
    store.put(np.arange(100_000), name="tokens")
    store.put(pd.DataFrame({"n": np.arange(100_000), "m": 1}), name="frame")
    column = store.get(store.view("frame", rows=np.arange(5, 90_000), columns=["n"]))["n"].to_numpy()
    windows = store.view("tokens", rows=slice(10, None), window=100)
    got = store.get(windows)
    assert is_mapped(column.ctypes.data)
    assert is_mapped(got.ctypes.data)
    got[0, 0] = -1
    assert store.get(windows)[0, 0] == 10
    overlapping = store.get(store.view("tokens", window=100, step=1))
    assert is_mapped(overlapping.ctypes.data)
    with pytest.raises(ValueError, match="read-only"):
        overlapping[1, 0] = -1


def test_a_view_stores_only_row_numbers_and_its_own_columns(store):
    rows = 200_000
    store.put(pd.DataFrame(np.zeros((rows, 5))), name="wide")

    def added_by(make):
        before = bytes_in(store.path)
        return make(), bytes_in(store.path) - before

    shuffled, size = added_by(lambda: store.view("wide", rows=np.random.default_rng(0).permutation(rows)))
    assert 4 * rows <= size < 4 * rows + 1000
    for name in "abc":
        shuffled, size = added_by(lambda: store.view(shuffled, add={name: np.ones(rows)}))  # noqa: B023
        assert 8 * rows < size < 8 * rows + 2000
    assert added_by(lambda: store.view(shuffled, rows=np.arange(rows)[::-1]))[1] < 8 * rows + 3000
    assert added_by(lambda: store.view("wide", rows=np.arange(rows) % 2 == 0))[1] < rows // 8 + 1000


def test_a_long_chain_of_views_stays_flat(store):
    view = store.put(pd.DataFrame({"n": range(100)}))
    for step in range(70):
        view = store.view(view, rows=slice(1, None), add={"n" if step % 2 else "m": np.arange(99 - step)})
    assert store.get(view).to_dict("list") == {"n": list(range(30)), "m": list(range(1, 31))}


def test_nesting_past_the_limit_is_refused(store):
    view = store.put(np.arange(100))
    with pytest.raises(cd.ConversionError, match="nested 32 deep"):  # noqa: PT012
        for _ in range(33):
            view = store.view(view, window=1)


def test_a_view_outlives_its_source_and_frees_it_in_the_end(any_store, no_cycle_collector):
    source = any_store.put(FRAME, name="source")
    first = any_store.view("source", rows=[4, 2, 0])
    second = any_store.view(first, rows=[2, 1], name="second")
    assert second.open().members["base"].id == source
    del first
    any_store.put(TABLE, name="source")
    any_store.delete("source")
    assert [entry.name for entry in any_store.ls()] == ["second"]
    assert run("print(cd.get('second')['n'].tolist())") == "[0, 2]"
    any_store.delete(second)
    assert numbers(second) == [0, 2]
    del second
    assert files_in(any_store.path) == []


def test_a_view_can_take_the_name_of_its_source(store):
    store.put(FRAME, name="table")
    store.view("table", rows=[1, 2], name="table")
    assert numbers("table") == [1, 2]


def test_a_view_pickles_as_a_few_bytes(store):
    view = store.view(np.arange(100_000), rows=np.arange(100_000)[::-2].copy())
    assert len(pickled := pickle.dumps(view)) < 500
    assert (
        run("import pickle; print(cd.get(pickle.loads(bytes.fromhex(sys.argv[1])))[1])", pickled.hex())
        == "99997"
    )


def test_killed_processes_leave_whole_views_or_nothing(store):
    store.put(np.arange(3000), name="source")
    code = """
    for round in range(10**6):
        held = cd.folds("source", 2, seed=round)
        cd.split("source", [2000, 1000], seed=round, names=["train", "valid"])
        print(flush=True)
    """
    for rounds in (1, 4):
        with started(code) as process:
            for _ in range(rounds):
                assert process.stdout.readline()
            process.send_signal(signal.SIGKILL)
        assert [len(set(store.get(name))) for name in ("train", "valid")] == [2000, 1000]
        assert store.verify() == []
    for entry in store.ls():
        store.delete(entry)
    store.gc()
    assert files_in(store.path) == []


TEXTS = [f"a text that is shown, number {row}" for row in range(40)] + ["a text that is hidden", None]


@pytest.mark.parametrize(
    "source",
    [
        pd.DataFrame({"n": 0}, pd.MultiIndex.from_arrays([TEXTS, range(42)])),
        pa.table({"text": pa.array(TEXTS, pa.string_view())}),
        pa.array([text and [text] for text in TEXTS], pa.large_list(pa.string_view())),
        pa.array([text and [text] for text in TEXTS], pa.list_view(pa.string())),
        pa.array([text and [text] for text in TEXTS], pa.list_(pa.string_view(), 1)),
        pa.array([text and {"text": text} for text in TEXTS], pa.struct([("text", pa.string_view())])),
        pa.array([text and [(1, text)] for text in TEXTS], pa.map_(pa.int8(), pa.string_view())),
    ],
    ids=["levels", "text", "list", "list view", "fixed list", "struct", "map"],
)
def test_a_put_leaves_out_what_taken_rows_still_refer_to(store, source):
    for rows in ([*range(40), 41], [*range(1, 40)]):
        view = store.view(source, rows=rows)
        stored = store.put(view)
        assert b"hidden" not in ObjectFile(store, stored).path.read_bytes()
        assert store.get(stored).equals(store.get(view))


def test_a_put_leaves_out_the_text_that_an_arrow_column_of_pandas_refers_to(store):
    frame = pd.DataFrame({"text": pd.arrays.ArrowExtensionArray(pa.array(TEXTS, pa.string_view()))})
    for source in (frame, frame.text):
        stored = store.put(store.view(source, rows=slice(1, 40)))
        assert b"hidden" not in ObjectFile(store, stored).path.read_bytes()
        assert pa.array(pd.DataFrame(store.get(stored)).text).to_pylist() == TEXTS[1:40]


def test_a_put_stores_the_copy_and_nothing_that_was_left_out(store, tmp_path):
    frame = pd.DataFrame({"n": [0, 1], "who": ["hidden row", "shown"], "secret": ["hidden", "hidden"]})
    view, other = store.view(frame, rows=[1], columns=["n", "who"]), cd.connect(tmp_path / "other")
    for target in (store, other):
        stored = target.put({"part": view})
        assert b"hidden" not in ObjectFile(target, stored).path.read_bytes()
        assert target.node(stored).members["part"].typename == "crossdock::DataFrame"
        assert target.get(stored)["part"]["who"].tolist() == ["shown"]


def test_a_saved_view_is_its_copy(store, tmp_path):
    view = store.view(pd.DataFrame({"n": [0, 1], "who": ["hidden", "shown"]}), rows=[1])
    for value in (view, {"part": view}, cd.Node("crossdock::List", members={"0": view})):
        cd.save(value, tmp_path / "saved")
        assert b"hidden" not in (tmp_path / "saved").read_bytes()
    assert cd.load(tmp_path / "saved")[0].equals(store.get(view))


def test_a_resolver_that_knows_no_views_receives_the_copy(store):
    def resolve(node, resolvers, *, times=1):
        return node.typename, node.meta["shape"], resolvers.default(node)["n"].tolist() * times

    view = store.view(assembled([FRAME[:2], FRAME[2:]]), rows=[3, 0])
    with cd.resolver_context({"crossdock::DataFrame": resolve}):
        assert store.get(view, times=2) == ("crossdock::DataFrame", [2, 3], [3, 0, 3, 0])
        with pytest.raises(cd.ArgumentTypeError, match="Did you mean 'times'"):
            store.get(view, time=2)
    with pytest.raises(cd.ArgumentTypeError, match="unknown option 'label'"):
        store.get(view, label="n")


@pytest.mark.parametrize("source", [FRAME, TABLE], ids=["pandas", "arrow"])
def test_each_host_gets_its_own_rows_of_a_view(tmp_path, source):
    _, hosts = spread(tmp_path, [source[:2], source[2:3], source[3:]], [0, 1, 0])
    views = [host.view("whole", rows=[4, 2, 0, 3], add={"y": [40, 20, 0, 30]}) for host in hosts]
    views = [host.view(view, rows=slice(None, None, -1)) for host, view in zip(hosts, views, strict=True)]
    got = [
        pa.table(host.get(view, local=True)).select(["n", "y"]).to_pydict()
        for host, view in zip(hosts, views, strict=True)
    ]
    assert got == [{"n": [3, 0, 4], "y": [30, 0, 40]}, {"n": [2], "y": [20]}]
    assert numbers(hosts[1].view("whole", rows=[2, 2])) == [2, 2]
    for attempt in (hosts[0].get, hosts[0].put):
        with pytest.raises(cd.ConversionError, match=r"1 of its 4 rows are in partitions .* local=True"):
            attempt(views[0])
    with pytest.raises(cd.ConversionError, match=r"other hosts have some partitions. Pass a mask"):
        hosts[0].view("whole", rows=pc.field("n") > 1)


def test_a_window_that_spans_two_hosts_is_on_neither(tmp_path):
    _, hosts = spread(tmp_path, np.split(np.arange(10), [3, 5, 8]), [0, 0, 1, 0])
    got = [host.get(host.view("whole", window=2), local=True).tolist() for host in hosts]
    assert got == [[[0, 1], [2, 3], [8, 9]], [[6, 7]]]


@pytest.mark.parametrize(
    "change",
    [
        {"range": [4, 1]},
        {"range": [-1, 1]},
        {"range": [0, 0]},
        {"shape": []},
        {"window": [0, 1]},
        {"columns": [[2, 5]]},
        {"columns": [[0, 1]]},
        {"columns": [{"name": "y", "member": "absent"}]},
    ],
    ids=str,
)
def test_a_view_that_does_not_fit_its_source_is_corrupt(store, change):
    store.put(FRAME, name="source")
    file = ObjectFile(store, store.view("source", rows=slice(2), name="view").id)
    file.manifest["meta"] |= change
    file.write()
    with pytest.raises(cd.CorruptObject):
        store.get("view")
    assert ["'view'" in str(fault) for fault in store.verify()] == [True]


@pytest.mark.parametrize("names", [["p", "b", "q"], ["p", 7, "q"], [7, "p"], [7, 8]])
@pytest.mark.parametrize("dtype", [None, object, "string"])
def test_added_columns_are_labelled_as_pandas_would(names, dtype):
    frame = pd.DataFrame([[1, 2]], columns=pd.Index(["a", "b"], dtype, name="axis"))
    view = cd.view(frame, add={name: [at] for at, name in enumerate(names)})
    for at, name in enumerate(names):
        frame[name] = [at]
    pd.testing.assert_frame_equal(cd.get(view), frame)


@pytest.mark.parametrize(
    "value", [pd.Timestamp(1001), pd.Timestamp(1001, tz="Asia/Tokyo"), pd.Timedelta(1001)]
)
@pytest.mark.parametrize("form", [list, functools.partial(pd.Series, dtype=object)])
def test_a_time_that_is_added_to_an_arrow_table_keeps_its_nanoseconds(value, form):
    view = cd.view(pa.table({"n": [0, 1]}), add={"t": form([None, value])})
    assert cd.get(view)["t"].to_pylist() == [None, value]


def test_an_expression_sees_times_that_are_objects_as_they_are():
    fine = pd.DataFrame({"t": pd.Series([pd.Timestamp(0), pd.Timestamp(1), pd.NaT], dtype=object)})
    assert cd.get(cd.view(fine, rows=pc.field("t") > dt.datetime(1970, 1, 1))).index.tolist() == [1]
    with pytest.raises(cd.ConversionError, match="Arrow has no type for 't'"):
        cd.view(pd.DataFrame({"t": [NOON.date(), NOON]}), rows=pc.field("t") > NOON.date())
