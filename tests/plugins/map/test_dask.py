"""A scheduler, and workers with a store each, on loopback. Functions for them must be local ones."""

import os
import subprocess
import sys
import tempfile
import types
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import crossdock as cd
from support.processes import environment, eventually, files_in

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
WORKER = """
import asyncio, sys
from distributed import Worker

async def main():
    settings = dict(host="127.0.0.1", dashboard_address="127.0.0.1:0", nthreads=2, memory_limit=0)
    async with Worker(sys.argv[1], name=sys.argv[2], local_directory=sys.argv[3], **settings) as worker:
        await worker.finished()

asyncio.run(main())
"""
FRAME = pd.DataFrame({"n": np.arange(80), "kind": pd.Categorical(list("abcd") * 20)}, np.arange(80) * 10)


@pytest.fixture(scope="module")
def cluster():
    with (
        tempfile.TemporaryDirectory(prefix="crossdock-test-", dir="/dev/shm") as folder,
        LocalCluster(n_workers=0, **LOOPBACK) as scheduler,
        Client(scheduler, set_as_default=False) as client,
    ):
        stores = {name: cd.connect(f"{folder}/{name}") for name in "ab"}
        workers = [
            subprocess.Popen(
                [sys.executable, "-c", WORKER, client.scheduler.address, name, folder],
                env=environment({"CROSSDOCK_STORE": store.path}),
                stderr=subprocess.DEVNULL,
            )
            for name, store in stores.items()
        ]
        try:
            client.wait_for_workers(2, 120)
            yield client, stores
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


@pytest.fixture
def hosts(cluster, store):
    """The workers' stores. Deleting all names in the client's must leave them empty."""
    client, stores = cluster
    with client.as_current(), cd.for_dask():
        yield stores
        for entry in store.ls():
            store.delete(entry)
    eventually(lambda: not any(files_in(each.path) for each in stores.values()), 10)


