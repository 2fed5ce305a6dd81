"""Storing values as a stream or as partitions. The default is one table that every framework's tests use."""

import pandas as pd

import crossdock as cd

PIECES = [
    pd.DataFrame({"row": [0.0, 1.0, 2.0], "town": ["m", "d", "m"], "label": ["yes", "no", "no"]}),
    pd.DataFrame({"row": [3.0, 4.0], "town": ["a", "m"], "label": ["maybe", "yes"]}),
]
# The rows of x, and y. A stream numbers values as they come, and partitions in sorted order.
STREAMED = [[0, 1], [1, 0], [2, 1], [3, 2], [4, 1]], [1, 0, 0, 2, 1]
ASSEMBLED = [[0, 2], [1, 1], [2, 2], [3, 0], [4, 2]], [2, 1, 1, 0, 2]


def streamed(chunks=PIECES, name="stream", store=None, **how):
    with (store or cd.connect()).stream(name, **how) as writer:
        for chunk in chunks:
            writer.write(chunk)
    return writer.id


def assembled(parts=PIECES, store=None, **how):
    store = store or cd.connect()
    return store.assemble([store.stage(part) for part in parts], **how)
