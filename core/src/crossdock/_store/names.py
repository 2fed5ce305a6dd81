"""The index from names to objects: symbolic links that repair can rebuild from the headers."""

from __future__ import annotations

import errno
import os

from crossdock._errors import CorruptObject
from crossdock._node import ID_PATTERN, ObjectID
from crossdock._store import system
from crossdock._store.header import Header, read_header


def link_target(object_id: str) -> str:
    return f"../objects/{object_id}"


def linked_id(path: str) -> ObjectID | None:
    """The id that the link at `path` names, whether or not that object still exists."""
    try:
        object_id = os.readlink(path).rpartition("/")[2]
    except FileNotFoundError:
        return None
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        header = header_at(path)  # a copying tool has replaced the link with its target
        return header.id if header else None
    return ObjectID(object_id) if ID_PATTERN.fullmatch(object_id) else None


def read_header_at(path: str) -> Header:
    descriptor = system.open_descriptor(path, os.O_RDONLY)
    try:
        return read_header(descriptor, os.fstat(descriptor).st_size)
    finally:
        system.close_descriptor(descriptor)


def header_at(path: str) -> Header | None:
    """None if the file is gone or unreadable."""
    try:
        return read_header_at(path)
    except (FileNotFoundError, CorruptObject):
        return None


def name_at(path: str) -> str | None:
    """The name in the header of the file at `path`. None if it has none, is gone or is unreadable."""
    return name_in(header_at(path))


def name_in(header: Header | None) -> str | None:
    try:
        return header.name_and_typename()[0] if header else None
    except CorruptObject:
        return None
