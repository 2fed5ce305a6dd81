"""What `ls` says of an object beyond its header."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Any

from crossdock._errors import CorruptObject, ObjectNotFound, PluginError
from crossdock._kernel.active import kind_of
from crossdock._kernel.display import TitledTable
from crossdock._kernel.showing import shape_of
from crossdock._node import ID_PATTERN, Handle, Node
from crossdock._store import handles, names, reading
from crossdock._store.directory import Directory
from crossdock._store.listing import Entry, Listing, list_entries, time_of
from crossdock._store.sizes import Sizes
from crossdock._store.usage import usage
from crossdock._types.checks import checked


def listing(directory: Directory, pattern: str) -> Listing:
    sizes = Sizes(directory)
    return Listing(completed(directory, entry, sizes) for entry in list_entries(directory, pattern))


def of_store(directory: Directory) -> TitledTable:
    table = listing(directory, "*").table(f"Store {directory.path}, ")
    return dataclasses.replace(table, note=str(usage(directory)))


def completed(directory: Directory, entry: Entry, sizes: Sizes, node: Node | None = None) -> Entry:
    shape = source = None
    with contextlib.suppress(CorruptObject, PluginError):  # verify or a get will say more
        if node is not None:
            shape, source = _shape_and_source(node)
        elif file := reading.open_any(directory, entry.id):
            with contextlib.closing(file):
                shape, source = handles.use_node(file, *file.contents(), _shape_and_source)
    total = max(sizes.with_parts(entry.id), entry.nbytes)
    size = total if source is None else max(sizes.added(entry.id, source), entry.nbytes)
    source = source and (names.name_at(f"{directory.objects}/{source}") or source)
    return dataclasses.replace(entry, total_nbytes=total, source=source, shape=shape, size=size)


@checked
def _shape_and_source(node: Node) -> tuple[tuple[int, ...] | None, str | None]:
    source = str(kind_of(node).source(node))
    return shape_of(node), source if ID_PATTERN.fullmatch(source) else None


def as_json(entry: Entry) -> dict[str, Any]:
    known: dict[str, Any] = {
        "name": entry.name,
        "id": entry.id,
        "typename": entry.typename,
        "shape": entry.shape,
    }
    known |= {"nbytes": entry.size, "total_nbytes": entry.total_nbytes, "created": entry.created}
    return known | ({"source": entry.source} if entry.source else {})


def facts(handle: Handle, node: Node) -> dict[str, Any]:
    """Of an object that may be unlisted, or a member of another."""
    assert isinstance(handle, handles.StoredHandle)
    directory = handle._directory
    if (header := handle._header()) is None:
        raise ObjectNotFound(f"{handle.id} has just been removed from the store.")
    entry = Entry(handle.id, handle.name, node.typename, header.size, time_of(header))
    known = as_json(completed(directory, entry, Sizes(directory), node))
    return known if handle.key == handle.id else known | {"nbytes": node.nbytes}
