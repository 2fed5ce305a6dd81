"""Real schedulers and workers on loopback. Functions that tests send to them must be local ones."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster

import crossdock as cd
from support.processes import environment, eventually, files_in

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}

WORKER = """
import asyncio, sys
from distributed import Worker

async def main():
    scheduler, name, scratch = sys.argv[1:]
    settings = dict(host="127.0.0.1", dashboard_address="127.0.0.1:0", nthreads=2, memory_limit="8GiB")
    async with Worker(scheduler, name=name, local_directory=scratch, **settings) as worker:
        await worker.finished()

asyncio.run(main())
"""


class Hosts:
    """A worker is named for its store and a number: "a0" and "a1" share the store "a"."""

    def __init__(self, folder, client):
        self.folder, self.client, self.processes = folder, client, {}

    def store(self, name):
        return cd.connect(f"{self.folder}/stores/{name[0]}")

    def files(self, name=""):
        return files_in(f"{self.folder}/stores/{name}")

    def objects(self, name):
        """How many a store holds, listed or not."""
        return sum(file.startswith(("objects", "retired")) for file in self.files(name))

    def addresses(self):
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        return {worker["name"]: address for address, worker in workers.items()}

    def start(self, *names):
        for name in names:
            command = [sys.executable, "-c", WORKER, self.client.scheduler.address, name, self.folder]
            variables = environment({"CROSSDOCK_STORE": self.store(name).path})
            with Path(self.folder, f"{name}.log").open("w") as log:
                self.processes[name] = subprocess.Popen(command, env=variables, stderr=log)
        eventually(lambda: set(names) <= set(self.addresses()), 120)

    def kill(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def spread(self, collection, workers):
        """The collection, persisted with its partitions on these workers in turn."""
        is_array, addresses = isinstance(collection, da.Array), self.addresses()
        delayed = np.ravel(collection.to_delayed()) if is_array else collection.to_delayed()
        futures = [
            self.client.scatter([part.compute(scheduler="sync")], [addresses[worker]], hash=False)[0]
            for part, worker in zip(delayed, workers, strict=True)
        ]
        if not is_array:
            return dd.from_delayed(futures, collection._meta, collection.divisions, verify_meta=False)
        name = f"spread-{futures[0].key}"
        graph = {
            (name, *at): future for at, future in zip(np.ndindex(collection.numblocks), futures, strict=True)
        }
        return da.Array(graph, name, collection.chunks, meta=collection._meta)


@contextlib.contextmanager
def _folder():
    with tempfile.TemporaryDirectory(
        prefix="crossdock-test-", dir="/dev/shm" if sys.platform == "linux" else None
    ) as f:
        yield os.path.realpath(f)


@pytest.fixture(scope="session")
def _hosts():
    with (
        _folder() as folder,
        LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        hosts = Hosts(folder, client)
        try:
            hosts.start("a0", "a1", "b0", "c0")
            yield hosts
        finally:
            for name in list(hosts.processes):
                hosts.kill(name)


@pytest.fixture
def hosts(_hosts):
    """Three stores with workers, and the client's without. Every test must be able to leave them empty."""
    with _hosts.client.as_current():
        yield _hosts
    for name in "abc":
        store = _hosts.store(name)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("crossdock_dask._publishing.delete_elsewhere", lambda *_: None)
            for entry in store.ls():
                store.delete(entry.id)
    eventually(lambda: not _hosts.files(), 10)


@pytest.fixture(scope="session")
def _plain_client():
    with _folder() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSDOCK_STORE", f"{folder}/inherited")
        with (
            LocalCluster(n_workers=2, threads_per_worker=1, local_directory=folder, **LOOPBACK) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            patch.undo()
            yield client, f"{folder}/inherited"


@pytest.fixture
def plain_client(_plain_client, monkeypatch):
    """A LocalCluster as users start it: its workers have inherited the client's environment."""
    client, inherited = _plain_client
    monkeypatch.setenv("CROSSDOCK_STORE", inherited)
    with client.as_current():
        yield client


@pytest.fixture
def loopback():
    return LOOPBACK
