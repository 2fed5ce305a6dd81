"""Opening objects. A reader holds a shared lock on the file for as long as it has the file mapped."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import os
import zlib
from collections.abc import Callable
from typing import TypeVar

from crossdock._errors import CorruptObject
from crossdock._kernel.buffers import aligned_empty
from crossdock._node import ID_PATTERN, ObjectID
from crossdock._store import holds, mutex, names, system
from crossdock._store.checksum import file_checksum
from crossdock._store.directory import Directory, digest
from crossdock._store.header import HEAD, SMALL, id_in, read_header
from crossdock._store.mapping import Mapping

T = TypeVar("T")


class OpenFile:
    """An object file that is held. Close it; what `pin` or `contents` returned then goes on holding it."""

    mapping: Mapping | None = None  # that `contents` has made

    def __init__(
        self,
        directory: Directory,
        object_id: ObjectID,
        descriptor: int,
        status: os.stat_result,
        hold: holds.Hold | None,
    ) -> None:
        """The descriptor has a shared lock, unless `hold` has a pin."""
        self.directory = directory
        self.id = object_id
        self.head = os.pread(descriptor, HEAD, 0)
        self._descriptor = descriptor
        self._size = status.st_size
        self._inode = status.st_ino
        self._hold = hold
        self._owns_lock = hold is None or hold.pin is None  # until a mapping takes it over

    def close(self) -> None:
        system.close_descriptor(self._descriptor)
        self._hold = self.mapping = None
        if self._owns_lock:
            mutex.release(self.directory, self.id)

    def pin(self) -> holds.Hold:
        hold = self._hold or holds.Hold(self.directory, self.id, self._inode)
        if hold.pin is None:
            hold.pin = self._hand_over(Mapping(self._descriptor, 1, shared=True, writable=False, locked=True))
        return hold

    def _hand_over(self, mapping: Mapping) -> Mapping:
        mapping.on_release = functools.partial(mutex.release, self.directory, self.id)
        self._owns_lock = False
        return mapping

    def _map(self, *, readonly: bool) -> Mapping:
        mapping = Mapping(self._descriptor, self._size, shared=readonly, writable=not readonly, locked=False)
        if self._hold is None and system.mapping_keeps_lock(self._descriptor):  # a pin would be a second one
            self._hand_over(mapping).hold = holds.Hold(self.directory, self.id, self._inode)
        else:
            mapping.hold = self.pin()
        return mapping

    def contents(self, *, readonly: bool = False, thorough: bool = False) -> tuple[bytes, memoryview]:
        """The checked manifest, and the data. Data that is mapped holds the object, and a copy does not."""
        header = read_header(self._descriptor, self._size, self.head)
        if header.id != self.id:
            raise CorruptObject(f"its file holds another object, {header.id}.")
        first, start, size = header.manifest_start, header.data_start, header.size
        if start <= HEAD:
            manifest = self.head[first : first + header.manifest_size]
        else:
            manifest = os.pread(self._descriptor, header.manifest_size, first)
        if zlib.crc32(manifest) != header.manifest_checksum:
            raise CorruptObject("its manifest is damaged.")
        if size <= SMALL and not readonly:
            # A process can have only about 65,000 mappings, so small values do not keep one.
            data = aligned_empty(size - start)
            if os.preadv(self._descriptor, [data], start) != size - start:
                raise CorruptObject("its file is truncated.")
        else:
            self.mapping = self._map(readonly=readonly)
            data = self.mapping.view()[start:]
        if header.data_checksum is not None and (size <= SMALL or thorough):
            found = zlib.crc32(data) if size <= SMALL else file_checksum(self._descriptor, start, size)
            if found != header.data_checksum:
                raise CorruptObject("its data is damaged.")
        return manifest, data


def _try_open(directory: Directory, folder: str, object_id: ObjectID) -> OpenFile | None:
    path = f"{folder}/{object_id}"
    try:
        descriptor = system.open_descriptor(path, os.O_RDONLY)
    except FileNotFoundError:
        return None
    try:
        hold = holds.find(directory, object_id, descriptor)
        held = (hold and hold.pin) or system.try_lock(descriptor, fcntl.LOCK_SH)
        if held and (status := os.fstat(descriptor)).st_nlink:
            file = OpenFile(directory, object_id, descriptor, status, hold)
            # A pool may have given the file to another object before it was locked. Or else it is damaged.
            if id_in(file.head) == object_id or os.path.exists(path):
                return file
    except BaseException:
        system.close_descriptor(descriptor)
        raise
    system.close_descriptor(descriptor)
    return None


def _follow(directory: Directory, reference: str, look: Callable[[ObjectID], T]) -> T | None:
    """`look` at the id that `reference` names, again if the name has moved on meanwhile."""
    if ID_PATTERN.fullmatch(reference):
        return look(ObjectID(reference))
    path, tried = directory.name_path(reference), None
    while (object_id := names.linked_id(path)) and object_id != tried:
        if found := look(object_id):
            return found
        tried = object_id
    return None


def open_live(directory: Directory, reference: str) -> OpenFile | None:
    """The live object with this id or name."""

    def look(object_id: ObjectID) -> OpenFile | None:
        found = _try_open(directory, directory.objects, object_id)
        if found is None:
            refuse_lost_spill(f"{directory.objects}/{object_id}")
        return found

    # The first look of `look_up`, which nearly always finds it, without its calls.
    objects, is_id = directory.objects, ID_PATTERN.fullmatch(reference)  # which checks the store, once
    first = reference if is_id else names.linked_id(f"{directory.path}/names/{digest(reference)}")
    found = _try_open(directory, objects, ObjectID(first)) if first else None
    return found or look_up(directory, reference, look)


def refuse_lost_spill(path: str) -> None:
    """A spilled file is removed only after its link has left `objects/`, so the link is read last."""
    with contextlib.suppress(OSError):
        if not os.path.exists(path) and (target := os.readlink(path)):
            raise CorruptObject(f"its spilled file {target!r} is gone. Delete it and put it again.")


def open_any(directory: Directory, object_id: ObjectID) -> OpenFile | None:
    """The object with this id, even if it has been deleted and is only held."""

    def look(_: ObjectID) -> OpenFile | None:
        live = _try_open(directory, directory.objects, object_id)
        return live or _try_open(directory, directory.retired, object_id)

    return look_up(directory, object_id, look)


def open_new(directory: Directory, object_id: ObjectID, folder: str | None = None) -> OpenFile:
    """Under the mutex: hold a new object, by default one born retired, before anyone can free it."""
    file = _try_open(directory, folder or directory.retired, object_id)
    assert file is not None
    return file


def read_held(directory: Directory, object_id: ObjectID) -> tuple[bytes, memoryview] | None:
    """The contents of a small object that is held in another way, without a lock. Else None."""
    for folder in (directory.retired, directory.objects):
        try:
            descriptor = system.open_descriptor(f"{folder}/{object_id}", os.O_RDONLY)
        except FileNotFoundError:
            continue
        try:
            if (status := os.fstat(descriptor)).st_size > SMALL:
                return None
            return OpenFile(directory, object_id, descriptor, status, None).contents()
        finally:
            system.close_descriptor(descriptor)
    return None


def exists(directory: Directory, reference: str) -> bool:
    def look(object_id: ObjectID) -> bool:
        return os.path.lexists(f"{directory.objects}/{object_id}")

    return bool(look_up(directory, reference, look))


def look_up(directory: Directory, reference: str, look: Callable[[ObjectID], T]) -> T | None:
    """What `look` finds at the id that `reference` names, however the name is replaced meanwhile."""
    # A first look can fall between two steps of a change, so a miss is confirmed under the mutex.
    found = _follow(directory, reference, look)
    return found or mutex.while_unchanged(directory, lambda: _follow(directory, reference, look))
