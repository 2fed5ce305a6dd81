"""Run by test_namespaces.py, inside a private network namespace: a client, a scheduler and three hosts.

Each host has a network, a name and a /dev/shm of its own, so their stores have one path and share nothing.
"""

import contextlib
import os
import subprocess
import sys
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import crossdock as cd
from crossdock_dask import Plan

HUB = "10.77.0.1"

# It says when its namespaces exist, and waits for its network.
HOST = """
mount -t tmpfs tmpfs /dev/shm && echo && read _ || exit
ip link set lo up && ip addr add $1/24 dev eth0 && ip link set eth0 up || exit
exec "$3" -c "import socket; socket.sethostname('$2'); from dask.__main__ import main; main()" \
    worker "$4" --host $1 --dashboard-address $1:0 --no-dashboard --no-nanny --nthreads 1 --name on-$2
"""


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


@contextlib.contextmanager
def host(number, name, scheduler):
    command = ["unshare", "--net", "--mount", "--uts", "sh", "-c", HOST, "sh"]
    command += [f"10.77.0.{number}", name, sys.executable, scheduler]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "\n"
            ip(f"link add to{number} type veth peer name eth0 netns {process.pid}")
            ip(f"link set to{number} master hub up")
            print(file=process.stdin, flush=True)
            yield process
        finally:
            process.kill()


def on_each_host(client, function):
    workers = client.scheduler_info(n_workers=-1)["workers"]
    return {workers[address]["name"][3:]: result for address, result in client.run(function).items()}


def files():
    return [
        name for _, _, names in os.walk(os.environ["CROSSDOCK_STORE"]) for name in names if name != "ledger"
    ]


def exercise(client, processes):
    frame = pd.DataFrame({"x": np.arange(9000) / 2, "y": np.arange(9000)})
    cd.put(dd.from_pandas(frame, 12), name="table")
    shares = on_each_host(client, lambda: list(cd.Partitions(cd.connect().node("table")).local))
    assert sorted(index for share in shares.values() for index in share) == list(range(12))
    assert all(shares.values())
    assert cd.Partitions(cd.connect().node("table")).local == {}

    table = cd.get("table", framework="dask")
    pd.testing.assert_frame_equal(table.compute(), frame)
    ran_on = table.map_partitions(lambda _: pd.Series([os.uname().nodename]), meta=(None, str)).compute()
    assert ran_on.tolist() == cd.Partitions(cd.connect().node("table")).hosts
    assert table["y"].sum().compute(workers=["on-north"]) == frame["y"].sum()

    # No worker can open the client's store.
    cd.put(frame, name="mine")
    assert cd.get("mine", framework="dask", npartitions=2)["y"].sum().compute() == frame["y"].sum()
    cd.put(np.arange(6), name="mine")
    assert cd.get("mine", framework="dask", chunks=2).sum().compute() == 15

    cd.put({"factor": 4}, name="model")
    plan = Plan()
    model = plan.broadcast(plan.ref("model"))
    scores = plan.call(lambda model, rows: rows["x"] * model["factor"], model, plan.ref("table"))
    plan.put(plan.merge(scores, at="east"), "scores")
    plan.delete("table")
    plan.run()
    names = on_each_host(client, lambda: [entry.name for entry in cd.ls()])
    assert names == {"north": [], "east": ["scores"], "west": []}
    plan = Plan()
    plan.fetch(plan.ref("scores"))
    plan.put(plan.split(plan.feed(lambda: np.arange(6), at="10.77.0.2"), ["north", "west", "east"]), "array")
    plan.delete("scores")
    assert plan.run()[0].tolist() == (frame["y"] * 2).tolist()

    array = cd.get("array", framework="dask")
    assert isinstance(array, da.Array)
    processes["west"].kill()
    with pytest.raises(cd.ObjectNotFound, match=r"1 of the 3 partitions of o\w+ \(1\), stored on 'west'"):
        array.sum().compute()
    cd.delete("array")
    deadline = time.monotonic() + 20
    while (left := on_each_host(client, files)) != {"north": [], "east": []}:
        assert time.monotonic() < deadline, left


def main():
    for command in (
        "link set lo up",
        "link add hub type bridge",
        f"addr add {HUB}/24 dev hub",
        "link set hub up",
    ):
        ip(command)
    settings = {"host": HUB, "dashboard_address": f"{HUB}:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(n_workers=0, **settings) as cluster,
        Client(cluster) as client,
        contextlib.ExitStack() as stack,
    ):
        processes = {
            name: stack.enter_context(host(number, name, cluster.scheduler_address))
            for number, name in enumerate(["north", "east", "west"], 2)
        }
        client.wait_for_workers(3, timeout=120)
        exercise(client, processes)
    print("three hosts")


if __name__ == "__main__":
    assert os.readlink("/proc/self/ns/net") != sys.argv[1], "this changes the network, so it needs its own"
    main()
