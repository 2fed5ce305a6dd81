"""Output files, which appear whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Callable
from typing import Any

import crossdock as cd
from crossdock_files import _compression
from crossdock_files._files import File
from crossdock_files._places import Place, Remote, located
from crossdock_files._urls import base_name, is_http, is_object_store

Fill = Callable[[str], None]
Merge = Callable[[File, str], None]


def create(path: str, fill: Fill, storage_options: dict[str, Any] | None, merge: Merge | None = None) -> None:
    """Have `fill` write a local file, compress it as the name asks, and put it at `path`.

    If a file is there, `merge(old, draft)` first adds to the new one what must not be lost.
    """
    member, codec = _compression.split_suffix(base_name(path))
    place, inner = located(path, storage_options)
    is_local = not isinstance(place, Remote)
    if is_local and os.path.isdir(inner):
        raise IsADirectoryError(errno.EISDIR, "Is a directory", inner)
    is_descriptor = inner.startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/"))
    is_pipe = is_local and (is_descriptor or (os.path.exists(inner) and not os.path.isfile(inner)))
    with contextlib.ExitStack() as turn:
        if merge is not None and not is_pipe:
            fill = _merging(fill, merge, place, inner, turn)
        if codec is not None:
            fill = _compressing(fill, codec, member)
        if isinstance(place, Remote):
            _upload(place, inner, path, fill, adds=merge is not None)
        elif is_pipe:
            _pour(inner, fill)
        else:
            with cd.replacing(inner) as draft:
                fill(draft)


def _merging(fill: Fill, merge: Merge, place: Place, path: str, turn: contextlib.ExitStack) -> Fill:
    def fill_and_merge(draft: str) -> None:
        fill(draft)
        if not isinstance(place, Remote):
            _wait_for_turn(os.path.dirname(os.path.realpath(path)), turn)
        try:
            old = place.file(path)
        except FileNotFoundError:
            return
        with contextlib.closing(old):
            if old.size:
                merge(old, draft)

    return fill_and_merge


def _wait_for_turn(folder: str, turn: contextlib.ExitStack) -> None:
    """Of two that copied the old file at once, the later would drop what the earlier had added."""
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    turn.callback(os.close, descriptor)
    with contextlib.suppress(OSError):  # some file systems have no locks
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        turn.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a forked child may share the descriptor


def _compressing(fill: Fill, codec: str, member: str) -> Fill:
    def fill_compressed(target: str) -> None:
        with tempfile.TemporaryDirectory(prefix=".crossdock-", dir=os.path.dirname(target)) as folder:
            fill(plain := os.path.join(folder, "plain"))
            _compression.compress(plain, target, codec, member)

    return fill_compressed


def _pour(path: str, fill: Fill) -> None:
    """A pipe, a device or the file behind standard output must not be replaced."""
    with tempfile.TemporaryDirectory(prefix="crossdock-") as folder:
        fill(draft := os.path.join(folder, "draft"))
        with open(draft, "rb") as written, open(path, "ab") as pipe:
            shutil.copyfileobj(written, pipe)


def _upload(place: Remote, path: str, url: str, fill: Fill, *, adds: bool) -> None:
    name, is_atomic = cd.shown_url(url), is_object_store(place.system)
    if is_http(path):
        raise cd.ArgumentValueError(f"cannot write {name!r}: HTTP is only read. Use a path or a cloud store.")
    if name.endswith("/") or (
        not is_atomic and place.is_folder(path)
    ):  # a move would hide the file inside it
        raise IsADirectoryError(errno.EISDIR, "Is a directory", name)
    with tempfile.TemporaryDirectory(prefix="crossdock-") as folder:
        fill(draft := os.path.join(folder, "draft"))
        with cd.url_errors(url):
            if is_atomic:
                (place.unless_replaced(path) if adds else place.system).put_file(draft, path)
            else:
                _put_and_move(place.system, draft, path)


def _put_and_move(system: Any, draft: str, path: str) -> None:
    hidden = os.path.join(os.path.dirname(path), f".crossdock-{secrets.token_hex(8)}.part")
    try:
        system.put_file(draft, hidden)
        _move(system, hidden, path)
    except BaseException:
        with contextlib.suppress(Exception):
            system.rm_file(hidden)
        raise


def _move(system: Any, source: str, target: str) -> None:
    """fsspec's own move takes a name with brackets for a glob. A system that cannot copy renames instead."""
    if re.search(r"[*?[]", source):
        with contextlib.suppress(NotImplementedError):
            system.cp_file(source, target)
            system.rm_file(source)
            return
    system.mv(source, target)
