"""Placement plans on three hosts."""

import gc
import os
import threading
import weakref
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dask.dataframe.utils import assert_eq

import crossdock as cd
from crossdock_dask import Plan, PlanError
from support.processes import ROOT, eventually, files_in, is_mapped, run
from support.sameness import assert_same


@pytest.fixture
def plan(hosts):
    return Plan()


@pytest.fixture
def where():
    """A function for `call` that tells the store of the worker."""
    return lambda *_: os.environ["CROSSDOCK_STORE"][-1]


def test_hosts_are_stores_with_their_workers(plan, hosts):
    address = hosts.addresses()
    assert [(host.path, set(host.workers)) for host in plan.hosts()] == [
        (hosts.store("a").path, {address["a0"], address["a1"]}),
        (hosts.store("b").path, {address["b0"]}),
        (hosts.store("c").path, {address["c0"]}),
    ]


def test_every_way_to_write_a_placement(plan, hosts, where):
    a, b, c = plan.hosts()
    on_b = plan.feed(where, at=b)
    for placement in (c, "c0", hosts.addresses()["b0"], on_b, [c, a], {"c0", "b0"}, a.name, "127.0.0.1"):
        plan.fetch(plan.feed([where, where], at=placement))
    plan.fetch(plan.feed([lambda: distributed.get_worker().name] * 4, at=["a1", "a0"]))
    *stores, workers = plan.run()
    assert ["".join(each) for each in stores] == ["cc", "cc", "bb", "bb", "ca", "bc", "ab", "ab"]
    assert workers == ["a1", "a1", "a0", "a0"]


def test_a_feed_runs_once_however_many_hosts_get_it(plan, hosts):
    plan.put(plan.feed(lambda: os.urandom(16), at=["a0", "a1", "c0"]), "secret")
    assert plan.run() == []
    assert hosts.store("a").get("secret") == hosts.store("c").get("secret")
    assert [hosts.objects(name) for name in "abc"] == [1, 0, 1]


def test_broadcast_makes_one_exact_copy_on_each_host(plan, hosts):
    weights = np.arange(100_000.0)
    model = {"in": weights, "out": weights, "text": pa.array(["é", None]), "none": np.empty(0)}
    cd.put(model, name="model")
    plan.put(plan.broadcast(plan.ref("model")), "copies")
    plan.run()
    assert len({hosts.store(name).handle("copies").id for name in "abc"}) == 1
    for name in "abc":
        assert_same(hosts.store(name).get("copies"), model)
        assert hosts.objects(name) == 1
        assert hosts.store(name).ls()[0].nbytes < 1.1 * weights.nbytes
    hosts.store("b").delete("copies")
    assert hosts.files() == []


def test_move_and_put_leave_the_object_only_at_its_new_place(plan, hosts):
    hosts.store("a").put(np.arange(5), name="x")
    plan.put(plan.move(plan.ref("x"), to="b0"), "x")
    plan.run()
    assert [hosts.objects(name) for name in "abc"] == [0, 1, 0]
    assert hosts.store("b").get("x").tolist() == list(range(5))


def test_moving_partitions_off_a_host_keeps_the_divisions(plan, hosts):
    frame = dd.from_pandas(pd.DataFrame({"y": range(8)}), 4)
    cd.put(hosts.spread(frame, ["a0", "a0", "b0", "a0"]), name="table")
    plan.put(plan.move(plan.ref("table"), to=["b0", "c0"]), "table")
    plan.run()
    assert [hosts.objects(name) for name in "abc"] == [1, 3, 3]
    got = cd.get("table", framework="dask")
    assert got.divisions == frame.divisions
    assert_eq(got, frame)


@pytest.mark.parametrize(
    ("value", "options", "lengths"),
    [
        (np.arange(14).reshape(7, 2), {}, [2, 2, 3]),
        (np.arange(14).reshape(2, 7), {"axis": 1, "parts": 2}, [2, 2]),
        (np.arange(2), {}, [0, 1, 1]),
        (pd.DataFrame({"k": pd.Categorical(list("abcabc"))}, index=list("uvwxyz")), {"parts": 6}, [1] * 6),
        (pd.Series([{"a": 1}, None, 2], name="s"), {}, [1, 1, 1]),
        (pa.table({"n": [1, None, 2**62 + 1, 4]}), {}, [1, 1, 2]),
    ],
)
def test_merge_undoes_split(plan, value, options, lengths):
    cd.put(value, name="whole")
    parts = plan.split(plan.ref("whole"), **options)
    plan.fetch(plan.call(len, parts))
    plan.fetch(plan.merge(parts, at="b0"))
    counted, merged = plan.run()
    assert counted == lengths
    assert merged.equals(value) if hasattr(value, "equals") else np.array_equal(merged, value)


