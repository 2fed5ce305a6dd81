"""The rows of a table, tensor or dataset as numpy arrays, and batches of them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from crossdock import Handle, Node, default_resolver_context
from crossdock.extend import TitledTable, once
from crossdock_tables._batches import order
from crossdock_tables._batches.ahead import Ahead
from crossdock_tables._batches.background import Helpers
from crossdock_tables._batches.order import Batching, check_share
from crossdock_tables._codings.coding import Coding
from crossdock_tables._codings.display import as_table
from crossdock_tables._codings.fields import Cast, Field, as_field, gatherer, rows_of
from crossdock_tables._codings.matrix.reading import fields_of
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.datasets import leaves, map_fields
from crossdock_tables._frames.typenames import VIEW
from crossdock_tables._views.sources import ViewTable, table_of
from crossdock_tables._views.tensors import arrays_of
from crossdock_tables._views.view import View


class _Layout(str):
    """The dtype and shape of a field, which is shown without quotes."""

    __repr__ = str.__str__


class Samples:
    """Aligned arrays, from `crossdock.tabular.samples()`. Made from a store, it pickles as Handles."""

    def __init__(
        self,
        source: Node | Handle | None,
        prepared: Node | Handle | None,
        batching: Batching,
        dtype: str | None = None,
        *,
        coding: Coding | None = None,
    ) -> None:
        """Without `prepared`, `source` is a dataset or a tensor, which is cast to `dtype`."""
        self._source = None if source is None else source.open()
        self._prepared = None if prepared is None else prepared.open()
        self._batching, self._dtype = batching, dtype
        if coding is not None:  # which saves reading it again
            vars(self)["coding"] = coding
        self._in_base: Ahead | None = None  # the fields that a part shares, and its rows in them
        self._is_lent = False  # whether a user has the arrays, and may write to rows that were gathered ahead
        if self._prepared is not None:
            self._fields = self._of_table(self._prepared)
        elif self._source is not None:
            is_view, resolve = self._source.typename == VIEW, default_resolver_context
            arrays = arrays_of(View(self._source)) if is_view else resolve(self._source)
            self._fields = map_fields(as_field, arrays) if dtype is None else Cast(arrays, np.dtype(dtype))
        self._rows = len(next(leaves(self._fields)))
        self._ahead = Ahead(self._fields, self._rows)

    def _of_table(self, prepared: Node) -> Any:
        table = self._source and table_of(self._source, default_resolver_context, local=True)
        if not (isinstance(table, ViewTable) and prepared.meta.get("of_base")):
            return fields_of(prepared, table, lambda: self.coding)  # type: ignore[arg-type, return-value]
        shared, rows = fields_of(prepared, table.base, lambda: self.coding), table.view.here.rows  # type: ignore[arg-type, return-value]
        self._in_base = None if isinstance(rows, range) else Ahead(shared, rows)
        return map_fields(functools.partial(rows_of, rows=rows), shared)

    def __reduce__(self) -> tuple[Any, ...]:
        source, prepared = (node and (node.handle or node) for node in (self._source, self._prepared))
        return Samples, (source, prepared, self._batching, self._dtype)

    def reopened(self, opener: Callable[[Handle], Node]) -> Samples:
        """The same samples over `opener(handle)` for each stored Node, such as in a read-only mapping."""
        source, prepared = (
            opener(node.handle) if node and node.handle else node for node in (self._source, self._prepared)
        )
        reopened = Samples(source, prepared, self._batching, self._dtype)
        reopened._is_lent = self._is_lent and not all(node.handle for node in (source, prepared) if node)
        return reopened

    def __len__(self) -> int:
        """The number of rows."""
        return self._rows

    def __repr__(self) -> str:
        return f"<{self._summary()}>"

    def _repr_html_(self) -> str:
        title = self._summary()
        return (as_table(self.coding, title) if self.coding else TitledTable(title)).html()

    def _summary(self) -> str:
        size = self.batch_size
        batches = f", in {self._batching.now().count(self._rows):,} batches of {size:,}" if size else ""
        return f"{len(self):,} rows of {self._layout():.300}{batches}"

    def _layout(self) -> str:
        return repr(map_fields(lambda a: _Layout(f"{a.dtype}{list(a.shape[1:]) or ''}"), self.take([])))

    @once
    def coding(self) -> Coding | None:
        """How the table became numbers. None for a stored dataset or tensor."""
        return None if self._prepared is None else default_resolver_context(self._prepared.members["coding"])

    @once
    def arrays(self) -> Any:
        """Every row: `(x, y)`, `(x, y, weight)`, `(x,)` or `{column: values}`. Numbers are not copied."""
        self._is_lent = True
        return map_fields(lambda field: field[:] if isinstance(field, Field) else field, self._fields)

    @property
    def in_place(self) -> Any:
        """As `arrays`, but with None for each field that is made as its rows are taken, such as text."""
        self._is_lent = True
        return map_fields(lambda field: None if isinstance(field, Field) else field, self._fields)

    def take(self, rows: Any) -> Any:
        """A copy of the given rows, in the structure of `arrays`. Text is an array of objects."""
        rows = np.asarray(rows, None if len(rows) else np.intp)
        if rows.ndim != 1 or rows.dtype.kind not in "iu":
            raise IndexError(
                f"rows are chosen by a sequence of integers, not by values of dtype {rows.dtype}."
            )
        if not self._is_plain and len(rows) and rows.min() < 0:
            if rows.min() < -self._rows:
                raise IndexError(f"index {rows.min()} is out of bounds for {self._rows} rows.")
            rows = np.where(rows < 0, rows.astype(np.intp) + self._rows, rows)
        return self._gather(rows)

    @once
    def _is_plain(self) -> bool:
        return not any(isinstance(field, Field) for field in leaves(self._fields))

    @once
    def _gather(self) -> Callable[[Array], Any]:
        return gatherer(self._fields, None)

    @property
    def batch_size(self) -> int | None:
        return self._batching.size

    @property
    def batch_count(self) -> int:
        """The number of this rank's batches in an epoch."""
        return self._batching.settled().count(self._rows)

    def order(self, epoch: int = 0) -> Array:
        """The rows of an epoch's batches, end to end. It depends on `seed=` and `epoch` alone."""
        batching = self._batching.of_pass(self._rows)
        batches = order.batches(order.of_epoch(self, batching, epoch), batching, 0)
        return np.concatenate([np.empty(0, np.int_), *batches], dtype=np.int_)

    def batches(self, epoch: int = 0, *, worker: int = 0, workers: int = 1) -> Iterator[Any]:
        """The batches of an epoch, each gathered at once. Of several `workers`, each gets its share."""
        check_share(worker, workers)
        batching = self._batching.of_pass(self._rows)
        yield from self._batches(batching, epoch, 0, None if workers == 1 else worker, workers)

    def _indices(self, batching: Batching, epoch: int, start: int, helpers: Helpers) -> Iterator[Array]:
        """The rows of each batch, after the first `start` rows of the epoch."""
        if batching.shuffle is True:
            return self._ahead.shuffled(batching, epoch, start, helpers)
        return order.batches(order.of_epoch(self, batching, epoch, helpers), batching, start)

    def _batches(
        self,
        batching: Batching,
        epoch: int,
        start: int,
        worker: int | None,
        workers: int,
        convert: Callable[[Array], Any] | None = None,
    ) -> Iterator[Any]:
        """With `convert` applied to each array. `worker` is None where the loop itself reads them."""
        with Helpers(in_worker=worker is not None) as helpers:
            if self._in_base is not None and batching.shuffle is True:  # which saves looking each row up
                ahead, batches = self._in_base, self._in_base.shuffled(batching, epoch, start, helpers)
            else:
                ahead, batches = self._ahead, self._indices(batching, epoch, start, helpers)
            mine = order.share(batches, worker or 0, workers)
            yield from ahead.gathered(
                mine, batching.step // batching.world_size, convert, helpers, lambda: self._is_lent
            )

    @property
    def _row_arrays(self) -> list[Array | Field]:
        return list(leaves(self._fields))
