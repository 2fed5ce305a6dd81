"""What is compared: the systems, the ways in which each does each work, and the rows with their targets."""

from typing import NamedTuple

SYSTEMS = {"crossdock": "crossdock", "vineyard": "Vineyard", "ray": "Ray", "files": "plain files"}
PEERS = ("vineyard", "ray")


class Way(NamedTuple):
    """Where a system has several ways to do a work, all run, and each row takes the fastest."""

    system: str
    client: str
    works: tuple[str, ...]
    label: str = ""


WAYS = [
    Way("crossdock", "Store", ("start", "small", "large", "long", "wide", "dict", "epoch")),
    Way("vineyard", "Objects", ("start", "small", "large", "long", "wide", "epoch")),
    Way("vineyard", "StateDicts", ("dict",), "as tensors"),
    Way("ray", "Objects", ("start", "small", "large", "long", "wide", "dict", "epoch")),
    Way("files", "Npy", ("start", "small", "large", "epoch"), "npy"),
    Way("files", "ArrowIpc", ("long",), "Arrow IPC"),
    Way("files", "Pickle5", ("small", "long", "wide", "dict"), "pickle 5"),
]


class Row(NamedTuple):
    title: str
    work: str
    samples: str
    target: float | None = None  # crossdock's speed over the better peer's


def _put_and_get(title, work, put, get):
    return [
        Row(f"put {title}, cold", work, "cold put", put),
        Row(f"put {title}, warm", work, "warm put", put),
        Row(f"get {title}", work, "warm get", get),
    ]


ROWS = [
    Row("import and start", "start", "start", 4),
    *_put_and_get("1 KiB", "small", 5, 1.5),
    Row("put 512 MiB, cold", "large", "cold put", 2.5),
    Row("put 512 MiB, warm", "large", "warm put"),
    Row("put, get and read 512 MiB, cold", "large", "cold both", 2.5),
    Row("put, get and read 512 MiB, warm", "large", "warm both", 1),
    *_put_and_get("frame 1M x (16 floats, text)", "long", 0.7, 1),
    *_put_and_get("frame 1,000 x 2,000", "wide", 0.7, 1),
    *_put_and_get("dict of 300 arrays, 300 MB", "dict", 1, 1),
    Row("shuffled torch epoch, 1M x 32", "epoch", "epoch", 20),
]
WORKS = list(dict.fromkeys(row.work for row in ROWS))
