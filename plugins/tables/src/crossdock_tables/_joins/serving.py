"""Joining requests. A process keeps `right` open while they come, since opening it takes a millisecond."""

from __future__ import annotations

import bisect
import functools
import os
import threading
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crossdock import ConversionError, Handle
from crossdock_tables._codings.serving.dicts import value_in
from crossdock_tables._frames.columns.arrays import Pieces, Selected, is_arrow, select
from crossdock_tables._frames.columns.nulls import OrNull
from crossdock_tables._joins.index import Index, is_null
from crossdock_tables._joins.requests import each_row
from crossdock_tables._joins.sides import Side
from crossdock_tables._joins.terms import Terms, on_both_sides

if TYPE_CHECKING:
    from crossdock import Store

_IDLE = 1  # seconds without a request, after which `right` is let go, so that a delete can free it


class _Server:
    def __init__(self, store: Store, right: Any, terms: Terms) -> None:
        side = Side(store, right, "right")
        assert side.node.handle is not None
        self.id, self.is_used, self._is_inner = side.id, True, terms.is_inner
        self._index = Index(side.node.handle, side.table, terms)
        self._readers = {name: _reader(side.table.array(at)) for name, at in terms.added(side.table).items()}

    def joined(self, request: Mapping[Any, Any]) -> dict[Any, Any] | None:
        """None if it is left out."""
        row = self._index.row([value_in(request, name) for name in self._index.names])
        if not self._readers.keys().isdisjoint(request):
            raise on_both_sides(next(name for name in self._readers if name in request))
        if row is None:
            return None if self._is_inner else {**request, **dict.fromkeys(self._readers)}
        return {**request, **{name: read(row) for name, read in self._readers.items()}}

    def unmatched(self, request: Mapping[Any, Any]) -> ConversionError:
        shown = " and ".join(f"{name!r} = {value_in(request, name)!r:.80}" for name in self._index.names)
        return ConversionError(
            f'no row on the right matches {shown}, and how="inner" would leave the request out. Pass it in a '
            "list, which can come back empty."
        )


def _reader(array: Any) -> Callable[[int], Any]:
    """The Python value of one row, and None for a null."""
    if isinstance(array, Selected):
        read, rows = _reader(array.array), array.rows
        return lambda row: read(int(rows[row]))
    if isinstance(array, OrNull):
        read, null = _reader(array.array), len(array) - 1
        return lambda row: None if row == null else read(row)
    if isinstance(array, Pieces):
        of_piece, starts = functools.cache(lambda at: _reader(array.arrays[at])), array.starts.tolist()
        return lambda row: of_piece(at := bisect.bisect_right(starts, row) - 1)(row - starts[at])
    if is_arrow(array):
        return lambda row: array[row].as_py()
    if type(array) is np.ndarray and array.ndim == 1 and array.dtype.kind in "biuf":
        return lambda row: value if (value := array.item(row)) == value else None
    if isinstance(array, np.ndarray | pd.api.extensions.ExtensionArray):
        return lambda row: _plain(array[row])
    return lambda row: _reader(select(array, np.array([row])))(0)


def _plain(value: Any) -> Any:
    if is_null(value):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        return pd.Timestamp(value) if isinstance(value, np.datetime64) else pd.Timedelta(value)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


_servers: dict[tuple[Any, ...], _Server] = {}


def _server(store: Store, right: Any, terms: Terms) -> _Server:
    if not isinstance(right, str | Handle):
        return _Server(store, right, terms)
    reference = right if isinstance(right, str) else (right.store_path, right.key)
    key = store.path, store.allow_pickle, reference, terms
    server = _servers.get(key)
    # An object is listed until its name is deleted or means another.
    if server is None or (isinstance(right, str) and right != server.id and not store.exists(server.id)):
        server = _servers[key] = _Server(store, right, terms)
        threading.Thread(target=_let_go, args=(key, server), name="crossdock-join", daemon=True).start()
    server.is_used = True
    return server


def _let_go(key: tuple[Any, ...], server: _Server) -> None:
    while server.is_used:
        server.is_used = False
        time.sleep(_IDLE)
    if _servers.get(key) is server:
        _servers.pop(key, None)


os.register_at_fork(after_in_child=_servers.clear)  # a child has no thread that would let go


def joined(store: Store, requests: Any, right: Any, terms: Terms) -> Any:
    server = _server(store, right, terms)
    if not isinstance(requests, Mapping):
        return [row for row in each_row(server.joined, requests) if row is not None]
    if (row := server.joined(requests)) is None:
        raise server.unmatched(requests)
    return row
