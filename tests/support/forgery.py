"""Reads and rewrites an object file, with valid checksums, without any of crossdock's code."""

import json
import struct
import zlib
from pathlib import Path

_FIELDS = struct.Struct("<8sII16sQQIIII")


class ObjectFile:
    def __init__(self, store=None, oid=None, *, path=None):
        self.path = path or Path(store.path, "objects", oid)
        content = self.path.read_bytes()
        self.id = oid = oid or f"o{content[16:32].hex()}"
        magic, version, _, raw_id, self._created, size, label_size, manifest_size, _, _ = _FIELDS.unpack_from(
            content
        )
        assert (magic, version, raw_id.hex(), size) == (b"CROSSDCK", 1, oid[1:], len(content))
        self.label = content[68 : 68 + label_size]
        self.manifest_end = 68 + label_size + manifest_size
        self.manifest = json.loads(
            content[68 + label_size : self.manifest_end].decode("utf-8", "surrogatepass")
        )
        self.data = bytearray(content[-(-self.manifest_end // 64) * 64 :])

    def write(self, *, version=1, text=None, manifest_size=None):
        text = json.dumps(self.manifest, separators=",:").encode() if text is None else text
        body = self.label + text
        body += bytes(-(68 + len(body)) % 64) + self.data
        sizes = (68 + len(body), len(self.label), len(text) if manifest_size is None else manifest_size)
        fields = _FIELDS.pack(
            b"CROSSDCK", version, 0, bytes.fromhex(self.id[1:]), self._created, *sizes, zlib.crc32(text), 0
        )
        self.path.write_bytes(fields + struct.pack("<I", zlib.crc32(fields + self.label)) + body)
