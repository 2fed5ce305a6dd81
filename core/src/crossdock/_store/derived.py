"""Objects computed from another one: built once for all processes, and dropped with their source."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator

from crossdock._errors import ConversionError, CorruptObject, ObjectNotFound, StoreError, type_name
from crossdock._node import Node, ObjectID
from crossdock._store import changes, lifetime, mutex, names, reading, space, system
from crossdock._store.directory import Directory, digest
from crossdock._store.ledger import Ledger
from crossdock._store.manifest import Encoded
from crossdock._store.mapping import whole_pages
from crossdock._store.staging import Staged
from crossdock._store.writing import Image

_FAMILY_DIGITS = 8


def find_or_build(
    directory: Directory,
    source: ObjectID,
    key: str,
    build: Callable[[], Node],
    read: Callable[[reading.OpenFile], Node],
    family: str | None = None,
) -> Node:
    """Before one of a `family` is built, the others of it go, unless they are in use."""
    prefix = "" if family is None else digest(family)[:_FAMILY_DIGITS]
    key_path = f"{directory.kids}/{source}/{prefix}{digest(key)[len(prefix) :]}"

    def find() -> Node | None:
        object_id = names.linked_id(key_path)
        file = object_id and reading.open_any(directory, object_id)
        try:
            return read(file) if file else None
        except CorruptObject:  # it can be made again
            return None

    if found := find():
        return found
    with only_builder(f"{directory.staging}/{digest(source + key)}.lock"):
        if found := find():
            return found
        if prefix:
            with contextlib.suppress(OSError):  # the store is read-only
                mutex.change(directory, lambda ledger: lifetime.evict_from(directory, ledger, source, prefix))
        node = build()
        if not isinstance(node, Node):
            raise ConversionError(f"build() returned a {type_name(type(node))}, not a crossdock.Node.")
        # Handles are copied, not linked: a link back to the source would keep both for ever.
        image = Image(Encoded(node, lambda _: None), None)
        try:
            file = changes.write(
                directory, image, lambda staged: _attach(directory, image, staged, key_path), optional=True
            )
        except (StoreError, ObjectNotFound):  # full, read-only, or the source is gone
            return node
        return read(file)


@contextlib.contextmanager
def only_builder(path: str) -> Iterator[None]:
    """Wait for whoever is building the same thing. Where no lock file can be made, just build."""
    while True:
        try:
            descriptor = system.open_descriptor(path, os.O_RDWR | os.O_CREAT, inherit=False)
        except OSError:
            break
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if os.fstat(descriptor).st_nlink:  # or the last builder removed this file, and we start again
                try:
                    yield
                finally:
                    system.remove(path)
                return
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            system.close_descriptor(descriptor)
    yield


def _attach(directory: Directory, image: Image, staged: Staged, key_path: str) -> reading.OpenFile:
    """The new file is born retired, and only the link from its source keeps it."""
    folder = os.path.dirname(key_path)
    path = f"{directory.retired}/{image.id}"

    def work(ledger: Ledger) -> reading.OpenFile:
        if not staged.place.spilled:
            space.check_room(directory, ledger, image.size, optional=True)
        if directory.path_of(os.path.basename(folder)) is None:
            raise ObjectNotFound("the source is gone.")
        if damaged := names.linked_id(key_path):
            system.remove(f"{folder}/{damaged}")
            lifetime.reap(directory, ledger, damaged)
        system.remove(key_path)
        os.makedirs(folder, 0o700, exist_ok=True)
        changes.link_file(directory, directory.retired, image.id, staged)
        if not staged.place.spilled:
            ledger.used += whole_pages(image.size)
        os.symlink(image.id, key_path)  # first, so that eviction can find whatever is linked
        os.link(path, f"{folder}/{image.id}", follow_symlinks=False)
        return reading.open_new(directory, image.id)

    return mutex.change(directory, work)
