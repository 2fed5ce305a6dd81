"""Compressed files: known by their first bytes when read, and by their name when written."""

from __future__ import annotations

import bz2
import contextlib
import gzip
import io
import lzma
import os
import re
import shutil
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from crossdock_files._foreign import archive_problem

WORKBOOK = "xl/workbook.xml"  # in the archive
_SUFFIXES = {
    ".gz": "gzip",
    ".bz2": "bz2",
    ".xz": "xz",
    ".zst": "zstd",
    ".zstd": "zstd",
    ".lz4": "lz4",
    ".zip": "zip",
}
_SIGNATURES = {
    "gzip": rb"\x1f\x8b\x08",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18",
    "lz4": rb"\x04\x22\x4d\x18",
    "zip": rb"PK\x03\x04",
}


def split_suffix(name: str) -> tuple[str, str | None]:
    """A file name without its compression suffix, and the codec that the suffix names."""
    stem, suffix = os.path.splitext(name)
    codec = _SUFFIXES.get(suffix.lower())
    return (stem, codec) if codec else (name, None)


def codec_of(path: str) -> str | None:
    with open(path, "rb") as raw:
        head = raw.read(16)
        codec = next((codec for codec, start in _SIGNATURES.items() if re.match(start, head)), None)
        if codec == "zip":
            with zipfile.ZipFile(raw) as archive:
                if WORKBOOK in (names := archive.namelist()) or all(name.endswith(".npy") for name in names):
                    return None  # xlsx and npz are formats of their own
    return codec


@contextlib.contextmanager
def decompressed(raw: IO[bytes], codec: str | None) -> Iterator[IO[bytes]]:
    if codec is None:
        yield raw
    elif codec == "zip":
        with zipfile.ZipFile(raw) as archive, archive.open(_only_member(archive)) as member:
            yield member
    else:
        with _through(raw, codec, "rb") as stream:
            yield stream


def compress(source: str, target: str, codec: str, member: str) -> None:
    """Copy the file `source` to `target`. In a zip archive, it is named `member`."""
    if codec == "zip":
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(source, member)
        return
    with open(source, "rb") as plain, open(target, "wb") as raw, _through(raw, codec, "wb") as packed:
        shutil.copyfileobj(plain, packed, 1 << 20)


def _through(raw: IO[bytes], codec: str, mode: str) -> Any:
    if codec == "gzip":
        return gzip.GzipFile("", mode, compresslevel=6, fileobj=raw, mtime=0)
    if codec == "bz2":
        return bz2.open(raw, mode)
    if codec == "xz":
        return lzma.open(raw, mode)
    import pyarrow as pa

    if mode == "wb":
        return pa.CompressedOutputStream(raw, codec)
    return io.BufferedReader(pa.CompressedInputStream(raw, codec))


def _only_member(archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.DS_Store$", name)]
    if problem := archive_problem(names):
        raise ValueError(problem)
    if len(names) != 1:
        raise ValueError(
            f"the archive holds {len(names)} files. Name some of them, as in 'zip://*.csv::archive.zip'"
        )
    return names[0]
