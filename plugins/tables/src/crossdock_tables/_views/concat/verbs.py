"""`concat` and `append`."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterable, Mapping, Set
from typing import Any, cast

from crossdock import ArgumentTypeError, Handle, Node, ObjectNotFound, Store, default_resolver_context
from crossdock.extend import check_name, progress, update
from crossdock_tables._views.arguments import whole_number
from crossdock_tables._views.concat import arriving, keys
from crossdock_tables._views.concat.fitting import fitted
from crossdock_tables._views.concat.growing import Appending
from crossdock_tables._views.concat.pieces import Source, common_part, finished, linked, source_of
from crossdock_tables._views.viewing import Viewing


def concat(store: Store, sources: Iterable[Any], *, name: str | None = None) -> Handle:
    """The rows of tables or tensors end to end, without a copy.

    `sources` lists names, ids, Handles or values, which may be views or wholes. Columns are matched by name,
    and a type is widened where that changes no value. The result is of the first source's library. It lives
    while its Handle does or, with a `name`, until it is deleted.

    >>> both = cd.concat([pd.DataFrame({"x": [1, 2]}), pd.DataFrame({"x": [2.5]})])
    >>> cd.get(both)["x"].tolist()
    [1.0, 2.0, 2.5]
    """
    check_name(name)
    is_one = isinstance(sources, str | Handle | Node | Mapping | Set) or hasattr(sources, "shape")
    listed = [] if is_one or not isinstance(sources, Iterable) else list(sources)
    if not listed:
        raise ArgumentTypeError(
            f"concat() takes a list of one or more tables or tensors, not {sources!r:.80}."
        )
    with progress.shown("concat"):
        opened = [Viewing(store, each) for each in listed]
        found = [source_of(each.source, f"source {at}", each.resolvers) for at, each in enumerate(opened)]
        pieces = fitted(store, found)
        about = common_part(found) | {"concat": [sum(piece.rows for piece in each) for each in pieces]}
        whole = linked([piece for each in pieces for piece in each], found[0])
        return opened[0].stored(finished(whole, about), name)


def append(store: Store, name: str, rows: Any, *, key: Any = None, max_rows: int | None = None) -> Handle:
    """Make the next version of `name`, or the first: its old rows, and then `rows`.

    `rows` is a table, a tensor or a view, the name or Handle of one, a list of dicts, or a dict of columns.
    However many processes append or are killed, each append is there once and whole, or absent. One whose
    `key` the name has already taken does nothing. `max_rows` leaves only that many of the newest rows.

    >>> _ = cd.append("log", [{"step": 1, "loss": 0.9}], key="first")
    >>> _ = cd.append("log", [{"step": 1, "loss": 0.9}], key="first")
    >>> cd.get(cd.append("log", {"step": [2, 3], "loss": [0.7, 0.6]}))["step"].to_pylist()
    [1, 2, 3]
    """
    most = None if max_rows is None else whole_number(max_rows, "max_rows", 1)
    digest = None if key is None else keys.digest_of(key)
    if digest is not None and store.exists(name):  # a retry needs no room for its rows, nor their source
        with contextlib.suppress(ObjectNotFound):
            if keys.has_taken(version := store.node(name), digest):
                return cast(Handle, version.handle)
    made = update(store, name, Appending(store, name, _arrived(store, rows), digest, most).next_version)
    return cast(Handle, made)


def _arrived(store: Store, rows: Any) -> Source | list[Any]:
    """All that can be done before the name's turn has come."""
    resolvers = default_resolver_context.bound(store, store.allow_pickle)
    if isinstance(rows, Mapping):
        return arriving.of_columns(rows, resolvers)
    rows = list(rows) if isinstance(rows, Generator | map) else rows
    if not isinstance(rows, list | tuple):
        return source_of(Viewing(store, rows).source, arriving.NEW, resolvers)
    if not rows or arriving.is_numbers(rows):
        return list(rows)
    if arriving.is_records(rows):
        return arriving.of_records(rows, resolvers)
    if all(hasattr(each, "__dlpack__") for each in rows):
        raise ArgumentTypeError(
            "a list of arrays could be single rows or runs of rows. Stack or concatenate them first."
        )
    return source_of(concat(store, rows).open(), arriving.NEW, resolvers)
