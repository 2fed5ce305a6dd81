"""The arguments of `join`, checked. Tables and requests are joined on the same terms."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from crossdock import ArgumentTypeError, ArgumentValueError, ConversionError
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._views.adding import is_saved_index
from crossdock_tables._views.arguments import as_timedelta, position_of

Pair = tuple[Any, Any]  # the name of a column in `left`, and in `right`
TICKS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}  # in nanoseconds


class Terms(NamedTuple):
    on: tuple[Pair, ...]
    asof: Pair | None
    gap: Any
    within: Any
    columns: tuple[Any, ...] | None
    prefix: str
    is_inner: bool

    @staticmethod
    def of(on: Any, asof: Any, gap: Any, within: Any, columns: Any, prefix: Any, how: Any) -> Terms:
        keys, times = _pairs(on, "on"), _pairs(asof, "asof")
        if len(times) > 1:
            raise ArgumentValueError(f"asof= takes one column, not {len(times)}. The other keys go in on=.")
        if not keys and not times:
            raise ArgumentValueError(
                "join() needs on=, asof= or both: the columns by which rows are matched."
            )
        if not times and (gap is not None or within is not None):
            option = "gap" if within is None else "within"
            raise ArgumentValueError(f"{option}= needs asof=: it is measured in that column.")
        if not isinstance(prefix, str):
            raise ArgumentTypeError(f"prefix= takes text, not {prefix!r:.80}.")
        if not isinstance(how, str) or how not in ("left", "inner"):
            raise ArgumentValueError(
                f'how= takes "left" or "inner", not {how!r:.80}. For other joins, use DuckDB or Polars.'
            )
        chosen = None if columns is None else listed(columns, "columns")
        terms = Terms(keys, times[0] if times else None, gap, within, chosen, prefix, how == "inner")
        try:
            hash(terms)
        except TypeError as error:
            raise ArgumentTypeError(f"join() takes single values as names and spans: {error}.") from None
        return terms

    def added(self, right: Table) -> dict[Any, int]:
        """The name of each column that is added, with its position in `right`."""
        names = self.columns
        if names is None:
            keys = [name for _, name in (*self.on, *filter(None, [self.asof]))]
            names = tuple(name for name in right.names if name not in keys and not is_saved_index(name))
            if len(set(names)) < len(names):
                raise ConversionError(
                    f"the right side has several columns named {max(names, key=names.count)!r}. Rename them, "
                    "or choose others with columns=."
                )
        added = {f"{self.prefix}{n}" if self.prefix else n: position_of(right, n, "columns") for n in names}
        if len(added) < len(names):
            twice = max(names, key=names.count)
            raise ArgumentValueError(f"columns= takes each name once, and has {twice!r} twice.")
        return added


def on_both_sides(name: Any) -> ConversionError:
    return ConversionError(
        f"both sides of the join have a column {name!r}. Pass prefix=, or leave it out of columns=."
    )


def _pairs(given: Any, option: str) -> tuple[Pair, ...]:
    if isinstance(given, str):
        return ((given, given),)
    if isinstance(given, Mapping):
        return tuple(given.items())
    return () if given is None else tuple((name, name) for name in listed(given, option))


def listed(given: Any, option: str) -> tuple[Any, ...]:
    if isinstance(given, list):
        return tuple(given)
    if isinstance(given, Set | Mapping):
        raise ArgumentTypeError(f"{option}= takes a list of names, not a {type(given).__name__}.")
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else (given,)


class Reach(NamedTuple):
    """How far before a row's time its match lies: in nanoseconds, or as the numbers of the column."""

    gap: float | None
    within: float | None

    @staticmethod
    def of(terms: Terms, name: Any, is_time: bool) -> Reach:
        gap, within = (_span(getattr(terms, each), each, name, is_time) for each in Reach._fields)
        if gap is not None and within is not None and gap >= within:
            raise ArgumentValueError(
                f"no row can be more than gap={terms.gap!r} and at most within={terms.within!r} earlier."
            )
        return Reach(gap, None if within == math.inf else within)

    @property
    def steps(self) -> tuple[int, int | None]:
        """Among whole numbers: the least distance that is allowed, and the least that is too far."""
        return (
            0 if self.gap is None else math.floor(self.gap) + 1,
            None if self.within is None else math.floor(self.within) + 1,
        )


def _span(given: Any, option: str, name: Any, is_time: bool) -> float | None:
    if given is None:
        return None
    is_number = isinstance(given, numbers.Real | Decimal) and not isinstance(given, bool | np.timedelta64)
    span: float
    if is_number and (not is_time or given == 0):
        span = int(given) if isinstance(given, numbers.Integral) else float(given)
    elif not is_time:
        raise ArgumentTypeError(f"{name!r} holds numbers, so {option}= takes a number, not {given!r:.80}.")
    elif (length := as_timedelta(given)) is None:
        raise ArgumentTypeError(
            f"{name!r} holds times, so {option}= takes a timedelta or text such as '6h', not {given!r:.80}."
        )
    else:
        span = nanoseconds(length)
    if not span >= 0 or (span == math.inf and option == "gap"):
        raise ArgumentValueError(f"{option}= takes zero or more, not {given!r}.")
    return span


def nanoseconds(time: Any) -> int:
    """Of a Timestamp or a Timedelta, whose `value` would overflow in distant years."""
    return int(time.asm8.view(np.int64)) * TICKS[time.unit]
