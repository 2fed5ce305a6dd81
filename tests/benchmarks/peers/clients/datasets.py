"""Hugging Face datasets: an Arrow file on tmpfs, which the reader maps."""

import os

os.environ["HF_HUB_OFFLINE"] = "1"

import datasets
import pyarrow as pa

from peers.clients import Client


class Rows(Client):
    def put_samples(self, x, y):
        table = pa.table({"x": pa.FixedSizeListArray.from_arrays(x.ravel(), x.shape[1]), "y": y})
        datasets.Dataset(table).save_to_disk(path := f"{self.folder}/rows")
        return path

    def epochs(self, key, size):
        rows = datasets.load_from_disk(key).with_format("torch")
        return lambda: ((batch["x"], batch["y"]) for batch in rows.shuffle(keep_in_memory=True).iter(size))