def test_a_split_that_is_put_is_a_collection(plan, hosts):
    plan.put(plan.split(plan.feed(lambda: np.arange(6), at="c0")), "x")
    plan.run()
    assert [hosts.store(name).get("x", local=True).tolist() for name in "abc"] == [[0, 1], [2, 3], [4, 5]]
    assert cd.get("x", framework="dask").chunks == ((2, 2, 2),)


def test_a_call_runs_where_each_partition_lies_and_reads_it_uncopied(plan, hosts, where):
    cd.put(hosts.spread(da.arange(90_000, chunks=30_000), ["c0", "a0", "c0"]), name="x")
    x = plan.ref("x")
    plan.fetch(plan.call(where, x))
    plan.fetch(plan.call(lambda part: is_mapped(part.ctypes.data), x))
    plan.fetch(plan.merge(plan.call(np.sum, x), at="b0", combine=sum))
    assert plan.run() == [["c", "a", "c"], [True] * 3, sum(range(90_000))]


def test_a_grid_keeps_its_shape_through_call_and_merge(plan, hosts):
    values = np.arange(24).reshape(4, 6)
    cd.put(hosts.spread(da.from_array(values, (2, 3)), ["a0", "b0", "c0", "a0"]), name="x")
    plan.fetch(plan.merge(plan.call(np.negative, plan.ref("x")), at="c0"))
    assert_same(plan.run()[0], -values)


def test_partitions_of_two_objects_meet_after_a_move(hosts):
    cd.put(hosts.spread(da.arange(4, chunks=2), ["a0", "b0"]), name="p")
    cd.put(hosts.spread(da.arange(4, chunks=2), ["a0", "c0"]), name="q")
    plan = Plan()
    plan.call(np.add, plan.ref("p"), plan.ref("q"))
    with pytest.raises(PlanError, match=r"call\(add, %0, %1\)` failed: partition 1 of %1 is on .*Move it"):
        plan.run()
    plan = Plan()
    p = plan.ref("p")
    plan.fetch(plan.merge(plan.call(np.add, p, plan.move(plan.ref("q"), to=p)), at="a0"))
    assert plan.run()[0].tolist() == [0, 2, 4, 6]


def test_other_arguments_arrive_as_they_are(plan):
    plan.fetch(plan.call(lambda *args: repr(args), plan.feed(int, at="a0"), None, (len, "abc"), ["x"]))
    assert plan.run() == [repr((0, None, (len, "abc"), ["x"]))]


def test_state_is_built_once_on_each_worker_and_released(plan, tmp_path):
    def build(weight, folder):
        class Model:
            def __del__(self):
                Path(folder, f"freed {self.worker}").touch()

        model = Model()
        model.weight, model.worker = weight, distributed.get_worker().name
        with Path(folder, "built").open("a") as log:
            print(model.worker, file=log)
        return model

    parts = plan.split(plan.feed(lambda: np.arange(24), at="a0"), ["a0", "a1", "b0"], parts=12)
    model = plan.state(build, plan.broadcast(plan.feed(lambda: 3, at="c0"), to=parts), str(tmp_path))
    for _ in range(2):
        parts = plan.call(lambda model, part: model.weight * part, model, parts)
    plan.fetch(plan.merge(parts, at="c0"))
    assert plan.run()[0].tolist() == [9 * at for at in range(24)]
    assert sorted((tmp_path / "built").read_text().split()) == ["a0", "a1", "b0"]
    assert sorted(path.name for path in tmp_path.glob("freed *")) == ["freed a0", "freed a1", "freed b0"]


def test_frameworks_resolve_arguments_and_fetches(plan):
    cd.put(pd.DataFrame({"x": [1.0, 2.0, 3.0], "y": [0, 1, 0]}), name="table")
    table = plan.move(plan.ref("table"), to="a0")
    plan.fetch(plan.call(lambda matrix: matrix.num_col(), table, framework="xgboost"))
    plan.fetch(table, framework="xgboost", label="y")
    width, matrix = plan.run()
    assert (width, matrix.get_label().tolist()) == (2, [0, 1, 0])


