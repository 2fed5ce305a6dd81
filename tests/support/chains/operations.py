"""The sources and steps of a chain. Each acts on the store and, with plain libraries, on the model.

A step takes a Case and a `random.Random`. It returns the next Case, or None where it does not apply.
"""

import dataclasses
import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import crossdock as cd
from support.chains import values
from support.chains.values import cells, is_arrow, names, take


@dataclasses.dataclass(frozen=True)
class Case:
    handle: cd.Handle
    model: object  # what it must give: a DataFrame, an Arrow table or an array
    story: tuple[str, ...]
    origins: np.ndarray  # for each row, the row of the first source or, for a window, all its rows
    ids: np.ndarray  # alike for the repeats of a row or a window
    is_view: bool = False
    part: str | None = None  # "training" or "held out"
    places: np.ndarray | None = None  # of a part: where each row was in the source of the first split
    is_thinned: bool = False  # whether it is a slice of a part that has no gaps
    levels: dict = dataclasses.field(default_factory=dict)  # of a part: the categories of the split's source
    noted: tuple = ()  # the feature and the categories of each get without like= so far

    @property
    def is_table(self):
        return not isinstance(self.model, np.ndarray)

    def named(self, *kinds):
        return [name for name in names(self.model) if name.startswith(kinds)] if self.is_table else []

    def levels_of(self, name):
        return self.levels[name] if name in self.levels else values.levels(name, self.model[name])

    def then(self, told, **changes):
        return dataclasses.replace(self, story=(*self.story, told), **changes)

    def viewed(self, told, handle, **changes):
        return self.then(told, handle=handle, is_view=True, **changes)

    def taking(self, rows, told, handle, **changes):
        rows = np.asarray(rows, np.int64)
        taken = {"model": take(self.model, rows), "origins": self.origins[rows], "ids": self.ids[rows]}
        taken["places"] = None if self.places is None else self.places[rows]
        return self.viewed(told, handle, **taken | {"is_thinned": False} | changes)


def source(handle, model, told):
    return Case(handle, model, (told,), np.arange(len(model)), np.arange(len(model)))


def _numbers(random, *shape):
    return np.array(random.choices(range(1000), k=int(np.prod(shape))), np.int64).reshape(shape)


def new_columns(random, kinds, rows, count, tag=""):
    """Few kinds, so that several columns share a block."""
    among = list(kinds) if random.random() < 0.7 else ["number float64", "number float32", "number int64"]
    chosen = random.choices(random.sample(among, random.randint(1, 3)), k=count)
    return {f"{kind} {tag}{at}": kinds[kind](_numbers(random, rows)) for at, kind in enumerate(chosen)}


def _length(random):
    return random.randint(8, 40)


