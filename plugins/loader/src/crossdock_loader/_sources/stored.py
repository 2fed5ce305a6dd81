"""Sources whose batches are gathered at once: stored tensors, tables and datasets, and plain arrays."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

import crossdock as cd
from crossdock_loader._buffers import Allocate, Array, allocate_new, native
from crossdock_loader._sources.fields import aligned, are_fields, is_table
from crossdock_loader._structure import is_sparse, map_leaves


def open_source(source: Any, store: cd.Store | None, options: dict[str, Any], **batching: Any) -> Any:
    """What the loader indexes in place of `source`. A stored one is told of the `batching` too."""
    if store is not None and not isinstance(store, cd.Store):
        raise cd.ArgumentTypeError(f"store= takes what crossdock.connect() gives, not {store!r:.80}.")
    if isinstance(source, str):
        source = (store or cd.connect()).node(source)
    elif isinstance(source, cd.Handle):
        source = source.open()
    elif is_table(source):  # whose [] gives columns
        with cd.builder_context() as builders:
            source = builders(source)
    if isinstance(source, cd.Node):
        return _stored_rows(source, store, options | batching)
    if options:
        raise cd.ArgumentTypeError(
            f"Loader has no argument {min(options)}=. Only a table takes further options, such as label=."
        )
    if type(source) is np.ndarray and source.ndim:
        return Rows(source)
    if are_fields(source):
        return Rows(aligned(source))
    if not (hasattr(type(source), "__len__") and hasattr(type(source), "__getitem__")):
        raise cd.ArgumentTypeError(
            "a source is the id or name of a stored object, or has __len__ and __getitem__. "
            f"A {type(source).__name__} is neither."
        )
    return source


def _stored_rows(node: cd.Node, store: cd.Store | None, options: dict[str, Any]) -> Rows:
    if node.typename in ("crossdock::Stream", "crossdock::ParallelStream"):
        raise cd.ConversionError(
            "a Loader chooses rows by their numbers, and a stream has none. Get the stream with "
            "batch_size=, or append() its rows to a table."
        )
    if store is not None and isinstance(options.get("like"), str):
        options = options | {"like": store.node(options["like"])}
    return Rows(cd.tabular.samples(node, cd.default_resolver_context, **options))


class Rows:
    """The rows of an array, of aligned fields, or of `Samples`, which reach a worker process as Handles."""

    def __init__(self, data: Any) -> None:
        self.data = data
        self._arrays = data if isinstance(data, np.ndarray | tuple | dict) or is_sparse(data) else None
        self._length: int = len(data) if self._arrays is None else _leaves(data)[0].shape[0]
        if self._arrays is None and all(field is not None for field in _leaves(data.in_place)):
            self._arrays = data.in_place

    @property
    def whole(self) -> Any:
        """The Samples or the one array that it holds, or else itself."""
        return self.data if isinstance(self.data, cd.tabular.Samples | np.ndarray) else self

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.data,)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Any:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: list[int]) -> list[Any]:
        batch = self._gather(np.array(indices), allocate_new)
        return [map_leaves(operator.itemgetter(row), batch) for row in range(len(indices))]

    def gather(self, indices: Array, allocate: Allocate) -> Any:
        """A batch, as the default collation would make it of these rows."""
        return map_leaves(_listed, self._gather(indices, allocate))

    def _gather(self, indices: Array, allocate: Allocate) -> Any:
        fields, rows = (self.data.take(indices), None) if self._arrays is None else (self._arrays, indices)
        outs = iter(
            allocate([((len(indices), *each.shape[1:]), native(each.dtype)) for each in _leaves(fields)])
        )
        return map_leaves(lambda field: _fill(next(outs), field, rows), fields)


def _leaves(fields: Any) -> list[Any]:
    return [field for _, field in cd.tabular.named_fields(fields)]


def _fill(out: Array, field: Any, indices: Array | None) -> Array:
    if indices is None:
        out[...] = field
    elif is_sparse(field):
        out[...] = field[indices].toarray()
    elif field.flags.c_contiguous and field.flags.aligned and field.dtype == out.dtype:
        field.take(indices, axis=0, out=out, mode="clip")  # they are checked, and "raise" would buffer
    else:  # of which take would first copy all
        out[...] = field[indices]
    return out


def _listed(field: Array) -> Any:
    return field.tolist() if field.ndim == 1 and field.dtype.kind in "OSUT" else field
