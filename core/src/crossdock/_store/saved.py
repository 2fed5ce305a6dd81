"""An object file outside any store. It links nothing, needs no lock, and is checked in full when opened."""

from __future__ import annotations

import contextlib
import errno
import os
import zlib
from collections.abc import Callable

from crossdock._errors import CorruptObject, StoreFull
from crossdock._kernel import progress
from crossdock._kernel.buffers import Joined, aligned_empty
from crossdock._node import Handle, Node
from crossdock._store import manifest, system
from crossdock._store.checksum import crc32
from crossdock._store.header import MAGIC, SMALL, Header, read_header
from crossdock._store.mapping import HUGE_PAGE, Mapping
from crossdock._store.parallel import for_each_piece
from crossdock._store.replacing import draft_of, naming, require_regular
from crossdock._store.writing import Image

SUFFIX = ".crossdock"


def image_of(node: Node, *, copy: bool) -> Image:
    """With `copy`, it no longer depends on the memory of the value."""
    encoded = manifest.Encoded(node, lambda _: None)
    if copy:
        source, data = encoded.data, aligned_empty(encoded.data.nbytes)
        for_each_piece(len(data), lambda start: source.copy_into(data[start : start + HUGE_PAGE], start))
        encoded.data = Joined([data])
    return Image(encoded, None)


def write(image: Image, path: str, check: Callable[[Node], None]) -> None:
    """Replace the file at `path` in one step, once all of the new one is on the disk.

    `check` is given the Node as the new file has it, and may still raise.
    """
    try:
        with naming(path), draft_of(path, unnamed=True) as (draft, descriptor):
            # Huge pages are for tmpfs alone, and there `write` leaves out the checksum.
            in_memory = system.file_system(os.path.dirname(draft)) == "tmpfs"
            image.write(descriptor, in_memory=in_memory)
            if in_memory:
                image.write_head(descriptor, in_memory=False)
            check(manifest.decode(*_contents(descriptor, mapped=True)[1:], _NoStore()))
    except OSError as error:
        if error.errno in (*system.NO_SPACE, errno.EFBIG):
            raise StoreFull(
                error.errno,
                f"there is no room for the {image.size:,} bytes of {path!r}: {error.strerror}. Nothing was "
                "changed. A file that is being replaced keeps its space until the new one is whole.",
            ) from None
        raise


class _NoStore:
    def handle(self, path: tuple[str, ...]) -> None:
        return None

    def child(self, reference: manifest.Reference) -> Handle:
        raise CorruptObject(
            f"it refers to the object {reference[0]}, which it does not hold. A file that is copied out of a "
            "store is not whole: write it with crossdock.save(store.handle(name), path)."
        )


def read(path: str, *, mapped: bool = True) -> tuple[Header, Node]:
    """The Node has no Handle. Its buffers lie in a new copy-on-write mapping, or else in a copy."""
    descriptor = system.open_descriptor(path, os.O_RDONLY | os.O_NONBLOCK)  # a pipe would wait for a writer
    try:
        require_regular(os.fstat(descriptor), path)
        header, text, data = _contents(descriptor, mapped=mapped)
    finally:
        system.close_descriptor(descriptor)
    if header.data_checksum not in (None, crc32(len(data), lambda start, stop: data[start:stop])):
        raise CorruptObject("its data is damaged.")
    return header, manifest.decode(text, data, _NoStore())


def _contents(descriptor: int, *, mapped: bool) -> tuple[Header, memoryview, memoryview]:
    """The checked header and manifest, and the data."""
    if not MAGIC.startswith(start := os.pread(descriptor, len(MAGIC), 0)):
        raise CorruptObject(f"it is damaged, or crossdock.save did not write it: it starts {start!r}.")
    header = read_header(descriptor, os.fstat(descriptor).st_size)
    if mapped and header.size > SMALL:
        whole = Mapping(descriptor, header.size, shared=False, writable=True, locked=False).view()
    else:
        whole = _copy(descriptor, header.size)
    end = header.manifest_start + header.manifest_size
    text = whole[header.manifest_start : end]
    if zlib.crc32(text) != header.manifest_checksum or any(whole[end : header.data_start]):
        raise CorruptObject("its manifest is damaged.")
    return header, text, whole[header.data_start :]


def _copy(descriptor: int, size: int) -> memoryview:
    try:
        whole = aligned_empty(size)
    except MemoryError as error:
        error.add_note("To use a saved file without a copy in memory, pass mmap=True.")
        raise
    advance = progress.counter("reading", size)

    def read_piece(start: int) -> None:
        rest = whole[start : start + HUGE_PAGE]
        while rest:
            if not (count := os.preadv(descriptor, [rest], start)):
                raise CorruptObject("it was cut short while it was read.")
            rest, start = rest[count:], start + count
            advance(count)

    for_each_piece(size, read_piece)
    return whole


def looks_saved(path: str) -> bool:
    """Whether `path` is a file that starts like a saved one or, in case it is damaged, is named like one."""
    if not os.path.isfile(path):
        return False
    with contextlib.suppress(OSError), open(path, "rb") as file:
        if os.pread(file.fileno(), len(MAGIC), 0) == MAGIC:
            return True
    return path.endswith(SUFFIX)
