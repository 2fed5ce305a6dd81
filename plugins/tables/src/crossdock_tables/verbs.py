"""What this plugin adds to `crossdock` and to Store."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from crossdock import Handle, Store
from crossdock.extend import check_name
from crossdock_tables._views.viewing import Viewing, listed_names


def view(
    store: Store,
    source: Any,
    *,
    rows: Any = None,
    add: Mapping[Any, Any] | None = None,
    columns: Iterable[Any] | None = None,
    window: int | None = None,
    step: int | None = None,
    name: str | None = None,
) -> Handle:
    """Some rows and columns of a stored table, tensor, sparse matrix or dataset, without a copy.

    `rows` is a slice, positions, a boolean mask or a `pyarrow.compute` expression. `add` has further
    columns for those rows, and `columns` chooses among all. `window` makes each row of a tensor that many
    consecutive rows, `step` apart. The view lives while its Handle does or, with a `name`, until deleted.
    """
    check_name(name)
    return Viewing(store, source).view(rows, add, columns, window, step, name)


def split(
    store: Store,
    source: Any,
    shares: Sequence[float],
    *,
    stratify: Any = None,
    group: Any = None,
    time: Any = None,
    gap: Any = None,
    seed: int = 0,
    names: Sequence[str | None] | None = None,
) -> list[Handle]:
    """Disjoint views, one for each of the `shares`: fractions that add up to 1, or row counts.

    `stratify` keeps the proportions of columns or an array, and `group` keeps equal values in one part.
    `time` makes the parts consecutive, and leaves out a `gap` before each later one.
    """
    listed = listed_names(names)
    by = {"stratify": stratify, "group": group, "time": time}
    return Viewing(store, source).split(shares, by, gap, seed, listed)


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
    """`k` pairs of views, `(train, valid)`, with the options of `split`. In `time`, train is past."""
    return Viewing(store, source).folds(k, {"stratify": stratify, "group": group, "time": time}, gap, seed)
