"""Plain files on tmpfs, mapped by the reader. They have no names, no atomic put and no checks."""

import itertools
import mmap
import os
import pickle

import numpy as np

from peers.clients import Client

_numbers = itertools.count()


class _Files(Client):
    def put(self, value):
        path = f"{self.folder}/{next(_numbers)}"
        with open(path, "wb") as file:
            self.write(value, file)
        return path

    def delete(self, keys):
        while keys:
            os.unlink(keys.pop())


class Npy(_Files):
    def write(self, value, file):
        np.save(file, value)

    def get(self, key):
        return np.load(key, mmap_mode="r")

    def put_samples(self, x, y):
        return self.put(x), self.put(y)

    def epochs(self, key, size):
        import torch

        x, y = (np.asarray(self.get(path)) for path in key)

        def epoch():
            order = np.random.default_rng().permutation(len(y))
            for start in range(0, len(y), size):
                rows = order[start : start + size]
                yield torch.from_numpy(x.take(rows, axis=0)), torch.from_numpy(y.take(rows))

        return epoch


class ArrowIpc(_Files):
    def write(self, value, file):
        import pyarrow as pa

        table = pa.Table.from_pandas(value)
        with pa.ipc.new_file(file, table.schema) as writer:
            writer.write_table(table)

    def get(self, key):
        import pyarrow as pa

        # Separate blocks let pandas view the columns in place.
        return pa.ipc.open_file(pa.memory_map(key)).read_all().to_pandas(split_blocks=True)


class Pickle5(_Files):
    """A file holds the pickle and the sizes of its buffers, then each buffer on a 64-byte boundary."""

    def write(self, value, file):
        buffers = []
        body = pickle.dumps(value, protocol=5, buffer_callback=lambda buffer: buffers.append(buffer.raw()))
        pickle.dump((body, [buffer.nbytes for buffer in buffers]), file)
        for buffer in buffers:
            file.write(bytes(-file.tell() % 64))
            file.write(buffer)

    def get(self, key):
        with open(key, "rb") as file:
            body, sizes = pickle.load(file)
            end = file.tell()
            memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        buffers = []
        for size in sizes:
            end += -end % 64 + size
            buffers.append(memory[end - size : end])
        return pickle.loads(body, buffers=buffers)
