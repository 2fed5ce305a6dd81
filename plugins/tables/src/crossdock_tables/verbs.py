"""What this plugin adds to `crossdock` and to Store."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, overload

from crossdock import Handle, Store
from crossdock.extend import check_name
from crossdock_tables._joins import requests
from crossdock_tables._views.viewing import Viewing, listed_names


@overload
def view(
    store: Store,
    source: Mapping[Any, Any] | list[Any],
    *,
    add: Any = None,
    columns: Iterable[Any] | None = None,
) -> Any: ...
@overload
def view(
    store: Store,
    source: Any,
    *,
    rows: Any = None,
    add: Any = None,
    columns: Iterable[Any] | None = None,
    flatten: Any = None,
    window: int | None = None,
    step: int | None = None,
    horizon: int | None = None,
    group: Any = None,
    time: Any = None,
    every: Any = None,
    name: str | None = None,
) -> Handle: ...
def view(
    store: Store,
    source: Any,
    *,
    rows: Any = None,
    add: Any = None,
    columns: Iterable[Any] | None = None,
    flatten: Any = None,
    window: int | None = None,
    step: int | None = None,
    horizon: int | None = None,
    group: Any = None,
    time: Any = None,
    every: Any = None,
    name: str | None = None,
) -> Any:
    """Some rows, columns or windows of a table, tensor, sparse matrix or dataset, without a copy.

    `source` is an id, a name, a Handle or a value. `rows` is a slice, positions, a boolean mask or a
    `pyarrow.compute` expression. `add` is a dict of further columns or expressions for those rows, or a
    stored table of as many rows. A Series there must have the index of the rows or, for an Arrow table, be
    numbered from 0 or as the rows are in the source. `columns` chooses among all. `flatten` names a column of
    lists of numbers or vectors, and makes a tensor of their items, end to end; a null list is empty. A sparse
    view has its source's format, but CSR for DIA.

    `window` makes each row that many consecutive rows, which start `step` apart. The rows of a table are
    ordered by the column `time` within each `group`, and are neighbours if they are `every` apart. No window
    crosses a group or a gap. Where clocks change, a day may have 23 or 25 hours. With `horizon`, y is the
    label of that many next rows.

    The view lives while its Handle does or, with a `name`, until it is deleted. Given a request, which
    is a dict or a list of dicts, this returns one with `add` and `columns` applied, and stores nothing.

    >>> sales = pd.DataFrame({"shop": list("ababab"), "day": [1, 1, 2, 2, 3, 3], "sold": [5, 1, 6, 2, 7, 3]})
    >>> cd.get(cd.view(sales, rows=sales["sold"] > 5))["sold"].tolist()
    [6, 7]
    >>> cd.get(cd.view(sales, window=2, horizon=1, group="shop", time="day", every=1))["sold"].tolist()
    [[5, 6, 7], [1, 2, 3]]
    """
    check_name(name)
    windows = {
        "window": window,
        "step": step,
        "horizon": horizon,
        "group": group,
        "time": time,
        "every": every,
    }
    if requests.is_request(source):
        return requests.viewed(source, add, columns, rows=rows, flatten=flatten, name=name, **windows)
    return Viewing(store, source).view(rows, add, columns, flatten, windows, name)


def split(
    store: Store,
    source: Any,
    shares: Sequence[float] | None = None,
    *,
    stratify: Any = None,
    group: Any = None,
    time: Any = None,
    at: Any = None,
    gap: Any = None,
    seed: int = 0,
    names: Sequence[str | None] | None = None,
) -> list[Handle]:
    """Disjoint views of `source`, one for each of the `shares`: fractions that add up to 1, or row counts.

    `stratify` keeps the proportions of columns or an array, and `group` keeps equal values in one part.
    `seed` decides the rest. `time` makes the parts consecutive, and leaves out a `gap` before each later
    one. In place of shares, `at` has the times at which the later parts start. `names` names the parts.

    `stratify` spreads each part evenly over the ranks of numbers with fractions, or over tenths of the ranks
    beside other columns or groups. Whole numbers are classes, and so are fractions with no more different
    values than the square root of the number of rows. To balance the ranks of whole numbers, pass
    `column + 0.5`.

    Windows go by their last input row. Those that overlap can be split only by `group`, or by `time` with a
    `gap` that leaves the parts no row in common.

    >>> days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=10), "late": [0, 1] * 5})
    >>> train, valid = cd.split(days, [0.8, 0.2], stratify="late")
    >>> sorted(cd.get(valid)["late"])
    [0, 1]
    >>> [len(cd.get(part)) for part in cd.split(days, time="day", at=["2024-01-08"])]
    [7, 3]
    """
    listed = listed_names(names)
    by = {"stratify": stratify, "group": group, "time": time}
    return Viewing(store, source).split(shares, at, by, gap, seed, listed)


def folds(
    store: Store,
    source: Any,
    k: int = 5,
    *,
    stratify: Any = None,
    group: Any = None,
    time: Any = None,
    gap: Any = None,
    seed: int = 0,
) -> list[tuple[Handle, Handle]]:
    """`k` pairs of views of `source`, `(train, valid)`.

    `stratify`, `group`, `time`, `gap` and `seed` are those of `split`. In time, train is all that is past.

    >>> [cd.get(valid).tolist() for train, valid in cd.folds(np.arange(6), 2, time=range(6))]
    [[2, 3], [4, 5]]
    """
    return Viewing(store, source).folds(k, {"stratify": stratify, "group": group, "time": time}, gap, seed)
