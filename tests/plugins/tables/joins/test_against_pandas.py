"""On generated tables, a join gives the rows that `pandas.merge` and `merge_asof` give."""

import datetime as dt
import json
from random import Random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from support import chains
from support.chains import values
from support.chains.values import cells
from support.pieces import assembled

WORDS = ["", "b", "é", "B", "a b", "b ", "long enough to lie outside a view", "0"]
START = pd.Timestamp("2021-03-28T00:00Z")  # an hour before the clocks change in Paris


def _each(make, dtype):
    """From small whole numbers and None to a column."""
    return lambda numbers: pd.Series([None if n is None else make(n) for n in numbers], dtype=dtype)


def _times(zone, unit):
    def make(numbers):
        times = pd.Series([None if n is None else START + pd.Timedelta(hours=n) for n in numbers])
        return pd.to_datetime(times, utc=True).dt.tz_convert(zone).dt.as_unit(unit)

    return make


def _categories(make, order):
    return lambda numbers: _each(make, object)(numbers).astype(pd.CategoricalDtype([*map(make, order)]))


# In each list, equal numbers make keys that match, whatever the two sides are.
TEXT = [_each(WORDS.__getitem__, each) for each in (object, "string[pyarrow]", "string[python]", "category")]
TEXT += [_categories(WORDS.__getitem__, range(7, -1, -1))]
SMALL = [_each(int, each) for each in ("Int8", "UInt64", "Int64", "float32", "float64", "Float64", object)]
LARGE = [_each((2**62).__add__, each) for each in ("Int64", "UInt64", object)]
ZONED = [_times(*how) for how in [("UTC", "ns"), ("Europe/Paris", "s"), ("America/New_York", "us")]]
NAIVE = [_times(None, unit) for unit in ("ns", "ms", "s")]
KEYS = [TEXT, TEXT, [*SMALL, _categories(int, range(8))], LARGE, ZONED, NAIVE]
HOURS = [lambda n: f"{n}h", lambda n: dt.timedelta(hours=n), lambda n: np.timedelta64(n * 60, "m")]
TIMES = [(ZONED, HOURS), (NAIVE, HOURS), (SMALL, [int, float]), (LARGE, [int])]


def _numbers(random, rows, most):
    return [None if random.random() < 0.1 else random.randrange(most) for _ in range(rows)]


def _stored(random, frame):
    """As pandas or Arrow, in one piece or several, by itself or as a view."""
    rows = len(frame)
    is_view = rows and random.random() < 0.3
    value = values.take(frame, np.arange(rows)[::-1]) if is_view else frame
    if random.random() < 0.5:
        value = pa.table({name: cd.tabular.arrow_column(value[name], name) for name in value})
    if random.random() < 0.4:
        cut = random.randint(0, rows)
        handle = assembled([getattr(value, "iloc", value)[run] for run in (slice(cut), slice(cut, None))])
    else:
        handle = cd.put(value)
    return cd.view(handle, rows=slice(None, None, -1)) if is_view else handle


def _expected(left, right, on, gap=None, within=None):
    """The row of `right` for each of `left`, from pandas on the plain numbers. -1 is none."""
    ours = left.assign(row=range(len(left))).dropna()
    theirs = right.assign(match=range(len(right))).dropna()
    if "time" in left:
        ours = ours.assign(time=ours["time"] - (gap or 0)).sort_values("time")
        how = {
            "allow_exact_matches": gap is None,
            "tolerance": None if within is None else within - (gap or 0),
        }
        theirs = theirs.sort_values("time", kind="stable")
        merged = pd.merge_asof(ours.astype(int), theirs.astype(int), on="time", by=on or None, **how)
    else:
        merged = pd.merge(ours, theirs, on=on, how="left", validate="many_to_one")
    return merged.set_index("row")["match"].reindex(range(len(left))).fillna(-1).astype(int).tolist()


@pytest.mark.parametrize("seed", chains.seeds(80))
def test_a_join_gives_what_pandas_does_for_a_table_and_for_requests(seed):
    random = Random(seed)
    is_timed = random.random() < 0.6
    kinds = {f"key{at}": random.choice(KEYS) for at in range(random.randint(not is_timed, 3))}
    on, most = list(kinds), random.choice([2, 3, 8])
    plain, how, reach = {}, {"on": on}, {}
    if is_timed:
        kinds["time"], spans = random.choice(TIMES)
        reach = {"gap": random.choice([None, 0, 2]), "within": random.choice([None, 3, 9])}
        how |= {"asof": "time"} | {key: n and random.choice(spans)(n) for key, n in reach.items()}
    for side in ("left", "right"):
        rows = random.choice([0, 1, 30, 30, 30, 60])
        numbers = {name: _numbers(random, rows, 24 if name == "time" else most) for name in kinds}
        plain[side] = pd.DataFrame(numbers, dtype=float)
    if not is_timed:
        plain["right"] = plain["right"].drop_duplicates()
    frames = {
        side: pd.DataFrame(
            {
                name: random.choice(makers)([None if n != n else int(n) for n in plain[side][name]])
                for name, makers in kinds.items()
            }
        )
        for side in plain
    }
    numbers = np.arange(1, len(frames["right"]) + 1)
    added = {
        kind: values.PANDAS_COLUMNS[kind](numbers) for kind in random.sample(sorted(values.PANDAS_COLUMNS), 4)
    }
    right = values.frame(dict(frames["right"].items()) | added, pd.RangeIndex(len(numbers)))
    matches = _expected(plain["left"], plain["right"], on, **reach)
    kept = range(len(matches))
    if random.random() < 0.3:
        how["how"], kept = "inner", [row for row in kept if matches[row] >= 0]
    expected = {name: [cells(frames["left"][name])[row] for row in kept] for name in kinds}
    expected |= {name: [[*cells(right[name]), None][matches[row]] for row in kept] for name in added}

    stored = _stored(random, right)
    got = cd.get(cd.join(_stored(random, frames["left"]), stored, **how))
    assert [(name, cells(got[name])) for name in values.names(got)] == list(expected.items())

    columns = [cells(frames["left"][name]) for name in kinds]
    requests = json.loads(
        json.dumps([dict(zip(kinds, row, strict=True)) for row in zip(*columns, strict=True)])
    )
    served = cd.join(requests, stored, **how)
    assert {name: cells(row[name] for row in served) for name in expected} == expected
