"""crossdock, as its manual shows it."""

import crossdock as cd
from peers.clients import Client


class Store(Client):
    def __init__(self, folder):
        super().__init__(folder)
        self.store = cd.connect(f"{folder}/store")

    def put(self, value):
        return self.store.put(value)

    def get(self, key):
        return self.store.get(key)

    def delete(self, keys):
        while keys:
            self.store.delete(keys.pop())

    def put_samples(self, x, y):
        import pandas as pd

        return self.store.put(pd.DataFrame(x).add_prefix("x").assign(y=y))

    def epochs(self, key, size):
        batches = self.store.get(key, framework="torch", label="y", batch_size=size, shuffle=True)
        return lambda: batches


class Pooled(Store):
    cold = False  # until something is deleted, it is the same as Store

    def __init__(self, folder):
        super().__init__(folder)
        self.store = cd.connect(f"{folder}/store", pool="1GiB")
