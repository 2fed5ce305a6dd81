"""Records beside pickle, and calls whose cost must not grow faster than their job."""

import contextlib
import functools
import os
import pickle

import numpy as np
from measure import duration, medians, report, scratch_store

import crossdock as cd


def flat(row):
    return {"id": row, "name": f"n{row}", "score": row / 3}


RECORDS = {
    "flat": flat,
    "with gaps": lambda row: flat(row) | ({"score": None} if row % 7 else {"note": "checked"}),
    "nested": lambda row: {
        "user": flat(row),
        "tags": [f"t{row % 9}", f"u{row}"][: row % 3],
        "at": (row, 0.5),
    },
}


def records(store, kind, count):
    value = list(map(RECORDS[kind], range(count)))
    assert store.get(store.put(value, name="x")) == value
    ours, theirs = medians(
        lambda: store.get(store.put(value, name="x")), lambda: pickle.loads(pickle.dumps(value))
    )
    detail = f"{duration(ours)}, {duration(theirs)}"
    report(f"put and get {count:,} records, {kind}, over pickle", ours / theirs, "x", detail, at_most=3)


def tenfold(what, work, usual, *, at_most, rounds=3):
    """`work(size)` prepares a call, which is timed at the usual size and at ten times that."""
    few, many = medians(work(usual), work(10 * usual), rounds=rounds)
    detail = f"{duration(many)}, {duration(few)}"
    report(f"{what.format(f'{10 * usual:,}')}, over {usual:,}", many / few, "x", detail, at_most=at_most)


def spilled_stream(folder, chunks):
    store = cd.connect(f"{folder}/{chunks}", limit="64KiB", spill=f"{folder}/spill")

    def write():
        with store.stream("x") as writer:
            for _ in range(chunks):
                writer.write(np.ones(512))
        store.delete("x")

    return write


def ls_among(folder, count):
    store = cd.connect(f"{folder}/ls{count}")
    for at in range(count):
        store.put(at, name=str(at))
    return functools.partial(store.ls, "7")


def get_while_held(store, count):
    oid = store.put(np.ones(10_000))
    held = [store.get(oid) for _ in range(count)]
    return lambda: store.get(oid) if held else None


def miss_among(folder, length):
    store, stem = cd.connect(f"{folder}/miss{length}"), np.random.default_rng(0).bytes(length // 2).hex()
    for at in range(20):
        store.put(at, name=f"{stem}/{at}")

    def miss():
        with contextlib.suppress(cd.ObjectNotFound):
            store.get(f"{stem}/x")

    return miss


def shared_rows(store, count):
    return functools.partial(store.put, [list(range(100))] * count, name="x")


def refusal(store, levels):
    value = [1]
    for _ in range(levels):
        value = [value, value]

    def refuse():
        with contextlib.suppress(cd.ConversionError):
            raise AssertionError(store.put(value))

    return refuse


if __name__ == "__main__":
    with scratch_store() as store:
        folder, given = os.path.dirname(store.path), functools.partial
        for kind in RECORDS:
            records(store, kind, 30_000)
        records(store, "flat", 300_000)
        tenfold("write a spilled stream of {} chunks", given(spilled_stream, folder), 300, at_most=13)
        tenfold("put a list that has one row {} times", given(shared_rows, store), 2000, at_most=13)
        tenfold("miss among names of {} characters", given(miss_among, folder), 9000, at_most=10, rounds=20)
        tenfold("`ls` one name among {} objects", given(ls_among, folder), 2000, at_most=1.5, rounds=500)
        tenfold(
            "get while {} earlier gets are held", given(get_while_held, store), 3000, at_most=1.5, rounds=500
        )
        refused, put = medians(refusal(store, 60), given(store.put, [[1]] * 60, name="x"), rounds=50)
        detail = f"{duration(refused)}, {duration(put)}"
        report("refuse 60 lists that stand for 2^60, over a put of 60", refused / put, "x", detail, at_most=1)
