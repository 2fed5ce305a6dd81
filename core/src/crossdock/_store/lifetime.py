"""Retiring objects, and freeing them once nothing holds them. Everything here runs under the mutex."""

from __future__ import annotations

import contextlib
import fcntl
import os
import stat
import time
from collections.abc import Callable

from crossdock._node import ID_PATTERN
from crossdock._store import names, system
from crossdock._store.directory import DIGEST_PATTERN, NOTE, Directory, entries, ids_in
from crossdock._store.ledger import Ledger
from crossdock._store.mapping import whole_pages

_SECOND = 10**9
_LONGEST_PAUSE = 3600 * _SECOND


def charge(status: os.stat_result) -> int:
    """What a file counts against the limit. A spilled object is a link, and counts nothing."""
    return whole_pages(status.st_size) if stat.S_ISREG(status.st_mode) else 0


def retire(directory: Directory, object_id: str) -> bool:
    """Hide a live object from get and ls. False if it was not live."""
    live, retired = f"{directory.objects}/{object_id}", f"{directory.retired}/{object_id}"
    try:
        links = os.lstat(live).st_nlink
        os.rename(live, retired)
    except FileNotFoundError:
        return False
    if links > 1 and os.lstat(retired).st_nlink < links:
        rejoin(directory, object_id, retired)
    return True


def rejoin(directory: Directory, object_id: str, path: str) -> None:
    """To rename or link a file of a container's image, overlayfs copies it without its other links."""
    for parent in ids_in(directory.kids):
        if os.path.lexists(link := f"{directory.kids}/{parent}/{object_id}"):
            relink(directory, path, link)


def relink(directory: Directory, path: str, link: str) -> None:
    """Make `link` a hard link to `path` again, if it has become another file."""
    if not os.path.samestat(os.lstat(link), os.lstat(path)):
        os.link(path, directory.aside, follow_symlinks=False)
        os.rename(directory.aside, link)


def reap(directory: Directory, ledger: Ledger, object_id: str, *, orphan: bool = False) -> None:
    """Free a retired object if no parent or process holds it, and then each of its children likewise.

    An `orphan` is known to have no parent, whatever its link count says.
    """
    pending = [object_id]
    while pending:
        object_id = pending.pop()
        path = f"{directory.retired}/{object_id}"
        try:
            status = os.lstat(path)
        except FileNotFoundError:
            continue
        if (orphan or status.st_nlink == 1) and remove_if_unheld(path):
            ledger.used -= charge(status)
            pending += unlink_children(directory, object_id)
        orphan = False


def remove_if_unheld(path: str) -> bool:
    return _if_unheld(path, remove_file)


def is_held(path: str) -> bool:
    return not _if_unheld(path, lambda _: None)


def _if_unheld(path: str, act: Callable[[str], None]) -> bool:
    try:
        descriptor = system.open_descriptor(path, os.O_RDONLY)
    except FileNotFoundError:  # a spilled file that is gone leaves its link
        act(path)
        return True
    try:
        if is_free := system.try_lock(descriptor, fcntl.LOCK_EX):
            act(path)
        return is_free
    finally:
        system.close_descriptor(descriptor)


def remove_file(path: str) -> None:
    """Remove an object's entry, and its file in the spill directory if it has one."""
    if os.path.islink(path):
        target = os.readlink(path)
        if os.path.isabs(target) and os.path.basename(target) == os.path.basename(path):
            system.remove(target)
    system.remove(path)


def unlink_children(directory: Directory, parent: str) -> list[str]:
    folder = f"{directory.kids}/{parent}"
    try:
        links = os.listdir(folder)
    except FileNotFoundError:
        return []
    for link in links:
        if link.startswith(NOTE) and os.path.islink(f"{folder}/{link}"):
            topic = os.path.basename(os.path.dirname(os.readlink(f"{folder}/{link}")))
            remove_note(directory, topic, f"{parent}.{link.removeprefix(NOTE)}")
        os.unlink(f"{folder}/{link}")
    os.rmdir(folder)
    return [link for link in links if ID_PATTERN.fullmatch(link)]


def remove_note(directory: Directory, topic: str, entry: str) -> None:
    if DIGEST_PATTERN.fullmatch(topic):
        system.remove(f"{directory.notes}/{topic}/{entry}")
        with contextlib.suppress(OSError):  # it has other notes
            os.rmdir(f"{directory.notes}/{topic}")


def sweep(directory: Directory, ledger: Ledger) -> int:
    """Free what processes held when they died. Returns how many entries it has looked at."""
    started, retired = time.time_ns(), ids_in(directory.retired)
    seen = len(retired)
    for object_id in retired:
        reap(directory, ledger, object_id)
    folders = [directory.staging] + ([directory.spill_folder()] if directory.spill else [])
    for folder in folders:
        for entry in entries(folder):
            seen += 1
            stem, _, suffix = entry.partition(".")
            if suffix in ("part", "lock") and (ID_PATTERN.fullmatch(stem) or DIGEST_PATTERN.fullmatch(stem)):
                remove_if_unheld(f"{folder}/{entry}")
    ended = time.time_ns()
    ledger.next_sweep_ns = ended + min(max(_SECOND, 100 * (ended - started)), _LONGEST_PAUSE)
    return seen


def sweep_if_due(directory: Directory, ledger: Ledger) -> None:
    if not 0 < ledger.next_sweep_ns - time.time_ns() <= _LONGEST_PAUSE:  # the clock may have been set back
        sweep(directory, ledger)


def evict_derived(directory: Directory, ledger: Ledger) -> int:
    """Drop every derived object that no process holds. Returns how many entries it has looked at."""
    return sum(1 + evict_from(directory, ledger, parent) for parent in ids_in(directory.kids))


def evict_from(directory: Directory, ledger: Ledger, parent: str, prefix: str = "") -> int:
    """The same for those of one object whose keys' digests start with `prefix`."""
    folder = f"{directory.kids}/{parent}"
    links = entries(folder)
    for key in filter(DIGEST_PATTERN.fullmatch, links):
        child = names.linked_id(f"{folder}/{key}") if key.startswith(prefix) else None
        if child is not None and not is_held(f"{directory.retired}/{child}"):
            os.unlink(f"{folder}/{key}")
            system.remove(f"{folder}/{child}")
            reap(directory, ledger, child)
    return len(links)
