"""Vineyard: one server that listens on a Unix socket alone, and clients connected to it."""

import contextlib
import socket
import subprocess
import time
from pathlib import Path

import vineyard

from peers.clients import Client


class Objects(Client):
    def __init__(self, folder):
        super().__init__(folder)
        self.client = vineyard.connect(f"{folder}/socket", config=folder)

    @staticmethod
    @contextlib.contextmanager
    def server(folder):
        # Vineyard's own launcher looks for the socket once a second, which would be most of its start.
        program = Path(vineyard.__file__).parent / "bdist/vineyardd"
        command = [program, "--meta=local", "--norpc", "--size=4Gi", f"--socket={folder}/socket"]
        with subprocess.Popen(command) as server:
            try:
                while not _listens(f"{folder}/socket"):
                    if server.poll() is not None:
                        raise RuntimeError(f"vineyardd exited with code {server.returncode}")
                    time.sleep(0.002)
                yield
            finally:
                server.kill()

    def put(self, value):
        return int(self.client.put(value))

    def get(self, key):
        return self.client.get(vineyard.ObjectID(key))

    def delete(self, keys):
        while keys:
            self.client.delete(vineyard.ObjectID(keys.pop()))

    def put_samples(self, x, y):
        import pandas as pd
        from vineyard.data.dataframe import NDArrayArray

        # One column of vectors: a DataLoader would otherwise index 32 tensors for every row.
        return self.put(pd.DataFrame({"x": NDArrayArray(x), "y": y}))

    def epochs(self, key, size):
        from torch.utils.data import DataLoader
        from vineyard.contrib.ml.torch import torch_context

        with torch_context():
            loader = DataLoader(self.get(key), batch_size=size, shuffle=True)
        return lambda: loader


class StateDicts(Objects):
    """Vineyard pickles a dict of arrays, but its torch module stores tensors that a reader views in place."""

    def __init__(self, folder):
        from vineyard.contrib.ml.torch import torch_context

        super().__init__(folder)
        self.context = contextlib.ExitStack()
        self.context.enter_context(torch_context(self.client))

    def put(self, value):
        import torch

        return super().put({name: torch.from_numpy(array) for name, array in value.items()})

    def get(self, key):
        return {name: tensor.numpy() for name, tensor in super().get(key).items()}


def _listens(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0
