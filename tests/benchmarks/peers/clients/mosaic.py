"""MosaicML streaming: uncompressed shards on tmpfs, with no remote copy."""

import sys
import types

from torch.utils.data import DataLoader

from peers.clients import Client

# These hold only example datasets, and import torchvision, which does not load beside every build of torch.
for _unused in ("streaming.multimodal", "streaming.text", "streaming.vision"):
    sys.modules[_unused] = types.ModuleType(_unused)

from streaming import MDSWriter, StreamingDataset  # noqa: E402


class Shards(Client):
    def put_samples(self, x, y):
        columns = {"x": f"ndarray:float32:{x.shape[1]}", "y": "int64"}
        with MDSWriter(out=(path := f"{self.folder}/shards"), columns=columns) as writer:
            for row, label in zip(x, y, strict=True):
                writer.write({"x": row, "y": label})
        return path

    def epochs(self, key, size):
        # Its other algorithms shuffle only in part, unlike the other systems.
        rows = StreamingDataset(local=key, batch_size=size, shuffle=True, shuffle_algo="naive")
        return lambda: ((batch["x"], batch["y"]) for batch in DataLoader(rows, batch_size=size))
