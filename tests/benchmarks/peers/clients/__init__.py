"""One module for each system, and in it one Client for each way of using it."""

import contextlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

_client = None


class Client:
    """A process's connection to the store in `folder`. A subclass adds the calls that its works need:

    - `put(value) -> key`, `get(key) -> value` and `delete(keys)`, which empties the list;
    - `put_samples(x, y) -> key`, and `epochs(key, size)`: a function that gives one shuffled pass of (x, y).
    """

    cold = True  # whether it has cold rounds

    def __init__(self, folder):
        self.folder = folder

    @staticmethod
    def server(folder):
        """A context in which clients can connect."""
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def reader(self):
        """A new process, as `call(work, *arguments)`, which runs `work(client, *arguments)` there."""
        spawn = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, spawn, _connect, (type(self), self.folder)) as process:
            yield lambda work, *arguments: process.submit(_call, work, *arguments).result()


def _connect(kind, folder):
    global _client
    _client = kind(folder)


def _call(work, *arguments):
    return work(_client, *arguments)
