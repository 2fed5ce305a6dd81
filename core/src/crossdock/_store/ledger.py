"""The ledger: the bytes in use, a dirty flag and the time of the next sweep. Its lock is the mutex."""

from __future__ import annotations

import errno
import os
import struct
import zlib

from crossdock._errors import StoreError
from crossdock._store import system

_MAGIC = b"CROSSLDG"
_VERSION = 1
_RECORD = struct.Struct("<8sIIqQQ")


class Ledger:
    """The record as read from a locked descriptor."""

    def __init__(self, descriptor: int, path: str) -> None:
        self._descriptor = descriptor
        # After a power cut the flag may not have reached the disk, and a copied store has lost its hard
        # links. The stamp differs in both cases.
        self._stamp = zlib.crc32(f"{system.boot_id()}:{os.fstat(descriptor).st_ino}".encode())
        record = os.pread(descriptor, _RECORD.size, 0).ljust(_RECORD.size, b"\0")
        magic, version, dirty, used, next_sweep_ns, stamp = _RECORD.unpack(record)
        if magic == _MAGIC and version > _VERSION:
            raise StoreError(
                errno.ENOTSUP,
                f"the store {path!r} has format version {version}, and this crossdock knows version "
                f"{_VERSION}. Upgrade crossdock.",
            )
        if magic not in (_MAGIC, bytes(8)):
            raise StoreError(
                errno.EINVAL,
                f"{path!r} has a file named 'ledger' that is not crossdock's. Use another directory or, if "
                "this is a store whose ledger is damaged, remove that file: it is rebuilt.",
            )
        self.used: int = used
        self.next_sweep_ns: int = next_sweep_ns
        self.needs_repair: bool = magic != _MAGIC or dirty != 0 or used < 0 or stamp != self._stamp

    def save(self, *, dirty: bool) -> None:
        record = _RECORD.pack(_MAGIC, _VERSION, dirty, self.used, self.next_sweep_ns, self._stamp)
        os.pwrite(self._descriptor, record, 0)
