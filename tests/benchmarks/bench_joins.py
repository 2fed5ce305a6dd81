"""Joins, on the flights of nycflights13 three times over, against Polars and pandas."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from measure import duration, medians, report, scratch_store

import crossdock as cd

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import flights
from support.processes import bytes_in

BATCH, REQUESTS = 1024, 2000
WEATHER = {"on": "origin", "asof": "time_hour", "columns": ["temp", "wind_speed", "precip", "visib"]}


def timed(frame):
    return frame.assign(time_hour=pd.to_datetime(frame["time_hour"]))


def by_key(store, left, planes):
    frames = pl.from_pandas(left), pl.from_pandas(planes)
    ours, polars, pandas = medians(
        lambda: store.join("flights", "planes", on="tailnum", prefix="plane_"),
        lambda: frames[0].join(frames[1], on="tailnum", how="left", maintain_order="left"),
        lambda: left.merge(planes, on="tailnum", how="left"),
    )
    detail = f"{duration(ours)} against {duration(polars)}; pandas {duration(pandas)}"
    report("1M flights joined to their planes, over Polars", polars / ours, "x", detail, at_least=1.3)
    before, joined = bytes_in(store.path), store.join("flights", "planes", on="tailnum", prefix="plane_")
    taken, columns = bytes_in(store.path) - before, joined.open().meta["shape"][1] - left.shape[1]
    detail = f"{taken:,} B for {columns} columns"
    report("What that join stores", taken / len(left), " B a row", detail, at_most=4)


def as_of(store, left, weather):
    """Both peers need sorted times, so they sort the keys, and put the rows back in their order."""
    right = weather[["origin", "time_hour", *WEATHER["columns"]]].sort_values("time_hour")
    frames, how = (pl.from_pandas(left), pl.from_pandas(right)), {"on": "time_hour", "by": "origin"}

    def of_polars():
        ordered = frames[0].select("origin", "time_hour").with_row_index().sort("time_hour")
        found = ordered.join_asof(frames[1], check_sortedness=False, **how).sort("index")
        return frames[0].hstack(found.select(WEATHER["columns"]))

    def of_pandas():
        ordered = left[["origin", "time_hour"]].sort_values("time_hour")
        found = pd.merge_asof(ordered, right, **how).set_axis(ordered.index).sort_index()
        return pd.concat([left, found[WEATHER["columns"]]], axis=1)

    ours, polars, pandas = medians(lambda: store.join("flights", "weather", **WEATHER), of_polars, of_pandas)
    got = store.get(store.join("flights", "weather", **WEATHER))
    assert np.array_equal(got["temp"], of_polars()["temp"], equal_nan=True)
    detail = f"{duration(ours)} against {duration(polars)}; pandas {duration(pandas)}"
    report("The same with the weather as of their time, over Polars", polars / ours, "x", detail, at_least=2)


def request(store, left):
    """The latest earlier flight of the same plane, among 1M."""
    how = {
        "on": "tailnum",
        "asof": "time_hour",
        "gap": "3h",
        "columns": ["dep_delay", "dest"],
        "prefix": "last_",
    }
    numbers = ["month", "day", "hour", "minute", "distance", "last_dep_delay"]
    table = store.join("flights", "flights", **how)
    coding = cd.tabular.coding(
        table, features=[*numbers, "carrier", "origin", "dest", "last_dest"], missing=-1
    )
    sample = left.dropna().sample(REQUESTS, random_state=0)
    requests = sample.assign(time_hour=sample["time_hour"].map(pd.Timestamp.isoformat)).to_dict("records")
    joined = cd.join(requests, "flights", **how)
    ours, transform = medians(
        lambda: [cd.join(each, "flights", **how) for each in requests],
        lambda: [coding.transform(each) for each in joined],
    )
    detail = f"{duration(ours / REQUESTS)} against {duration(transform / REQUESTS)}"
    report(
        "One request joined to 1M rows, in times its `transform`", ours / transform, "x", detail, at_most=5
    )


def epoch(store):
    table = store.join(store.join("flights", "planes", on="tailnum", columns=["seats"]), "weather", **WEATHER)
    options = {
        "framework": "numpy",
        "label": "late",
        "missing": "median",
        "exclude": ["time_hour", "tailnum"],
    }
    x, y = map(np.array, store.get(table, **options))
    batches = store.get(table, batch_size=BATCH, shuffle=True, **options)

    def taken():
        order = np.random.default_rng().permutation(len(x))
        for start in range(0, len(x), BATCH):
            rows = order[start : start + BATCH]
            yield x.take(rows, 0), y.take(rows)

    ours, limit = medians(lambda: sum(1 for _ in batches), lambda: sum(1 for _ in taken()))
    detail = f"{len(x) / ours / 1e6:.1f} against {len(x) / limit / 1e6:.1f} M rows/s"
    report(
        "A shuffled epoch of two joins, over `take` from an array", limit / ours, "x", detail, at_least=0.8
    )


def main():
    left = timed(flights.read())
    left = pd.concat([left.assign(late=(left["arr_delay"] > 15).astype(int))] * 3, ignore_index=True)
    planes, weather = flights.read("planes.csv"), timed(flights.read("weather.csv"))
    with scratch_store() as store:
        for name, table in {"flights": left, "planes": planes, "weather": weather}.items():
            store.put(table, name=name)
        by_key(store, left, planes)
        as_of(store, left, weather)
        request(store, left)
        epoch(store)


if __name__ == "__main__":
    main()
