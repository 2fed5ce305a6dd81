"""What `ls` says of an object beyond its header."""

from __future__ import annotations

import contextlib
import dataclasses

from crossdock._errors import CorruptObject, PluginError
from crossdock._kernel.active import registry
from crossdock._node import ID_PATTERN
from crossdock._store import handles, names, reading
from crossdock._store.directory import Directory
from crossdock._store.listing import Entry
from crossdock._store.sizes import Sizes


def completed(directory: Directory, entry: Entry, sizes: Sizes | None = None) -> Entry:
    source = None
    with contextlib.suppress(CorruptObject, PluginError):  # verify or a get will say more
        kind = registry.kind(entry.typename)
        file = reading.open_any(directory, entry.id) if kind.defines("source") else None
        if file and ID_PATTERN.fullmatch(found := str(kind.source(handles.read_node(file)))):
            source = names.name_at(f"{directory.objects}/{found}") or found
    total = max((sizes or Sizes(directory)).with_parts(entry.id), entry.nbytes)
    return dataclasses.replace(entry, total_nbytes=total, source=source)
