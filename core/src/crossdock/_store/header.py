"""The start of every object file: sizes, checksums, and the label that `ls` shows."""

from __future__ import annotations

import contextlib
import functools
import os
import struct
import zlib
from typing import NamedTuple

from crossdock._errors import CorruptObject
from crossdock._kernel.buffers import ALIGNMENT
from crossdock._node import ObjectID
from crossdock._store.json import dump_json, load_json

MAGIC = b"CROSSDCK"
VERSION = 1
MAX_LABEL = 1 << 20
MAX_MANIFEST = 256 << 20
SMALL = 64 << 10  # a file up to this size is copied, not mapped, and checked in full on every get
HEAD = 2048  # bytes that are read first, which for most objects include the label and the manifest

_FIELDS = struct.Struct("<8sII16sQQIIII")
_CHECKSUM = struct.Struct("<I")  # of the fields and the label
SIZE = _FIELDS.size + _CHECKSUM.size
_HAS_DATA_CHECKSUM = 1


class Header(NamedTuple):
    id: ObjectID
    created_ns: int
    size: int
    label: bytes
    manifest_size: int
    manifest_checksum: int
    data_checksum: int | None

    @property
    def manifest_start(self) -> int:
        return SIZE + len(self.label)

    @property
    def data_start(self) -> int:
        return data_start(self.label, self.manifest_size)

    def name_and_typename(self) -> tuple[str | None, str]:
        with contextlib.suppress(ValueError, RecursionError):
            match load_json(self.label):
                case {"name": str() | None as name, "type": str(typename)}:
                    return name, typename
        raise CorruptObject("its label is malformed.")

    def keeper(self) -> str | None:
        """The plugin that holds copies of this object in other stores."""
        if b'"keeper":' in self.label:
            with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
                return str(load_json(self.label)["keeper"])
        return None

    def pack(self) -> bytes:
        fields = _FIELDS.pack(
            MAGIC,
            VERSION,
            0 if self.data_checksum is None else _HAS_DATA_CHECKSUM,
            bytes.fromhex(self.id[1:]),
            self.created_ns,
            self.size,
            len(self.label),
            self.manifest_size,
            self.manifest_checksum,
            self.data_checksum or 0,
        )
        return fields + _CHECKSUM.pack(zlib.crc32(self.label, zlib.crc32(fields))) + self.label


@functools.lru_cache(maxsize=16)
def make_label(name: str | None, typename: str, keeper: str | None) -> bytes:
    return dump_json({"name": name, "type": typename} | ({} if keeper is None else {"keeper": keeper}))


def data_start(label: bytes, manifest_size: int) -> int:
    end = SIZE + len(label) + manifest_size
    return end + -end % ALIGNMENT


def id_in(head: bytes) -> str:
    """The id at the start of a file, unchecked."""
    return "o" + head[16:32].hex()


def read_header(descriptor: int, file_size: int, head: bytes | None = None) -> Header:
    """`head` is the start of the file, if that has been read."""
    start = os.pread(descriptor, HEAD, 0) if head is None else head
    if len(start) < SIZE:
        raise CorruptObject(f"its file is truncated to {len(start)} bytes.")
    magic, version, flags, raw_id, created, size, label_size, manifest_size, manifest_sum, data_sum = (
        _FIELDS.unpack_from(start)
    )
    if magic != MAGIC:
        raise CorruptObject("its file does not start like a crossdock object.")
    if version != VERSION:
        raise CorruptObject(
            f"it has format version {version}, and this crossdock reads version {VERSION}. Upgrade crossdock."
        )
    if label_size > MAX_LABEL:
        raise CorruptObject("its header is damaged.")
    label = start[SIZE : SIZE + label_size]
    if len(label) < label_size:
        label = os.pread(descriptor, label_size, SIZE)
    if _CHECKSUM.unpack_from(start, _FIELDS.size)[0] != zlib.crc32(label, zlib.crc32(start[: _FIELDS.size])):
        raise CorruptObject("its header is damaged.")
    if manifest_size > MAX_MANIFEST:
        raise CorruptObject(f"its manifest of {manifest_size:,} bytes is over the limit of {MAX_MANIFEST:,}.")
    if size != file_size:
        raise CorruptObject(f"its file has {file_size:,} bytes instead of {size:,}: truncated or extended.")
    if data_start(label, manifest_size) > size:
        raise CorruptObject("its header is damaged.")
    data_checksum = data_sum if flags & _HAS_DATA_CHECKSUM else None
    return Header(
        ObjectID("o" + raw_id.hex()), created, size, label, manifest_size, manifest_sum, data_checksum
    )