def test_each_ref_sees_what_the_instructions_before_it_left(plan, hosts):
    hosts.store("b").put(1, name="n")
    hosts.store("c").put("old", name="gone")
    first, gone = plan.ref("n"), plan.ref("gone")
    plan.put(plan.call(lambda n: n + 10, first), "n")
    plan.put(plan.call(lambda n: n * 2, plan.ref("n")), "n")
    plan.delete("gone")
    for value in (plan.ref("n"), first, gone):
        plan.fetch(value)
    assert plan.run() == [22, 1, "old"]
    assert hosts.store("b").get("n") == 22
    assert [hosts.objects(name) for name in "abc"] == [0, 1, 0]


def test_a_ref_is_looked_up_when_the_plan_runs(plan):
    plan.fetch(plan.ref("late"))
    cd.put(np.arange(3), name="late")
    (late,) = plan.run()
    late += 1
    assert (late.tolist(), cd.get("late").tolist()) == ([1, 2, 3], [0, 1, 2])


def test_delete_frees_every_host(plan, hosts, store):
    cd.put(hosts.spread(da.ones(4, chunks=2), ["a0", "b0"]), name="x")
    plan.delete("x")
    plan.run()
    assert hosts.files() == files_in(store.path) == []


def test_intermediates_are_freed_as_the_plan_goes(plan, hosts):
    def count_objects(value):
        return max(value, len(os.listdir(f"{os.environ['CROSSDOCK_STORE']}/retired")))

    value = plan.feed(int, at="b0")
    for _ in range(30):
        value = plan.call(count_objects, value)
    plan.fetch(value)
    assert 0 < plan.run()[0] < 15
    assert hosts.files() == []


def test_intermediates_survive_when_dask_spills_its_results(plan):
    def spill(value):
        data = distributed.get_worker().data
        spilled = sum(data.evict() >= 0 for _ in list(data.fast))
        gc.collect()
        return spilled

    early = plan.feed(lambda: np.arange(3), at="b0")
    spilled = plan.call(spill, plan.call(len, early))
    plan.fetch(plan.call(lambda early, spilled: (early.tolist(), spilled > 0), early, spilled))
    assert plan.run() == [([0, 1, 2], True)]


def test_callbacks_are_released_and_the_plan_runs_once(plan):
    def callback():
        return 1

    watched = weakref.ref(callback)
    plan.fetch(plan.feed(callback, at="a0"))
    del callback
    assert watched() is not None
    assert plan.run() == [1]
    eventually(lambda: gc.collect() >= 0 and watched() is None)
    assert "feed(callback" in str(plan)
    for again in (plan.run, lambda: plan.ref("x")):
        with pytest.raises(PlanError, match="has run"):
            again()


def test_a_plan_prints_before_it_runs():
    plan = Plan()
    table = plan.ref("new\nline \x1b[2J")
    model = plan.state(dict, plan.broadcast(plan.feed(list, at="a0"), to=table))
    plan.put(plan.merge(plan.call(max, model, table, 0.5, np.ones(9)), at=["b0"]), "out")
    plan.fetch(plan.split(table, parts=2))
    plan.delete("out")
    assert str(plan).splitlines() == [
        r"%0 = ref('new\nline \x1b[2J')",
        "%1 = feed(list, at='a0')",
        "%2 = broadcast(%1, to=%0)",
        "%3 = state(dict, %2)",
        "%4 = call(max, %3, %0, 0.5, <ndarray>)",
        "%5 = merge(%4, at=['b0'])",
        "put(%5, 'out')",
        "%7 = split(%0, parts=2)",
        "fetch(%7)",
        "delete('out')",
    ]


def test_a_failure_names_the_instruction_and_changes_nothing(plan, hosts):
    def invert(part):
        return np.array([1 / int(part[0])])

    cd.put(hosts.spread(da.from_array(np.array([2, 0, 1]), 1), ["a0", "b0", "c0"]), name="x")
    before = hosts.files()
    x = plan.ref("x")
    plan.delete("x")
    plan.put(plan.feed(int, at="a0"), "other")
    plan.put(plan.call(invert, x), "x")
    message = r"`%4 = call\(invert, %0\)` failed for partition 1 on .*/b: ZeroDivisionError"
    with pytest.raises(PlanError, match=message) as caught:
        plan.run()
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    eventually(lambda: hosts.files() == before)


def test_an_error_that_cannot_be_pickled_is_named_too(plan):
    def fail():
        raise ValueError("held", threading.Lock())

    plan.feed(fail, at="a0")
    with pytest.raises(PlanError, match=r"feed\(fail, at='a0'\)` failed on .*ValueError.*held"):
        plan.run()


