"""Puts and gets on a cluster whose hosts each have a store."""

import gc
import os
import threading
import time

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
import xgboost.dask
from dask.dataframe.utils import assert_eq

import crossdock as cd
from support.processes import eventually, files_in, is_mapped, run, started
from support.sameness import assert_same

ROWS = 120_000
OWNERS = ["a0", "b0", "a1", "b0"]


def lazily(name, **options):
    return cd.get(name, framework="dask", **options)


def table():
    return pd.DataFrame({"x": np.arange(ROWS) / 2, "y": np.arange(ROWS)})


@pytest.fixture
def stored(hosts):
    """A table on "a" and "b". Neither "c" nor the client has any of it."""
    return cd.put(hosts.spread(dd.from_pandas(table(), 4), OWNERS), name="table")


def test_each_worker_writes_to_its_own_store_and_all_list_one_object(hosts, stored, store):
    stores = [*map(hosts.store, "abc"), store]
    assert [[(entry.id, entry.name) for entry in each.ls()] for each in stores] == [[(stored, "table")]] * 4
    assert [list(cd.Partitions(each.node("table")).local) for each in stores] == [[0, 2], [1, 3], [], []]
    assert [hosts.objects(name) for name in "abc"] == [3, 3, 1]
    got = lazily("table")
    assert got.divisions == dd.from_pandas(table(), 4).divisions
    assert_eq(got, table())


def test_a_trainer_reads_its_hosts_partitions_without_dask(hosts, stored):
    code = """
        rows = cd.get("table", local=True)
        print(rows["y"].iloc[0], len(rows), "dask" in sys.modules)
    """
    assert run(code, env={"CROSSDOCK_STORE": hosts.store("b").path}) == f"{ROWS // 4} {ROWS // 2} False"
    with pytest.raises(cd.ConversionError, match="not in this store"):
        cd.get("table")


def test_local_gives_only_this_stores_partitions(hosts, stored):
    got = hosts.store("b").get("table", framework="dask", local=True)
    assert got["y"].min().compute(scheduler="sync") == ROWS // 4
    assert (got.npartitions, got.known_divisions) == (2, False)
    with pytest.raises(cd.ConversionError, match="none of its partitions"):
        lazily("table", local=True)
    cd.put(hosts.spread(da.arange(16).reshape(4, 4).rechunk(2), ["a0", "b0", "a0", "c0"]), name="grid")
    left = hosts.store("a").get("grid", framework="dask", local=True)
    assert left.compute(scheduler="sync").tolist() == [[0, 1], [4, 5], [8, 9], [12, 13]]
    cd.put(hosts.spread(da.arange(16).reshape(4, 4).rechunk(2), ["a0", "b0", "c0", "a0"]), name="grid")
    with pytest.raises(cd.ConversionError, match="do not form one array"):
        hosts.store("a").get("grid", framework="dask", local=True)


