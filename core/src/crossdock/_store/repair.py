"""Putting a store in order after a death in the mutex, a power cut, or a copy. Runs under the mutex."""

from __future__ import annotations

import contextlib
import os

from crossdock._errors import CorruptObject
from crossdock._node import ID_PATTERN, ObjectID
from crossdock._store import lifetime, names, system
from crossdock._store.directory import DIGEST_PATTERN, Directory, entries, ids_in
from crossdock._store.ledger import Ledger


def repair(directory: Directory, ledger: Ledger) -> None:
    """Every step can be cut short and run again. A file that cannot be read is kept."""
    for object_id in ids_in(directory.staging):  # links to spilled files that were never published
        lifetime.remove_file(f"{directory.staging}/{object_id}")
    system.remove(directory.aside)
    _clear_spill(directory)
    _rebuild_names(directory)
    _relink_children(directory)
    ledger.used = sum(
        lifetime.charge(os.lstat(f"{folder}/{object_id}"))
        for folder in (directory.objects, directory.retired)
        for object_id in ids_in(folder)
    )
    lifetime.sweep(directory, ledger)
    _free_orphans(directory, ledger)
    _clear_notes(directory)


def _clear_notes(directory: Directory) -> None:
    """A copy of a store may have lost the links by which notes go with their objects."""
    for topic in entries(directory.notes):
        for entry in entries(f"{directory.notes}/{topic}"):
            if ID_PATTERN.fullmatch(owner := entry.partition(".")[0]) and directory.path_of(owner) is None:
                lifetime.remove_note(directory, topic, entry)


def _clear_spill(directory: Directory) -> None:
    """Remove what an earlier store at this path spilled, before its directory was removed.

    It may only have been renamed. A store on a disk could then be anywhere, so its files are kept.
    """
    if directory.spill is None or not directory.home.in_memory:
        return
    folder, parent = directory.spill_folder(), os.path.dirname(directory.path)
    with contextlib.suppress(OSError):  # the store itself is in order all the same
        if orphans := {object_id for object_id in ids_in(folder) if directory.path_of(object_id) is None}:
            for neighbour in entries(parent):
                with contextlib.suppress(PermissionError):
                    orphans -= {*ids_in(f"{parent}/{neighbour}/objects")}
                    orphans -= {*ids_in(f"{parent}/{neighbour}/retired")}
        for object_id in orphans:
            os.unlink(f"{folder}/{object_id}")


def _rebuild_names(directory: Directory) -> None:
    live = set(ids_in(directory.objects))
    for entry in filter(DIGEST_PATTERN.fullmatch, entries(directory.names)):
        path = f"{directory.names}/{entry}"
        if names.linked_id(path) not in live:
            os.unlink(path)
    named = []
    for object_id in live:
        try:
            header = names.read_header_at(f"{directory.objects}/{object_id}")
            name = header.name_and_typename()[0]
        except (FileNotFoundError, CorruptObject):
            continue
        if name is not None:
            named.append((header.created_ns, object_id, name))
    for _, object_id, name in sorted(named, reverse=True):
        path = directory.name_path(name)
        if names.linked_id(path) not in (None, object_id):  # one side of an unfinished replace
            lifetime.retire(directory, object_id)
        elif not os.path.islink(path):
            os.symlink(names.link_target(object_id), directory.aside)
            os.rename(directory.aside, path)


def _relink_children(directory: Directory) -> None:
    for parent in ids_in(directory.kids):
        if directory.path_of(parent) is None:
            lifetime.unlink_children(directory, parent)
            continue
        folder = f"{directory.kids}/{parent}"
        for key in filter(DIGEST_PATTERN.fullmatch, entries(folder)):
            derived = names.linked_id(f"{folder}/{key}")
            if derived is None or directory.path_of(derived) is None:
                os.unlink(f"{folder}/{key}")
        for child in ids_in(folder):
            link, path = f"{folder}/{child}", directory.path_of(child)
            if path is None:
                os.unlink(link)
            else:
                lifetime.relink(directory, path, link)


def _free_orphans(directory: Directory, ledger: Ledger) -> None:
    """A file of a container's image keeps its link count when its links go, as does one in a `cp -al`."""
    tried: set[ObjectID] = set()
    while True:
        linked = {
            child for parent in ids_in(directory.kids) for child in ids_in(f"{directory.kids}/{parent}")
        }
        orphans = set(ids_in(directory.retired)) - linked - tried
        if not orphans:
            return
        for object_id in orphans:
            lifetime.reap(directory, ledger, object_id, orphan=True)
        tried |= orphans
