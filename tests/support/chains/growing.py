"""The steps of a chain that put rows end to end: `concat` and `append`."""

import dataclasses
import itertools

import numpy as np

import crossdock as cd
from support.chains.values import names, take


def _runs(random, length):
    """The first has rows, so that it tells what a column of objects holds."""
    cuts = sorted(random.choices(range(length // 2, length + 1), k=random.randint(1, 9)))
    return [np.arange(start, stop) for start, stop in itertools.pairwise([0, *cuts, length])]


def _stored(case, rows, random, *, is_first):
    """Those rows as a new table, a whole or a view. A later one may have its columns in another order."""
    store, value = cd.connect(), take(case.model, rows)
    form = random.choice(["value", "whole", "view"])
    if form == "whole":
        return store.handle(
            store.assemble([store.stage(take(case.model, half)) for half in np.array_split(rows, 2)])
        )
    if form == "view":
        value = cd.view(take(case.model, rows[::-1]), rows=slice(None, None, -1))
    if case.is_table and not is_first and random.random() < 0.5:
        value = cd.view(value, columns=names(case.model)[::-1])
    return value


def _as_source(case, told, handle, rows):
    numbers = np.arange(len(rows))
    fresh = {"origins": numbers, "ids": numbers, "part": None, "places": None, "levels": {}}
    is_view = "base" in handle.open().members
    return dataclasses.replace(case.taking(rows, told, handle, **fresh), is_view=is_view)


def concat_of_copies(case, random):
    if len(case.model) < 2:
        return None
    runs = _runs(random, len(case.model))[:3]
    handle = cd.concat([_stored(case, rows, random, is_first=not at) for at, rows in enumerate(runs)])
    return _as_source(case, f"concat of {list(map(len, runs))} rows", handle, np.concatenate(runs))


def concat_with_itself(case, random):
    """It is the same as a view with repeats, and so it stays the part that it is."""
    if len(case.model) < 2:
        return None
    again = random.sample(range(len(case.model)), len(case.model) // 2)
    handle = cd.concat([case.handle, cd.view(case.handle, rows=again)])
    return case.taking([*range(len(case.model)), *again], f"concat with {again}", handle, places=None)


def appended(case, random):
    if len(case.model) < 2:
        return None
    name, count = f"grown {len(case.story)}", len(case.model)
    runs, most = _runs(random, count), random.choice([None, count - count // 4])
    for at, rows in enumerate(runs):
        for _ in range(random.choice([1, 1, 2])):
            handle = cd.append(name, _stored(case, rows, random, is_first=not at), key=at, max_rows=most)
    told = f"appended {list(map(len, runs))} rows, max_rows={most}"
    return _as_source(case, told, handle, np.arange(count)[-(most or count) :])


STEPS = [concat_of_copies, concat_with_itself, appended]