def test_tasks_run_where_the_partitions_lie_and_read_them_uncopied(hosts, stored):
    def where(values):
        address = np.asarray(values).ctypes.data
        return np.array([f"{os.environ['CROSSDOCK_STORE'][-1]} {is_mapped(address)}"])

    cd.put(hosts.spread(da.arange(ROWS, chunks=ROWS // 4), ["c0", "c0", "b0", "a1"]), name="array")
    in_frame = lazily("table")["x"].map_partitions(lambda part: pd.Series(where(part)), meta=(None, str))
    assert in_frame.compute().tolist() == ["a True", "b True", "a True", "b True"]
    in_array = lazily("array").map_blocks(where, chunks=(1,), meta=np.array([""]))
    assert in_array.compute().tolist() == ["c True", "c True", "b True", "a True"]


def test_a_put_of_a_get_stays_on_the_same_hosts(hosts, stored):
    cd.put(lazily("table").assign(z=1), name="table")
    assert [list(cd.Partitions(hosts.store(name).node("table")).local) for name in "abc"] == [
        [0, 2],
        [1, 3],
        [],
    ]
    assert_eq(lazily("table"), table().assign(z=1))


def test_a_partition_is_fetched_where_it_does_not_lie(hosts, stored):
    got = lazily("table")
    assert got["y"].sum().compute(workers=[hosts.addresses()["c0"]]) == table()["y"].sum()
    pd.testing.assert_frame_equal(got.compute(scheduler="sync"), table())
    for name, owners in (("p", ["a0", "b0", "c0"] * 2), ("q", ["b0", "c0", "a0"] * 2)):
        cd.put(hosts.spread(da.arange(12, chunks=2), owners), name=name)
    assert (lazily("p") * lazily("q")).compute().tolist() == [at * at for at in range(12)]


def test_workers_read_what_the_client_put(hosts):
    cd.put(table(), name="table")
    assert_eq(lazily("table", npartitions=3), table())
    assert hosts.files() == []


def test_deleting_frees_every_host(hosts, stored, store):
    assert lazily("table")["y"].max().compute() == ROWS - 1
    cd.delete("table")
    assert [hosts.store(name).ls() for name in "abc"] == [[], [], []]
    gc.collect()
    assert hosts.files() == files_in(store.path) == []


def test_replacing_frees_every_host(hosts, stored):
    cd.put(hosts.spread(da.ones(4), ["c0"]), name="table")
    assert [hosts.objects(name) for name in "abc"] == [1, 1, 2]
    cd.put("no collection", name="table")
    assert hosts.files() == []


def test_deleting_without_a_client_says_that_other_hosts_are_left(hosts, stored):
    code = """
        import warnings
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            cd.delete("table")
        print(*(warning.message for warning in caught))
    """
    assert "no Dask client is connected" in run(code, env={"CROSSDOCK_STORE": hosts.store("a").path})
    assert (hosts.store("a").exists("table"), hosts.store("b").exists("table")) == (False, True)


def test_a_failed_put_leaves_nothing_and_keeps_the_old_object(hosts, stored):
    def fail_last(block):
        if block[0] == 11:
            time.sleep(0.3)
            raise ZeroDivisionError("the last block")
        return block

    before = hosts.files()
    with pytest.raises(ZeroDivisionError, match="the last block"):
        cd.put(da.arange(12, chunks=1).map_blocks(fail_last, dtype=int), name="table")
    eventually(lambda: hosts.files() == before)
    assert_eq(lazily("table"), table())


def test_a_host_with_no_room_fails_the_put_before_any_name_changes(hosts, stored, store):
    full = cd.connect(store.path, limit=1)
    with pytest.raises(cd.StoreFull):
        full.put(da.ones(4, chunks=1), name="table")
    assert_eq(lazily("table"), table())
    assert [hosts.objects(name) for name in "abc"] == [3, 3, 1]


def test_a_retried_put_leaves_each_partition_once(hosts, tmp_path):
    def fail_once(block):
        marker = tmp_path / str(block[0])
        if not marker.exists():
            marker.touch()
            raise OSError("not yet")
        return block

    with dask.annotate(retries=1):
        cd.put(da.arange(6, chunks=1).map_blocks(fail_once, dtype=int), name="x")
    assert sum(map(hosts.objects, "abc")) == 6 + 3
    assert lazily("x").compute().tolist() == list(range(6))


def test_a_put_outlives_a_worker_that_is_killed(hosts, tmp_path):
    def wait_for_the_kill(block):
        while block[0] == 0 and not (tmp_path / "killed").exists():
            time.sleep(0.02)
        return block

    def kill():
        try:
            eventually(lambda: hosts.objects("b"))
            hosts.kill("b0")
            eventually(lambda: "b0" not in hosts.addresses())
        finally:
            (tmp_path / "killed").touch()

    killer = threading.Thread(target=kill)
    killer.start()
    try:
        cd.put(da.arange(24, chunks=1).map_blocks(wait_for_the_kill, dtype=int), name="x")
    finally:
        killer.join()
        hosts.start("b0")
    assert lazily("x").compute().tolist() == list(range(24))
    hosts.store("b").gc()
    assert (hosts.objects("a") + hosts.objects("c"), hosts.objects("b")) == (24 + 2, 0)


def test_a_killed_client_leaves_nothing(hosts, tmp_path):
    code = """
        import time, dask.array as da, distributed
        def stall(block, marker=sys.argv[2]):
            while block[0] == 0 and not os.path.exists(marker):
                time.sleep(0.02)
            return block
        client = distributed.Client(sys.argv[1])
        cd.put(da.arange(8, chunks=1).map_blocks(stall, dtype=int), name="x")
    """
    with started(code, hosts.client.scheduler.address, tmp_path / "go"):
        eventually(lambda: sum(map(hosts.objects, "abc")) >= 4, 60)
    eventually(lambda: not hosts.files())
    (tmp_path / "go").touch()  # the task that is still running now writes its partition too
    eventually(
        lambda: not any(hosts.client.run(lambda dask_worker: dask_worker.state.tasks.keys() and 1).values())
    )
    assert hosts.files() == []


def test_rival_puts_leave_one_winner_on_all_hosts(hosts, store):
    def put(value):
        with hosts.client.as_current():
            for _ in range(3):
                store.put(da.full(4, value, chunks=1), name="x")

    threads = [threading.Thread(target=put, args=(value,)) for value in (1, 2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len({each.handle("x").id for each in [*map(hosts.store, "abc"), store]}) == 1
    assert lazily("x").compute().tolist() in ([1] * 4, [2] * 4)


def test_a_collection_on_several_hosts_cannot_be_inside_a_container(hosts):
    with pytest.raises(cd.ConversionError, match="on its own"):
        cd.put({"x": da.ones(4)})


def test_a_lost_host_is_named_and_can_come_back(hosts, tmp_path):
    def stall(block):
        (tmp_path / "running").touch()
        time.sleep(60 * (block[0] == 2 and not (tmp_path / "back").exists()))
        return block

    cd.put(hosts.spread(da.arange(8, chunks=2), ["a0", "c0", "b0", "c0"]), name="x")
    early = lazily("x")
    running = hosts.client.compute(early[2:4].map_blocks(stall, dtype=int))
    eventually((tmp_path / "running").exists)
    hosts.kill("c0")
    try:
        missing = r"cannot reach 2 of the 4 partitions of o\w+ \(1, 3\), stored on "
        for attempt in (lambda: running.result(30), early.sum().compute, lambda: lazily("x")):
            with pytest.raises(cd.ObjectNotFound, match=missing):
                attempt()
        assert early[:2].compute().tolist() == [0, 1]
    finally:
        running.release()
        (tmp_path / "back").touch()
        hosts.start("c0")
    assert (early + 1).compute().tolist() == list(range(1, 9))


def test_with_no_client_the_missing_partitions_are_named(hosts, stored):
    code = """
        try:
            cd.get("table", framework="dask")
        except cd.ObjectNotFound as error:
            print(error)
    """
    said = run(code, env={"CROSSDOCK_STORE": hosts.store("a").path})
    assert "(1, 3)" in said
    assert "No Dask client" in said


def test_a_task_can_put_and_get(hosts):
    def inside():
        with distributed.worker_client():
            cd.put(da.arange(6, chunks=2), name="x")
            return cd.get("x", framework="dask").sum().compute()

    assert hosts.client.submit(inside).result() == 15
    assert all(hosts.store(name).exists("x") for name in "abc")


@pytest.mark.filterwarnings("ignore:.*(tracker|interface|default network).*:UserWarning")
def test_xgboost_trains_on_the_result(hosts):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(2000), "kind": pd.Categorical(rng.choice(["p", "q", "r"], 2000))})
    frame["y"] = (frame["x"] > 0.5) ^ (frame["kind"] == "q")
    frame = frame.sort_values("kind", ignore_index=True)  # so that each partition has other categories
    own = dd.from_pandas(frame, 4).map_partitions(
        lambda rows: rows.assign(kind=rows["kind"].cat.remove_unused_categories()), enforce_metadata=False
    )
    cd.put(hosts.spread(own, OWNERS), name="train")
    train = lazily("train")
    matrix = xgboost.dask.DaskDMatrix(hosts.client, train[["x", "kind"]], train["y"], enable_categorical=True)
    trained = xgboost.dask.train(
        hosts.client,
        {"objective": "binary:logistic", "nthread": 1},
        matrix,
        10,
        coll_cfg=xgboost.collective.Config(tracker_host_ip="127.0.0.1"),
    )
    scores = trained["booster"].inplace_predict(frame[["x", "kind"]])
    assert ((scores > 0.5) == frame["y"]).mean() > 0.98


def test_a_plain_local_cluster_uses_the_clients_store(plain_client, memory_path):
    store = cd.connect(f"{memory_path}/explicit")
    store.put({"x": da.arange(8, chunks=2), "t": dd.from_pandas(table(), 3)}, name="both")
    assert cd.ls() == []
    assert_same(store.get("both"), {"x": np.arange(8), "t": table()})
    got = store.get("both", framework="dask")
    assert (got["x"].sum().compute(), got["t"]["y"].max().compute()) == (28, ROWS - 1)
    later = got["x"] + 1, got["t"]["y"] + 1
    del got
    store.delete("both")
    gc.collect()
    assert [each.max().compute() for each in later] == [8, ROWS]
    del later
    eventually(lambda: gc.collect() >= 0 and files_in(store.path) == [])


def test_workers_keep_the_limit_of_the_clients_store(plain_client, memory_path):
    store = cd.connect(f"{memory_path}/small", limit="1MiB")
    with pytest.raises(cd.StoreFull):
        store.put(da.ones(400_000, chunks=50_000))
    eventually(lambda: files_in(store.path) == [])


def test_workers_that_are_threads_of_the_client(loopback):
    with (
        distributed.LocalCluster(n_workers=2, processes=False, protocol="tcp", **loopback) as cluster,
        distributed.Client(cluster),
    ):
        cd.put(da.arange(8, chunks=2), name="x")
        assert lazily("x").sum().compute() == 28
    assert cd.get("x").tolist() == list(range(8))