def put_spread(client, frame, name):
    """Partitions of 20 rows, on the hosts a and b in turn."""
    starts = range(0, len(frame), 20)
    parts = [client.scatter([frame.iloc[at : at + 20]], ["ab"[at // 20 % 2]], hash=False)[0] for at in starts]
    cd.put(dd.from_delayed(parts, frame.iloc[:0], verify_meta=False), name=name)


def test_pieces_run_and_stay_where_their_partitions_lie(cluster, hosts, store, tmp_path):
    class Model:
        def __init__(self):
            self.made = os.urandom(8).hex()

        def __call__(self, batch):
            with open(tmp_path / "log", "a") as log:
                print(*batch["n"], file=log)
            host = os.environ["CROSSDOCK_STORE"][-1]
            half = batch["n"] if batch["n"][0] < 20 else batch["n"] + 0.5
            return {"host": [host] * len(half), "made": [self.made] * len(half), "half": half}

    put_spread(cluster[0], FRAME[:60], "source")
    options = {"columns": ["n"], "batch_size": 8, "name": "result", "key": 1}
    result = cd.get(cd.map("source", Model, **options)).compute()
    pd.testing.assert_frame_equal(result[["n", "kind"]], FRAME[:60])
    assert ("".join(result["host"]), result["made"].nunique()) == ("a" * 20 + "b" * 20 + "a" * 20, 2)
    assert result["half"].tolist() == [n + 0.5 * (n >= 20) for n in range(60)]
    assert hosts["b"].get("result", framework="default", local=True)["n"].tolist() == [*range(20, 40)]
    assert cd.Partitions(store.node("result").members["map"]).local == {}

    put_spread(cluster[0], FRAME, "source")
    assert len(cd.get(cd.map("source", Model, **options)).compute()) == 80
    assert sorted(map(int, (tmp_path / "log").read_text().split())) == [*range(80)]


def outputs(batch):
    n = batch["n"]
    return {
        "n": -n,
        "some": [None if each == 70 else each for each in n.tolist()],
        "odd": n % 2 == 1,
        "text": [f"row {each}" if each % 3 else None for each in n],
        "time": n.astype("M8[s]"),
        "vector": np.stack([n, n], 1).astype("f4"),
    }


@pytest.mark.parametrize("kind", ["part of a join", "shuffled"])
def test_a_result_on_several_hosts_is_that_of_one_store(cluster, hosts, store, kind):
    def mapped(source):
        if kind == "part of a join":
            source = cd.join(source, pd.DataFrame({"kind": list("abc"), "size": [1.5, 2, 3]}), on="kind")
            source = cd.split(source, [0.9, 0.1])[0]
        else:
            source = cd.view(source, rows=np.arange(80) * 37 % 80)
        first = cd.map(source, by_value, columns=["n"], batch_size=7)
        return cd.map(first, lambda batch: {"twice": batch["n"] * 2.0}, columns=["n"])

    by_value = types.FunctionType(outputs.__code__, {"np": np, "__name__": "__main__"})
    with cd.resolver_context(base=cd.default_resolver_context):
        expected = cd.get(mapped(cd.put(FRAME)))
    put_spread(cluster[0], FRAME, "source")
    result = mapped("source")
    for entry in store.ls():  # the result alone keeps all that it needs
        if entry.id != result.id:
            store.delete(entry)
    pd.testing.assert_frame_equal(cd.get(result).compute(), expected)
    pd.testing.assert_frame_equal(
        cd.get(cd.view(result, rows=[70, 3, 30])).compute(), expected.iloc[[70, 3, 30]]
    )
    local = pd.concat([each.get(result.id, framework="default", local=True) for each in hosts.values()])
    pd.testing.assert_frame_equal(local.sort_index(), expected.sort_index(), check_dtype=False)


def test_a_result_on_several_hosts_stores_only_its_new_columns(cluster, hosts, store):
    def used():
        files = [path for each in (store, *hosts.values()) for path in Path(each.path).rglob("*")]
        return sum({status.st_ino: status.st_size for status in map(os.lstat, files)}.values())

    cd.put(da.ones((400_000, 4), chunks=100_000).to_dask_dataframe(list("abcd")), name="source")
    before = used()
    result = cd.map("source", lambda batch: {"sum": batch["a"] + batch["b"]}, batch_size=50_000)
    assert used() - before < 1.05 * 8 * 400_000
    assert cd.get(result).sum().compute().tolist() == [400_000] * 4 + [800_000]


def test_repeats_on_several_hosts_are_never_split(cluster, hosts):
    put_spread(cluster[0], FRAME, "source")
    for rows, attach in ((np.arange(80) // 2, False), (np.arange(160) * 37 % 80, True)):
        result = cd.map(cd.view("source", rows=rows), lambda batch: {"y": batch["n"]}, attach=attach)
        with pytest.raises(cd.ArgumentValueError, match="Split first"):
            cd.split(result, [0.5, 0.5])


def test_a_failure_names_the_rows_of_the_whole_and_the_rerun_goes_on(cluster, hosts):
    put_spread(cluster[0], FRAME, "source")
    options = {"batch_size": 10, "attach": False, "name": "result", "key": 1}
    with pytest.raises(cd.CrossdockError, match="rows 70 to 79, with ZeroDivisionError"):
        cd.map("source", lambda batch: {"run": [1 + 0 // (75 - n) for n in batch["n"].tolist()]}, **options)
    runs = cd.get(cd.map("source", lambda batch: {"run": [2] * 10}, **options))["run"].compute()
    assert runs.tolist()[60:] == [1] * 10 + [2] * 10


def test_parts_codings_and_tensors_on_several_hosts(cluster, hosts):
    put_spread(cluster[0], FRAME, "source")
    _, valid = cd.split("source", [0.5, 0.5])
    coding = cd.tabular.coding(FRAME.assign(y=0), label="y")
    result = cd.map(valid, lambda x: {"code": x[:, 1]}, like=coding, name="result")
    frame = cd.get(result).compute()
    assert (len(frame), frame["code"].tolist()) == (40, (frame["n"] % 4).tolist())
    named = cd.map("source", lambda batch: {"half": ["ba"[n // 40] for n in batch["n"]]}, name="named")
    assert list(cd.tabular.coding(named, features=["half"]).categories["half"]) == ["a", "b"]
    x, _ = hosts["b"].get("named", framework="numpy", features=["n", "half"], label="kind", local=True)
    assert x.tolist() == [[n, n < 40] for n in (*range(20, 40), *range(60, 80))]
    with pytest.raises(cd.CrossdockError, match="like="):
        cd.tabular.coding(result, features=["code"], scale=True)
    cd.put(da.arange(24).reshape(6, 4).rechunk((2, 2)), name="tensor")
    sums = cd.get(cd.map("tensor", lambda x: {"sum": x.sum(1)}))["sum"].compute()
    assert sums.tolist() == [6, 22, 38, 54, 70, 86]


def test_a_source_in_the_clients_store_is_read_and_extended_there(hosts, numbers):
    result = cd.map(numbers, lambda batch: {"pid": [os.getpid()] * len(batch["n"])}, batch_size=5)
    table = cd.get(result, framework="default")
    assert (table["n"].to_pylist(), os.getpid() in table["pid"].to_pylist()) == ([*range(100)], False)


def test_a_dead_worker_is_an_error(cluster, numbers):
    """This one comes last, since it leaves the cluster without workers."""
    with cluster[0].as_current(), cd.for_dask(), pytest.raises(cd.CrossdockError, match="a worker died"):
        cd.map(numbers, lambda batch: os._exit(1))
