"""All rows of a table as one matrix, with the rows of each query together."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from crossdock import ArgumentTypeError, ConversionError, Handle, Node, ResolverContext
from crossdock.extend import once
from crossdock_tables._batches.entry import samples
from crossdock_tables._codings.coding import Coding
from crossdock_tables._frames.basics import Array
from crossdock_tables._libraries.matrix_columns import MatrixColumns

_BLOCK_CELLS = 4 << 20


class Matrix:
    """A table, a view, partitions or a whole stream, for a framework that takes one matrix.

    It takes the options of `samples`. `qid` names a column of query ids, which is then no feature. The rows
    of each query are brought together, and the queries keep the order of their first rows.
    """

    coding: Coding
    columns: MatrixColumns
    _order: Array | None
    groups: Array | None
    """The number of rows in each query, or None without `qid`."""

    def __init__(
        self, node: Node | Handle, resolvers: ResolverContext, /, *, qid: Any = None, **options: Any
    ) -> None:
        if qid is not None:
            if isinstance(qid, Iterable) and not isinstance(qid, str | tuple):
                raise ArgumentTypeError(f"qid= takes the name of one column, not {qid!r:.80}.")
            options["keep"] = [qid]
        options["stack"] = True
        try:
            self._samples = samples(node, resolvers, **options)
        except ConversionError as error:
            if qid is not None:  # the user has not passed keep=
                error.args = tuple(each.replace("keep=", "qid=") for each in error.args)
            raise
        if self._samples.coding is None:
            raise ConversionError("it holds arrays, and this framework takes only tables.")
        self.coding, self.columns = self._samples.coding, MatrixColumns(self._samples.coding)
        x = self._samples.take([])[0]
        if isinstance(x, dict) or x.dtype.hasobject:
            given = f"the column {options['data']!r}" if options.get("data") is not None else "the x of like="
            raise ConversionError(f"this framework takes one matrix of numbers, which {given} is not.")
        self._order, self.groups = (None, None) if qid is None else self._by_query(qid)

    def _by_query(self, qid: Any) -> tuple[Array | None, Array]:
        import pandas as pd

        (ids,) = self._samples.in_place[-1].values()
        if ids is None:  # in blocks, since their x is gathered too
            blocks = np.array_split(np.arange(len(self)), 1 + len(self) * len(self.columns) // _BLOCK_CELLS)
            ids = np.concatenate([each for rows in blocks for each in self._samples.take(rows)[-1].values()])
        try:
            codes, _ = pd.factorize(ids)
        except (NotImplementedError, TypeError, ValueError):
            raise ConversionError(f"qid= names {qid!r}, which does not hold one id for each row.") from None
        if (codes < 0).any():
            raise ConversionError(
                f"qid= names {qid!r}, which is null in row {codes.argmin()}. Drop such rows."
            )
        are_together = (codes[1:] >= codes[:-1]).all()
        return None if are_together else codes.argsort(kind="stable"), np.bincount(codes)

    def __len__(self) -> int:
        return len(self._samples)

    @property
    def rows(self) -> Array:
        """The table's row for each of its own."""
        return np.arange(len(self)) if self._order is None else self._order

    def take(self, start: int, stop: int) -> tuple[Array, Array | None, Array | None]:
        """A copy of `x`, `y` and `weight` in that range of its rows."""
        rows = np.arange(start, min(stop, len(self))) if self._order is None else self._order[start:stop]
        return _named(self._samples.take(rows))[:3]

    @once
    def _all(self) -> tuple[Any, Any, Any, Any]:
        return _named(self._samples.arrays if self._order is None else self._samples.take(self._order))

    @property
    def x(self) -> Array:
        """The features, in two dimensions. They view the store, unless their rows had to be gathered."""
        return self._all[0]  # type: ignore[no-any-return]

    @property
    def y(self) -> Array | None:
        return self._all[1]  # type: ignore[no-any-return]

    @property
    def weight(self) -> Array | None:
        return self._all[2]  # type: ignore[no-any-return]

    @property
    def kept(self) -> Mapping[Any, Array] | None:
        """The columns of `keep=`."""
        return self._all[3]  # type: ignore[no-any-return]


def _named(fields: tuple[Any, ...]) -> tuple[Any, Any, Any, Any]:
    x, *rest = fields
    kept = rest.pop() if rest and isinstance(rest[-1], dict) else None
    y, weight, *_ = *rest, None, None
    return x.reshape(len(x), math.prod(x.shape[1:])), y, weight, kept
