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
    Way("crossdock", "Pooled", ("large", "long", "wide", "dict"), "pool"),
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
    ours: str = "Store"  # the pool has to be asked for, so it has rows of its own


def _pair(title, work, samples, target):
    return [Row(title, work, samples), Row(f"{title}, with a pool", work, samples, target, "Pooled")]


def _gets(title, work, target):
    return [
        Row(f"get {title}", work, "warm get", target),
        Row(f"get {title}, again", work, "warm again", target),
        Row(f"get {title}, of a new layout", work, "new get"),
    ]


def _put_and_get(title, work):
    return [
        Row(f"put {title}, cold", work, "cold put", 1.2),
        *_pair(f"put {title}, warm", work, "warm put", 1.2),
        *_gets(title, work, 1.5),
    ]


ROWS = [
    Row("import and start", "start", "start", 4),
    Row("put 1 KiB, cold", "small", "cold put", 5),
    Row("put 1 KiB, warm", "small", "warm put", 5),
    *_gets("1 KiB", "small", 2),
    Row("put 512 MiB, cold", "large", "cold put", 2.5),
    *_pair("put 512 MiB, warm", "large", "warm put", 0.9),
    Row("put, get and read 512 MiB, cold", "large", "cold both", 3),
    *_pair("put, get and read 512 MiB, warm", "large", "warm both", 1.2),
    *_put_and_get("long frame", "long"),
    *_put_and_get("wide frame", "wide"),
    *_put_and_get("dict", "dict"),
    Row("shuffled torch epoch, 1M x 32", "epoch", "epoch", 20),
]
WORKS = list(dict.fromkeys(row.work for row in ROWS))
