"""What a look costs: `info` and a notebook's display of 100 million rows, and a listing."""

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


def main(store):
    million = piece(1_000_000)
    tables = {
        "an Arrow table": lambda: store.stage(pa.concat_tables([million] * (ROWS // len(million)))),
        "100 pandas partitions": lambda: store.handle(
            store.assemble([store.stage(frame) for _ in range(100)])
        ),
    }
    frame = million.to_pandas()
    small = store.stage(million[:1000])
    for name, make in tables.items():
        table = make()
        for what, handle in (
            (name, table),
            (f"every third row of {name}", store.view(table, rows=slice(0, None, 3))),
        ):
            info, shown, few = medians(
                lambda h=handle: store.info(h), handle._repr_html_, small._repr_html_, rounds=3
            )
            report(f"`info` of 100M rows and 5 columns: {what}", info, " s", duration(info), at_most=1)
            report(
                "its display, over that of 1,000 rows",
                shown / few,
                "x",
                f"{duration(shown)} and {duration(few)}",
            )
        if store.exists(table):
            store.delete(table)
        del table, handle

    oid = store.put(frame)
    ours, theirs = medians(lambda: store.info(oid), lambda: frame.describe(include="all"), rounds=3)
    report(
        "speed of `info` of 1M rows, over pandas' `describe`",
        theirs / ours,
        "x",
        f"{duration(ours)} and {duration(theirs)}",
    )
    for at in range(1000):
        store.put(pd.DataFrame({"a": [at]}), name=str(at))
    (listing,) = medians(store.ls, rounds=3)
    report("`ls` of 1,000 tables", listing, " s", duration(listing))


if __name__ == "__main__":
    with scratch_store() as scratch:
        main(scratch)
