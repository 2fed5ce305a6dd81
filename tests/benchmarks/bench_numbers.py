"""Learning from vectors, streams with ever new values, and bad requests: each at one and ten times the size.

A number on the command line divides the sizes.
"""

import contextlib
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
from measure import duration, medians, report, scratch_store

import crossdock as cd

WIDTH = 256


def compare(what, ours, other, *, at_most, rounds=3):
    first, second = medians(ours, other, rounds=rounds)
    report(what, first / second, "x", f"{duration(first)}, {duration(second)}", at_most=at_most)


def vectors(store, rows):
    """262,144 rows take 256 MiB, beyond which a table is read in blocks."""
    numbers = np.random.default_rng(0).standard_normal(rows * WIDTH, np.float32)
    source = store.stage(pa.table({"embedding": pa.FixedSizeListArray.from_arrays(numbers, WIDTH)}))

    def learning(share, **options):
        part, _ = cd.split(source, [share, 1 - share])
        return lambda: cd.tabular.coding(part, **options)

    for name, options in (("scale=True", {"scale": True}), ("missing='median'", {"missing": "median"})):
        what = f"learn `{name}` from {rows * 9 // 10:,} vectors, over {rows * 9 // 100:,}"
        compare(what, learning(0.9, **options), learning(0.09, **options), at_most=20, rounds=2)


def streams(store, chunks):
    def reading(count):
        with store.stream() as writer:
            for chunk in range(count):
                writer.write(pd.DataFrame({"user": [f"u{chunk}-{row // 2}" for row in range(400)], "y": 1}))
        return lambda: list(store.get(writer.id, framework="numpy", label="y", batch_size=400))

    what = f"a stream of {10 * chunks:,} chunks with 200 new categories each, over {chunks:,}"
    compare(what, reading(10 * chunks), reading(chunks), at_most=13)


def requests(rows):
    row = {f"c{at}": 1.0 for at in range(19)} | {"kind": "known"}
    coding = cd.tabular.coding(pd.DataFrame([row]))

    def serving(count, kind):
        request = [row] * (count - 1) + [row | {"kind": kind}]

        def serve():
            with contextlib.suppress(cd.ConversionError):
                coding.transform(request)

        return serve

    for count in (rows, 10 * rows):
        what = f"a request of {count:,} rows whose last is bad, over a good one"
        compare(what, serving(count, "new"), serving(count, "known"), at_most=10)


if __name__ == "__main__":
    divisor = int(sys.argv[1]) if sys.argv[1:] else 1
    with scratch_store() as store:
        vectors(store, 400_000 // divisor)
        streams(store, max(50 // divisor, 1))
        requests(max(1000 // divisor, 1))
