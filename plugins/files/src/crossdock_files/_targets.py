"""Output files, which appear whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import secrets
import shutil
import stat
import tempfile
from collections.abc import Callable
from typing import Any

import crossdock as cd
from crossdock_files import _compression
from crossdock_files._urls import base_name, file_system, is_http, is_local, is_url, public, public_reason

Fill = Callable[[str], None]


def create(path: str, fill: Fill, storage_options: dict[str, Any] | None) -> None:
    """Have `fill` write a local file, compress it as the name asks, and put it at `path`."""
    member, codec = _compression.split_suffix(base_name(path))
    if codec is not None:
        fill = _compressing(fill, codec, member)
    if is_url(path):
        name, (system, path) = public(path), file_system(path, storage_options)
        if not is_local(system):
            _upload(system, path, name, fill)
            return
    path = os.path.expanduser(path)
    if os.path.isdir(path):
        raise IsADirectoryError(errno.EISDIR, "Is a directory", path)
    is_descriptor = path.startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/"))
    if is_descriptor or (os.path.exists(path) and not os.path.isfile(path)):
        _pour(path, fill)
    else:
        _replace(path, fill)


def _hidden_name() -> str:
    return f".crossdock-{secrets.token_hex(8)}.tmp"


def _compressing(fill: Fill, codec: str, member: str) -> Fill:
    def fill_compressed(target: str) -> None:
        with tempfile.TemporaryDirectory(prefix=".crossdock-", dir=os.path.dirname(target)) as folder:
            fill(plain := os.path.join(folder, "plain"))
            _compression.compress(plain, target, codec, member)

    return fill_compressed


def _replace(path: str, fill: Fill) -> None:
    target = os.path.realpath(path)  # a link keeps pointing at the file
    draft = os.path.join(os.path.dirname(target), _hidden_name())
    try:
        try:
            mode = stat.S_IMODE(os.stat(target).st_mode) if os.path.exists(target) else None
            if mode is not None and not os.access(target, os.W_OK):
                raise PermissionError(errno.EACCES, "Permission denied")
            os.close(os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666 if mode is None else 0o600))
        except OSError as error:
            raise OSError(error.errno, error.strerror, path) from None
        mode = stat.S_IMODE(os.stat(draft).st_mode) if mode is None else mode
        fill(draft)
        with open(draft, "rb") as written:
            os.fchmod(written.fileno(), mode)
            os.fsync(written.fileno())
        os.replace(draft, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise


def _pour(path: str, fill: Fill) -> None:
    """A pipe, a device or the file behind standard output must not be replaced."""
    with tempfile.TemporaryDirectory(prefix="crossdock-") as folder:
        fill(draft := os.path.join(folder, "draft"))
        with open(draft, "rb") as written, open(path, "ab") as pipe:
            shutil.copyfileobj(written, pipe)


def _upload(system: Any, path: str, name: str, fill: Fill) -> None:
    if is_http(path):
        raise cd.ArgumentValueError(f"cannot write {name!r}: HTTP is only read. Use a path or a cloud store.")
    if name.endswith("/") or system.isdir(path):  # the move would hide the file inside it
        raise IsADirectoryError(errno.EISDIR, "Is a directory", name)
    remote = os.path.join(os.path.dirname(path), _hidden_name())
    with tempfile.TemporaryDirectory(prefix="crossdock-") as folder:
        fill(draft := os.path.join(folder, "draft"))
        try:
            system.put_file(draft, remote)
            _move(system, remote, path)
        except BaseException as error:
            with contextlib.suppress(Exception):
                system.rm_file(remote)
            if isinstance(error, OSError) or not isinstance(error, Exception):
                raise
            raise OSError(f"cannot write {name!r}: {public_reason(error)}.") from error


def _move(system: Any, source: str, target: str) -> None:
    """fsspec's own move takes a name with brackets for a glob. A system that cannot copy renames instead."""
    if re.search(r"[*?[]", source):
        with contextlib.suppress(NotImplementedError):
            system.cp_file(source, target)
            system.rm_file(source)
            return
    system.mv(source, target)
