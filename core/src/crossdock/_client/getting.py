"""From an id or name to a value: finding the file, and the quickest way through it."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from crossdock._client.shortcut_cache import ShortcutCache
from crossdock._errors import ArgumentValueError, ObjectNotFound, abridged, did_you_mean, shortlist
from crossdock._kernel.active import registry
from crossdock._kernel.collector import paused_for
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import ID_PATTERN, Handle, Node
from crossdock._store import handles, manifest, reading
from crossdock._store.directory import Directory
from crossdock._store.listing import some_names
from crossdock._store.watching import Watch

_SECONDS = (int, float, np.integer, np.floating)

_NOTHING = object()

_shortcuts = ShortcutCache()


def find(directory: Directory, reference: str, timeout: float | None) -> reading.OpenFile:
    """The live object with this id or name, waited for."""
    check_timeout(timeout)
    if (file := reading.open_live(directory, reference)) is None and timeout != 0:
        folder = directory.objects if ID_PATTERN.fullmatch(reference) else directory.names
        file = Watch().until(functools.partial(reading.open_live, directory, reference), folder, timeout)
    if file is None:
        raise not_found(directory, reference, timeout or 0)
    return file


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not (isinstance(timeout, _SECONDS) and timeout >= 0):
        raise ArgumentValueError(f"timeout= takes seconds, or None to wait for ever, not {timeout!r}.")


def not_found(directory: Directory, reference: str, waited: float = 0) -> ObjectNotFound:
    if ID_PATTERN.fullmatch(reference):
        return ObjectNotFound(
            f"there is no object {reference} in the store {directory.path!r}. It may have been deleted or "
            "replaced; ls() lists what is there."
        )
    known, cure = some_names(directory), "Put it first, or let a get wait for it with timeout=."
    if os.path.isfile(reference):
        cure = (
            "A file has that name: store it with `crossdock put` or crossdock_files.ingest(), or open it "
            "with load() if save() wrote it."
        )
    return ObjectNotFound(
        f"there is no object named {abridged(repr(reference))} in the store {directory.path!r}"
        + (f" after {waited:g} s." if waited else ".")
        + f"{did_you_mean(reference, known)} Names there: {shortlist(known, 10)}. {cure}"
    )


def value_of(file: reading.OpenFile, resolve: Callable[[Node], Any], plain: ResolverContext | None) -> Any:
    """`resolve` the Node of `file`, which is closed. `plain` is its context, if it has no options."""
    try:
        text, data = file.contents()
        if plain is None:
            return handles.use_node(file, text, data, resolve)
        with paused_for(len(text) // manifest.BYTES_PER_NODE):
            shortcut = _shortcuts.find(text, len(data), plain)
            try:
                value = _NOTHING if shortcut is None else shortcut(data)
            except Exception:  # the data is not as the shortcut expects. The resolvers know what to do or say
                value = _NOTHING
            if value is _NOTHING:
                value = handles.use_node(file, text, data, resolve)
            _shortcuts.learn(text, len(data), plain)
            return value
    finally:
        file.close()


def subject(id_or_name: str | Handle, source: object) -> str:
    """What an error calls the object."""
    if isinstance(id_or_name, str) or not isinstance(source, Node):
        return repr(id_or_name)
    return registry.loaded_kind(source.typename).title(source) or repr(id_or_name)
