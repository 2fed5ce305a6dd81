"""The rows of a table or dataset as numpy arrays, and batches of them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from crossdock._errors import ArgumentValueError
from crossdock._kernel.active import default_resolver_context
from crossdock._kernel.buffers import Array
from crossdock._kernel.display import TitledTable, printable
from crossdock._kernel.once import once
from crossdock._node import Handle, Node
from crossdock._tabular.coding import HEADER, Coding, described
from crossdock._tabular.options import Batching, check_share
from crossdock._types.columns.column import Text
from crossdock._types.columns.table import Table
from crossdock._types.datasets import leaves, map_fields
from crossdock._types.typenames import COLUMNS


class _Layout(str):
    """The dtype and shape of a field, which is shown without quotes."""

    __repr__ = str.__str__


class Samples:
    """Aligned arrays, from `crossdock.tabular.samples()`. Made from a store, it pickles as Handles."""

    def __init__(
        self, source: Node | Handle | None, prepared: Node | Handle | None, batching: Batching
    ) -> None:
        self._source = None if source is None else source.open()
        self._prepared = None if prepared is None else prepared.open()
        self._batching = batching
        if self._prepared is not None:
            self._fields = self._assemble(self._prepared)
        elif self._source is not None:
            self._fields = default_resolver_context(self._source)
        self._rows = len(next(leaves(self._fields)))

    def _assemble(self, prepared: Node) -> Any:
        table = None if self._source is None else Table(self._source, default_resolver_context)
        fields = {name: table.column(at).values for name, at in prepared.meta["stored"].items() if table}
        for name, member in prepared.members.items():
            if name != "coding":
                array = default_resolver_context(member)
                fields[name] = array if isinstance(array, np.ndarray) else Text(array)
        if prepared.meta.get("single") or (self._source is not None and self._source.typename in COLUMNS):
            return fields["0"]
        targets = tuple(fields[name] for name in ("y", "weight") if name in fields)
        if "x" in fields:
            return (fields["x"], *targets)
        assert self.coding is not None
        columns = {name: fields[str(at)] for at, name in enumerate(self.coding.features)}
        return (columns, *targets) if targets else columns

    def __reduce__(self) -> tuple[Any, ...]:
        source, prepared = (node and (node.handle or node) for node in (self._source, self._prepared))
        return Samples, (source, prepared, self._batching)

    def reopened(self, opener: Callable[[Handle], Node]) -> Samples:
        """The same samples over `opener(handle)` for each stored Node, such as in a read-only mapping."""
        source, prepared = (
            opener(node.handle) if node and node.handle else node for node in (self._source, self._prepared)
        )
        return Samples(source, prepared, self._batching)

    def __len__(self) -> int:
        """The number of rows."""
        return self._rows

    def __repr__(self) -> str:
        return f"<{self._summary()}>"

    def _repr_html_(self) -> str:
        return TitledTable(self._summary(), HEADER, described(self.coding) if self.coding else ()).html()

    def _summary(self) -> str:
        sample = map_fields(
            lambda field: _Layout(f"{field.dtype}{list(field.shape[1:]) or ''}"), self.take([])
        )
        batches = f", in {self.batch_count:,} batches of {self.batch_size:,}" if self.batch_size else ""
        return f"{len(self):,} rows of {printable(repr(sample), 300)}{batches}"

    @once
    def coding(self) -> Coding | None:
        """How the table became numbers. None for a stored dataset or tensor."""
        return None if self._prepared is None else default_resolver_context(self._prepared.members["coding"])

    @once
    def arrays(self) -> Any:
        """Every row: `(x, y)`, `(x, y, weight)`, `(x,)` or `{column: values}`. Numbers are not copied."""
        return map_fields(lambda field: field[:] if isinstance(field, Text) else field, self._fields)

    def take(self, rows: Any) -> Any:
        """A copy of the given rows, in the structure of `arrays`. Text is an array of objects."""
        rows = np.asarray(rows, None if len(rows) else np.intp)
        if rows.ndim != 1 or rows.dtype.kind not in "iu":
            raise IndexError(
                f"rows are chosen by a sequence of integers, not by values of dtype {rows.dtype}."
            )
        return map_fields(functools.partial(_take, rows), self._fields)

    @property
    def batch_size(self) -> int | None:
        return self._batching.size

    @property
    def batch_count(self) -> int:
        """The number of batches in an epoch."""
        size = self._size()
        return self._rows // size if self._batching.drop_last else -(-self._rows // size)

    def order(self, epoch: int = 0) -> Array:
        """The rows of an epoch's batches, end to end. It depends on `seed=` and `epoch` alone."""
        return self._order(epoch).astype(np.int_)

    def _order(self, epoch: int) -> Array:
        # A shuffle waits for memory, so narrow numbers are quicker. They end in the same order.
        rows = np.arange(self._rows, dtype=np.uint32 if self._rows < 2**32 else np.int64)
        if self._batching.shuffle:
            np.random.default_rng([self._batching.seed, epoch]).shuffle(rows)
        return rows[: self.batch_count * self._size()]

    def batches(self, epoch: int = 0, *, worker: int = 0, workers: int = 1) -> Iterator[Any]:
        """The batches of an epoch, each gathered at once. Of several `workers`, each gets its share."""
        check_share(worker, workers)
        size, order = self._size(), self._order(epoch)
        for start in range(worker * size, len(order), workers * size):
            yield map_fields(
                functools.partial(_take, order[start : start + size].astype(np.intp)), self._fields
            )

    def _size(self) -> int:
        if self._batching.size is None:
            raise ArgumentValueError("these samples have no batches. Ask for them with batch_size=.")
        return self._batching.size


def _take(rows: Array, field: Any) -> Any:
    # take is the faster of the two, but first copies all of an array that is not contiguous.
    return field.take(rows, axis=0) if type(field) is np.ndarray and field.flags.c_contiguous else field[rows]
