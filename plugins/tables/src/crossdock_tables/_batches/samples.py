"""The rows of a table, tensor or dataset as numpy arrays, and batches of them."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from crossdock import Handle, Node, default_resolver_context
from crossdock.extend import TitledTable, once
from crossdock_tables._batches import in_pieces, order
from crossdock_tables._batches.matrices import Deferred, matrix_of
from crossdock_tables._batches.order import Batching, check_share
from crossdock_tables._batches.rows import Rows
from crossdock_tables._batches.sharing import all_rows
from crossdock_tables._codings.coding import Coding
from crossdock_tables._codings.display import as_table
from crossdock_tables._codings.fields import Cast, Field, as_field, gatherer, rows_of
from crossdock_tables._codings.matrix.reading import fields_of
from crossdock_tables._codings.matrix.windows import fields_of_windows
from crossdock_tables._codings.recipe import Recipe
from crossdock_tables._codings.series import Series, rows_table
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._frames.datasets import map_fields
from crossdock_tables._frames.typenames import VIEWS
from crossdock_tables._views.sources import ViewTable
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
        table: Table | None = None,
    ) -> None:
        """Without `prepared`, `source` is a dataset or a tensor, which is cast to `dtype`.

        A `coding` or `table` that has been read already saves reading it again.
        """
        self._source = None if source is None else source.open()
        self._prepared = None if prepared is None else prepared.open()
        self._dtype = dtype
        if coding is not None:
            vars(self)["coding"] = coding
        if self._prepared is not None:
            self._rows = self._of_table(self._prepared, batching, table)
        elif self._source is not None:
            is_view, resolve = self._source.typename in VIEWS, default_resolver_context
            arrays = arrays_of(View(self._source)) if is_view else resolve(self._source)
            fields = map_fields(as_field, arrays) if dtype is None else Cast(arrays, np.dtype(dtype))
            self._rows = Rows(fields, batching)

    def _of_table(self, prepared: Node, batching: Batching, table: Table | None) -> Rows:
        def coding() -> Any:
            return self.coding

        if table is None and self._source is not None:
            table = rows_table(self._source, default_resolver_context, True)
        if table is not None and in_pieces.KEY in prepared.meta:
            fields = in_pieces.fields_in_pieces(prepared, table, coding)
            if self._source is not None and batching.sampling and (recipe := batching.sampling.matrix):
                read = functools.partial(_fields_of_matrix, self._source, table, recipe, batching)
                fields = Deferred(self._source, recipe, batching, read).instead_of(fields)
            return Rows(fields, batching)
        if isinstance(table, Series):
            return Rows(fields_of_windows(prepared, table, coding), batching)
        if not (isinstance(table, ViewTable) and prepared.meta.get("of_base")):
            return Rows(fields_of(prepared, table, coding), batching)
        shared, rows = fields_of(prepared, table.base, coding), table.view.here.rows
        own = map_fields(functools.partial(rows_of, rows=rows), shared)
        return Rows(own, batching, None if isinstance(rows, range) else (shared, rows))

    def __reduce__(self) -> tuple[Any, ...]:
        source, prepared = (node and (node.handle or node) for node in (self._source, self._prepared))
        return Samples, (source, prepared, self._rows.batching, self._dtype)

    def reopened(self, opener: Callable[[Handle], Node]) -> Samples:
        """The same samples over `opener(handle)` for each stored Node, such as in a read-only mapping."""
        source, prepared = (
            opener(node.handle) if node and node.handle else node for node in (self._source, self._prepared)
        )
        return Samples(source, prepared, self._rows.batching, self._dtype)

    def __len__(self) -> int:
        """The number of rows."""
        return self._rows.count

    def __repr__(self) -> str:
        return f"<{self._summary()}>"

    def _repr_html_(self) -> str:
        title = self._summary()
        return (as_table(self.coding, title) if self.coding else TitledTable(title)).html()

    def _summary(self) -> str:
        size = self.batch_size
        batches = f", in {self._rows.batching.now().count(len(self)):,} batches of {size:,}" if size else ""
        return f"{len(self):,} rows of {layout_of(self):.300}{batches}"

    @once
    def coding(self) -> Coding | None:
        """How the table became numbers. None for a stored dataset or tensor."""
        return None if self._prepared is None else default_resolver_context(self._prepared.members["coding"])

    @once
    def arrays(self) -> Any:
        """Every row: `(x, y)`, `(x, y, weight)`, `(x,)` or `{column: values}`. Numbers are not copied."""
        return all_rows(self._rows.fields, self._source, self._prepared)

    @property
    def in_place(self) -> Any:
        """As `arrays`, but with None for each field that is made as its rows are taken, such as text."""
        return map_fields(lambda field: None if isinstance(field, Field) else field, self._rows.fields)

    def take(self, rows: Any) -> Any:
        """A copy of the given rows, in the structure of `arrays`. Text is an array of objects."""
        rows = np.asarray(rows, None if len(rows) else np.intp)
        if rows.ndim != 1 or rows.dtype.kind not in "iu":
            raise IndexError(
                f"rows are chosen by a sequence of integers, not by values of dtype {rows.dtype}."
            )
        if len(rows) and rows.min() < 0:
            if rows.min() < -len(self):
                raise IndexError(f"index {rows.min()} is out of bounds for {len(self)} rows.")
            rows = np.where(rows < 0, rows.astype(np.intp) + len(self), rows)
        return self._gather(rows)

    @once
    def _gather(self) -> Callable[[Array], Any]:
        return gatherer(self._rows.fields, None)

    @property
    def batch_size(self) -> int | None:
        return self._rows.batching.size

    @property
    def batch_count(self) -> int:
        """The number of this rank's batches in an epoch."""
        return self._rows.batching.settled().count(len(self))

    def order(self, epoch: int = 0) -> Array:
        """The rows of an epoch's batches, end to end. It depends on `seed=` and `epoch` alone."""
        batching = self._rows.batching.of_pass(len(self))
        batches = order.batches(self._rows.order(batching, epoch), batching, 0)
        return np.concatenate([np.empty(0, np.int_), *batches], dtype=np.int_)

    def batches(self, epoch: int = 0, *, worker: int = 0, workers: int = 1) -> Iterator[Any]:
        """The batches of an epoch, each gathered at once. Of several `workers`, each gets its share."""
        check_share(worker, workers)
        batching = self._rows.batching.of_pass(len(self))
        yield from self._rows.batches(batching, epoch, 0, None if workers == 1 else worker, workers)


def _fields_of_matrix(source: Node, table: Table, recipe: Recipe, batching: Batching) -> Any:
    return Samples(source, matrix_of(source, table, copy.copy(recipe)), batching)._rows.fields


def rows_in(samples: Samples) -> Rows:
    return samples._rows


def layout_of(samples: Samples) -> str:
    return repr(map_fields(lambda a: _Layout(f"{a.dtype}{list(a.shape[1:]) or ''}"), samples.take([])))
