"""Small texts that go with an object, and that any process finds by their topic.

A note is the file `notes/TOPIC/OWNER.NAME`. A link to it in its owner's folder in `kids/` takes it along when
the owner is freed. A note is never synced: whoever reads one must do without it if it is torn.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterator

from crossdock._store import mutex, system
from crossdock._store.directory import NOTE, Directory, digest, entries


def add(directory: Directory, owner: str, topic: str, text: bytes) -> bool:
    """False if the owner is deleted, or the store is full or read-only. The same text is kept once."""
    name, topic = hashlib.sha256(text).hexdigest(), digest(topic)
    path, folder = f"{directory.notes}/{topic}/{owner}.{name}", f"{directory.kids}/{owner}"

    def work(_: object) -> bool:
        if not _is_live(directory, owner):
            return False
        try:
            for each in (folder, directory.notes, os.path.dirname(path)):
                os.makedirs(each, 0o700, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                os.symlink(f"../../notes/{topic}/{owner}.{name}", f"{folder}/{NOTE}{name}")
            with open(directory.aside, "xb") as file:
                file.write(text)
            os.rename(directory.aside, path)
        except OSError:
            system.remove(directory.aside)
            return False
        return True

    try:
        return _is_live(directory, owner) if os.path.exists(path) else mutex.change(directory, work)
    except OSError:
        return False


def _is_live(directory: Directory, owner: str) -> bool:
    return os.path.lexists(f"{directory.objects}/{owner}")


def read(directory: Directory, topic: str) -> Iterator[bytes]:
    """The notes of objects that are neither deleted nor replaced."""
    folder = f"{directory.notes}/{digest(topic)}"
    for entry in sorted(entries(folder)):
        owner, _, name = entry.partition(".")
        if _is_live(directory, owner):
            try:
                with open(f"{folder}/{entry}", "rb") as file:
                    text = file.read()
            except OSError:  # its owner has just gone
                continue
            if hashlib.sha256(text).hexdigest() == name:
                yield text