def _frame(random):
    rows = np.arange(_length(random))
    index = random.choice([pd.RangeIndex(len(rows)), pd.Index(7 - rows // 2), pd.Index(rows.astype(str))])
    frame = values.frame(new_columns(random, values.PANDAS_COLUMNS, len(rows), random.randint(1, 6)), index)
    return frame.copy() if random.random() < 0.7 else frame  # a copy joins the blocks of one dtype


def arrow_table(random):
    rows = _length(random)
    table = pa.table(new_columns(random, values.ARROW_COLUMNS, rows + 3, random.randint(1, 6)))[3:]
    return pa.concat_tables(table[start:stop] for start, stop in cuts_of(random, rows))


def _tensor(random, kinds=tuple(values.TENSORS)):
    shape = _length(random), *random.choice([(), (3,), (4, 2)])
    array = values.TENSORS[random.choice(kinds)](_numbers(random, *shape))
    return random.choice([array, np.asfortranarray(array), array[::-1]])


def cuts_of(random, length):
    """Runs, of which some may be empty."""
    return itertools.pairwise([0, *sorted(random.choices(range(length + 1), k=random.randint(0, 3))), length])


def _described(model):
    return f"{type(model).__name__} {model.shape} of {getattr(model, 'dtype', None) or names(model)}"


def _whole(make):
    def whole(random):
        model = make(random)
        return source(cd.connect().stage(model), model, _described(model))

    return whole


def _partitioned(make):
    def partitioned(random):
        model, store = make(random), cd.connect()
        cuts = list(cuts_of(random, len(model)))
        pieces = [getattr(model, "iloc", model)[start:stop] for start, stop in cuts]
        grid = None
        if isinstance(model, np.ndarray) and model.ndim > 1 and random.random() < 0.3:
            pieces = [half for piece in pieces for half in (piece[:, :1], piece[:, 1:])]
            grid = len(cuts), 2, *[1] * (model.ndim - 2)
        whole = store.assemble([store.stage(piece) for piece in pieces], grid=grid)
        return source(store.handle(whole), model, f"{_described(model)}, cut at {cuts}, grid={grid}")

    return partitioned


def _partitions_with_their_own_categories(random):
    words = np.array(list("abcdefghijkl"), object)[_numbers(random, _length(random)) % 12]
    model = pd.DataFrame({"category text 0": pd.Categorical(words), "number int64 1": range(len(words))})
    cuts, store = list(cuts_of(random, len(model))), cd.connect()
    pieces = [
        model[start:stop].assign(**{"category text 0": pd.Categorical(words[start:stop])})
        for start, stop in cuts
    ]
    whole = store.assemble([store.stage(piece) for piece in pieces])
    return source(store.handle(whole), model, f"categories {''.join(words)}, cut at {cuts}")


SOURCES = [how(make) for how in (_whole, _partitioned) for make in (_frame, _frame, arrow_table, _tensor)]
SOURCES += [
    _partitioned(lambda random: _tensor(random, ["padded", ">i4"])),
    _partitions_with_their_own_categories,
]


def _view_of_rows(case, given, rows):
    is_thinned = isinstance(given, slice) and case.places is not None and len(_runs(case)) == 1
    return case.taking(rows, f"rows={given!r}", cd.view(case.handle, rows=given), is_thinned=is_thinned)


def rows(case, random):
    count = len(case.model)
    forms = [
        slice(random.randint(0, count // 3), random.choice([None, -1]), random.choice([None, 2])),
        slice(None, None, random.choice([-1, -2])),
        np.array([random.random() < 0.7 for _ in range(count)], bool),
        random.sample(range(count), count - count // 4),
        random.choices(range(-count, count), k=count + count // 4),
    ]
    given = random.choice(forms)
    return _view_of_rows(case, given, np.arange(count)[given])


def filtered(case, random):
    usable = case.named("number", "text")
    if not usable:
        return None
    name = random.choice(usable)
    column = cells(case.model[name])
    if random.random() < 0.3 or not (known := [each for each in column if each is not None]):
        return _view_of_rows(case, pc.field(name).is_valid(), np.flatnonzero([c is not None for c in column]))
    limit = sorted(known)[len(known) // 4]
    expression = pc.field(name) >= pa.scalar(limit, pa.uint64() if "unsigned" in name else None)
    return _view_of_rows(case, expression, np.flatnonzero([c is not None and c >= limit for c in column]))


def columns(case, random):
    if not case.is_table:
        return None
    known = names(case.model)
    chosen = random.sample(known, random.choice([len(known), random.randint(1, len(known))]))
    model = case.model.select(chosen) if is_arrow(case.model) else with_columns(case.model, {}, chosen)
    return case.viewed(f"columns={chosen}", cd.view(case.handle, columns=chosen), model=model)


def with_columns(table, added, order):
    chosen = {name: added[name] if name in added else table[name] for name in order}
    return pa.table(chosen) if is_arrow(table) else values.frame(chosen, table.index)


def added(case, random):
    if not case.is_table:
        return None
    kinds = values.ARROW_COLUMNS if is_arrow(case.model) else values.PANDAS_COLUMNS
    new = new_columns(random, kinds, len(case.model), random.randint(1, 2), f"added {len(case.story)}.")
    if random.random() < 0.4:
        name = random.choice(names(case.model))
        kind = max((kind for kind in kinds if name.startswith(kind)), key=len)
        new[name] = kinds[kind](_numbers(random, len(case.model)))
    new = {
        name: each.set_axis(case.model.index) if isinstance(each, pd.Series) else each
        for name, each in new.items()
    }
    return case.viewed(
        f"add={list(new)}",
        cd.view(case.handle, add=new),
        model=with_columns(case.model, new, dict.fromkeys([*names(case.model), *new])),
        levels={name: each for name, each in case.levels.items() if name not in new},
    )


def _runs(case):
    """Of rows that a window may join."""
    rows = np.arange(len(case.model))
    if case.part is None or case.is_thinned:
        return [rows]
    return np.split(rows, 1 + np.flatnonzero(np.diff(case.places) != 1))


def windows(case, random):
    if case.is_table or case.origins.ndim > 2 or (case.part and case.places is None):
        return None
    size = random.randint(1, 3)
    how = {"window": size, "step": random.choice([None, None, 1, size + 1])}
    runs = _runs(case)
    starts = [at for run in runs for at in run[: max(0, len(run) - size + 1) : how["step"] or size]]
    if not starts:
        with pytest.raises(
            cd.ArgumentValueError, match="longer than" if size > len(case.model) else "consecutive"
        ):
            cd.view(case.handle, **how)
        return case.then(f"refused {how}")
    rows = np.array(starts)[:, None] + np.arange(size)
    ids = case.places[starts] if len(runs) > 1 else np.arange(len(rows))  # a run may come again
    return case.taking(rows, str(how), cd.view(case.handle, **how), ids=ids, places=None)


def _key_column(case, random):
    """The name of a column that can group or order the rows, and the rank of each row's value."""
    name = random.choice(names(case.model)) if case.is_table else ""
    if not name.startswith(("number", "other span")):
        return None
    column = case.model[name]
    column = column.to_pylist() if is_arrow(case.model) else column.tolist()
    if any(map(pd.isna, column)) or len(set(column)) < 8:
        return None
    return name, np.array([sorted(set(column)).index(each) for each in column])


def _assert_promises(case, by, first, second, share):
    assert sorted([*first, *second]) == list(range(len(case.ids)))
    if "group" in by:
        assert not set(by["group"][first]) & set(by["group"][second])
    elif "time" in by:
        assert by["time"][first].max() < by["time"][second].min()
    elif len(set(case.ids)) == len(case.ids):
        assert abs(len(second) - len(case.ids) * share) <= 0.5


def _share_a_row(case, sets_of_rows):
    held = [set(case.origins[rows].ravel()) for rows in sets_of_rows]
    return len(set().union(*held)) < sum(map(len, held))


def part(case, random):
    """One part of a split or of a fold. The same split of a tensor of ids shows which rows it has."""
    distinct, firsts, keys = np.unique(case.ids, return_index=True, return_inverse=True)
    if len(distinct) < 8:
        return None
    given = by = random.choice([{}, {}, {"stratify": keys % 2}, {"group": keys % 6}, {"time": keys}])
    if len(distinct) == len(keys) and (column := _key_column(case, random)):
        option = random.choice(["group", "time"])
        given, by = {option: column[0]}, {option: column[1]}
    seed, is_fold = random.randrange(9), random.random() < 0.4
    told = f"{'folds' if is_fold else 'split'} by {list(by) if given is by else given}, seed={seed}"

    def pairs(handle, by):
        return (
            cd.folds(handle, 2, seed=seed, **by)
            if is_fold
            else [cd.split(handle, [0.7, 0.3], seed=seed, **by)]
        )

    twin = cd.view(np.arange(distinct[-1] + 1), rows=case.ids)
    dealt = [[np.flatnonzero(np.isin(case.ids, cd.get(each))) for each in pair] for pair in pairs(twin, by)]
    _assert_promises(case, by, *dealt[-1], 0.5 if is_fold else 0.3)
    apart = dealt if by.keys() & {"group", "time"} else [firsts]
    if any(_share_a_row(case, each) for each in apart):
        with pytest.raises(cd.ArgumentValueError, match="overlap"):
            pairs(case.handle, given)
        return case.then(f"refused {told}")

    at = random.randrange(2)
    rows = dealt[-1][at]
    return case.taking(
        rows,
        f"part {at} of {told}",
        pairs(case.handle, given)[-1][at],
        part="held out" if at else case.part or "training",
        levels={name: case.levels_of(name) for name in case.named("text", "category")},
        **{} if case.part else {"places": rows},
    )


def copied(case, random):
    """A stored copy is a source like any other."""
    store = cd.connect()
    copy = source(store.handle(store.put(store.get(case.handle))), case.model, "")
    return dataclasses.replace(copy, story=(*case.story, "put of the value"), noted=case.noted)


def _got_without_like(case, name):
    own = case.levels_of(name)
    others = [each for feature, each in case.noted if feature == name and set(each) & set(own)]
    agrees = any(each[: len(own)] == own for each in others)
    differs = any(each[: len(own)] != own[: len(each)] for each in others)
    options = {"framework": "numpy", "features": [name], "missing": -1, "stack": True}
    if differs and not agrees and case.part != "training":
        with pytest.raises(cd.ConversionError, match="would get other numbers"):
            cd.get(case.handle, **options)
        return case.then(f"refused a get of {name}")
    codes = [-1 if each is None else own.index(each) for each in cells(case.model[name])]
    assert np.ravel(cd.get(case.handle, **options)).tolist() == codes
    return case.then(f"got {name}", noted=(*case.noted, (name, own)))


def gets_without_like(case, random):
    """Of the table, and then of the rows that lack one of its values."""
    if not (usable := case.named("text") or case.named("category")) or not len(case.model):
        return None
    name = random.choice(usable)
    column = cells(case.model[name])
    mask = np.array(column, object) != random.choice(column)
    return _got_without_like(_view_of_rows(_got_without_like(case, name), mask, np.flatnonzero(mask)), name)


STEPS = [
    rows,
    rows,
    filtered,
    columns,
    columns,
    added,
    windows,
    windows,
    part,
    part,
    copied,
    gets_without_like,
]
