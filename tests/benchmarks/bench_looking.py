"""What a look costs: `info` and a notebook's display of 100 million rows, and a listing."""

import functools

import numpy as np
import pandas as pd
import pyarrow as pa
from measure import duration, medians, report, scratch_store

ROWS = 100_000_000


def piece(rows):
    random = np.random.default_rng(0)
    codes = random.integers(0, 100, rows, "i1")
    return pa.table(
        {
            "x": random.random(rows, "f4"),
            "n": codes,
            "time": np.arange(rows).astype("M8[s]"),
            "kind": pa.DictionaryArray.from_arrays(codes, [f"kind {at}" for at in range(100)]),
            "text": pa.array(random.integers(0, 1000, rows)).cast("string"),
        }
    )


def look(store, what, handle):
    info, shown = medians(functools.partial(store.info, handle), handle._repr_html_, rounds=3)
    report(f"`info` of {what}", info, " s", f"its display takes {duration(shown)}", at_most=1)


def main(store):
    million = piece(1_000_000)
    table = store.stage(pa.concat_tables([million] * (ROWS // len(million))))
    look(store, "100M rows and 5 columns in an Arrow table", table)
    look(store, "a view of every third of those rows", store.view(table, rows=slice(0, None, 3)))
    del table
    for count in (100, 1000):
        frame = million[: ROWS // count].to_pandas()
        whole = store.assemble([store.stage(frame) for _ in range(count)])
        look(store, f"those rows in {count:,} pandas partitions", store.handle(whole))
        store.delete(whole)

    for at in range(1000):
        store.put(pd.DataFrame({"a": [at]}), name=str(at))
    (listing,) = medians(store.ls, rounds=3)
    report("`ls` of 1,000 tables", listing, " s", duration(listing))


if __name__ == "__main__":
    with scratch_store() as scratch:
        main(scratch)