def one(plan, at="a0"):
    return plan.feed(lambda: np.arange(4), at=at)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (lambda p: p.ref("nothing"), r"ref\('nothing'\)` failed: no host has"),
        (lambda p: p.delete("nothing"), r"delete\('nothing'\)` failed: no host has"),
        (lambda p: (p.delete("mine"), p.ref("mine")), "an earlier instruction deletes"),
        (lambda p: p.ref("rival"), "names different objects"),
        (lambda p: p.ref("stream"), "a stream stays"),
        (lambda p: one(p, "z9"), "'z9' is neither a worker nor a host"),
        (lambda p: p.call(len, p.ref("mine")), "in the client's store, which no worker uses"),
        (lambda p: p.call(np.add, one(p), one(p, "b0")), "%1 is not on .*Broadcast it"),
        (
            lambda p: p.call(np.add, p.split(one(p)), p.split(one(p), parts=2)),
            r"grid \(3,\), but %3 in \(2,\)",
        ),
        (lambda p: p.call(print, 1), "Use feed"),
        (lambda p: p.call(len, one(p), [one(p)]), "Pass it as an argument itself"),
        (lambda p: p.move(one(p), to=["b0", "c0"]), "goes to one host, not to 2"),
        (lambda p: p.broadcast(p.split(one(p))), "has partitions"),
        (lambda p: p.merge(one(p), at="a0"), "no partitions to merge"),
        (lambda p: p.merge(p.call(len, p.split(one(p))), at="a0"), "merge.*partitions are tensors"),
        (lambda p: p.put(p.call(len, p.split(one(p))), "x"), "put.*partitions are tensors"),
        (lambda p: p.split(one(p), axis=1), "cannot be split along axis 1"),
        (lambda p: p.split(p.feed(dict, at="a0")), "only tensors and tables"),
        (lambda p: p.fetch(p.state(dict)), "is a state"),
        (lambda p: p.fetch(one(p), colour=1), "fetch.*unknown option 'colour'"),
        (lambda p: p.call(max, p.state(int, "z"), one(p)), r"state\(int, 'z'\)` failed: ValueError"),
        (lambda p: p.feed(object, at="a0"), "feed.*cannot be stored exactly"),
        (lambda p: p.feed(threading.Lock().acquire, at="a0"), "feed.*cannot be sent to the workers"),
        (lambda p: p.feed(3, at="a0"), "takes a function"),
        (lambda p: p.feed([], at="a0"), "takes a function"),
        (lambda p: one(p, []), "a placement is"),
        (lambda p: p.fetch("mine"), "expected a Value"),
        (lambda p: p.fetch(one(Plan())), "another plan"),
        (lambda p: p.split(one(p), parts=0), "parts= takes"),
        (lambda p: p.put(one(p), "o" + "0" * 32), "looks like an id"),
    ],
)
def test_mistakes_are_named(plan, hosts, store, record, message):
    def record_and_run():
        record(plan)
        plan.run()

    cd.put([1], name="mine")
    for name in "ab":
        hosts.store(name).put(name, name="rival")
    with store.stream("stream") as writer:
        writer.write(b"chunk")
    with pytest.raises(PlanError, match=message):
        record_and_run()
    assert cd.get("mine") == [1]


def test_a_store_that_allows_pickle_lets_any_object_through(hosts, store):
    plan = Plan(cd.connect(store.path, allow_pickle=True))
    plan.fetch(
        plan.call(lambda function: [function, function("abc")], plan.move(plan.feed(lambda: len, "a0"), "b0"))
    )
    assert plan.run() == [[len, 3]]


def test_a_host_that_dies_fails_its_instruction(plan, hosts):
    plan.fetch(plan.call(os._exit, plan.feed(int, at="c0")))
    try:
        with pytest.raises(
            PlanError, match=r"`%0 = feed\(int, at='c0'\)` failed on .*/c: .*lost its workers"
        ):
            plan.run()
    finally:
        hosts.kill("c0")
        hosts.start("c0")
    hosts.store("c").gc()


def test_a_plan_without_a_client_runs_in_this_process(store):
    cd.put(np.arange(6), name="x")
    plan = Plan()
    (host,) = plan.hosts()
    parts = plan.call(np.multiply, plan.split(plan.ref("x"), parts=3), plan.state(int, "2"))
    plan.put(plan.merge(parts, at=host), "x")
    plan.run()
    assert cd.get("x").tolist() == [0, 2, 4, 6, 8, 10]
    assert len(files_in(store.path)) == 2


def test_the_batch_inference_example():
    code = "import runpy, sys; runpy.run_path(sys.argv.pop(), run_name='__main__')"
    said = run(code, ROOT / "docs/examples/batch_inference.py", prelude="", quiet=False)
    assert "= call(score, " in said
    assert said.endswith("20,000 predictions, the same as on one machine")
