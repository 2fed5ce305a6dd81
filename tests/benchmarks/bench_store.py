"""Putting and getting: speed, private memory, and how both grow."""

import functools
import os
import tempfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from measure import MIB, duration, medians, private_bytes, report, scratch_store

import crossdock as cd
from crossdock._client import getting, shortcut_cache


def large_put(store):
    array = np.random.default_rng(0).integers(0, 255, 512 * MIB, np.uint8)
    plain = f"{os.path.dirname(store.path)}/plain"

    def write():
        with open(plain, "wb", buffering=0) as file:
            assert file.write(array) == array.nbytes

    def clear():
        os.unlink(plain) if os.path.exists(plain) else store.delete("large")

    ours, theirs = medians(lambda: store.put(array, name="large"), write, rounds=7, after=clear)
    detail = f"{array.nbytes / ours / 1e9:.1f} and {array.nbytes / theirs / 1e9:.1f} GB/s"
    report("put 512 MiB, over one `write()` to a new tmpfs file", theirs / ours, "x", detail, at_least=2.5)


def columns(array):
    return {f"c{at}": column for at, column in enumerate(array.reshape(8, -1))}


KINDS = {
    "numpy": (lambda array: array, "default", np.max),
    "Arrow": (lambda array: pa.table(columns(array)), "default", lambda t: max(pc.max(c).as_py() for c in t)),
    "pandas": (
        lambda array: pd.DataFrame(columns(array), copy=False),
        "default",
        lambda frame: frame.max().max(),
    ),
    "torch": (lambda array: array, "torch", lambda tensor: tensor.max()),
}


def large_get(store, kind):
    make, framework, greatest = KINDS[kind]
    for name, size in (("small", MIB), ("large", 1024 * MIB)):
        store.put(make(np.arange(size // 8)), name=name)
    small, large = medians(
        *(lambda n=n: store.get(n, framework=framework) for n in ("small", "large")), rounds=200
    )
    greatest(store.get("small", framework=framework))  # so that the library's own start-up is not counted
    before = private_bytes()
    value = store.get("large", framework=framework)
    assert greatest(value) == 128 * MIB - 1
    report(
        f"get 1 GiB as {kind}, over 1 MiB",
        large / small,
        "x",
        f"{duration(large)}, {duration(small)}",
        at_most=2,
    )
    report("and read it all: private memory", (private_bytes() - before) / 1e6, " MB", "", at_most=10)
    store.delete("large")


def forget_shortcuts():
    getting._shortcuts = shortcut_cache.ShortcutCache()


def growth(store, what, make, usual):
    values = [make(usual), make(10 * usual)]
    for verb, work in (
        ("put", lambda at: store.put(values[at], name=str(at))),
        ("get", lambda at: store.get(str(at))),
    ):
        # Only the smaller would have a shortcut, so each get is made a first one.
        few, many = medians(*(functools.partial(work, at) for at in (0, 1)), after=forget_shortcuts)
        detail = f"{duration(many)}, {duration(few)}"
        report(f"{verb} {10 * usual:,} {what}, over {usual:,}", many / few, "x", detail, at_most=13)


def wide_frame(width):
    return pd.DataFrame(np.ones((1000, width))).add_prefix("c")


def wide_frame_beside_array(store):
    frame = wide_frame(2000)
    array = frame.to_numpy()
    ours, plain = medians(lambda: store.put(frame, name="0"), lambda: store.put(array, name="1"), rounds=21)
    report(
        "put a frame of 1,000 x 2,000, over its array",
        ours / plain,
        "x",
        f"{duration(ours)}, {duration(plain)}",
    )
    ours, plain = medians(lambda: store.get("0").to_numpy().sum(), lambda: store.get("1").sum(), rounds=21)
    report("get and read it, over its array", ours / plain, "x", f"{duration(ours)}, {duration(plain)}")


def crowd(store):
    value = np.ones(128)
    with (
        tempfile.TemporaryDirectory(dir=os.path.dirname(store.path)) as a,
        tempfile.TemporaryDirectory(dir=a) as b,
    ):
        full, empty = cd.connect(a), cd.connect(b)
        for at in range(100_000):
            full.put(value, name=f"other {at}")
        for verb, work in (("put", lambda s: s.put(value, name="x")), ("get", lambda s: s.get("x"))):
            many, few = medians(lambda w=work: w(full), lambda w=work: w(empty), rounds=3000)
            detail = f"{duration(many)}, {duration(few)}"
            report(
                f"{verb} 1 KiB among 100,000 objects, over an empty store",
                many / few,
                "x",
                detail,
                at_most=1.5,
            )


if __name__ == "__main__":
    with scratch_store() as store:
        large_put(store)
        for kind in KINDS:
            large_get(store, kind)
        wide_frame_beside_array(store)
        growth(store, "MiB", lambda size: np.ones(size * MIB, np.uint8), 100)
        growth(store, "pandas columns", wide_frame, 2000)
        growth(store, "Arrow columns", lambda width: pa.table(wide_frame(width)), 2000)
        growth(store, "arrays in a dict", lambda count: {f"k{at}": np.ones(64) for at in range(count)}, 5000)
        crowd(store)
