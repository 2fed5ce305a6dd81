"""Filling a new file as fast as the system allows. A full file system raises OSError, never a signal."""

from __future__ import annotations

import contextlib
import errno
import os
import time
import zlib
from collections.abc import Callable

from crossdock._kernel import progress
from crossdock._kernel.buffers import Joined, LazyBuffer
from crossdock._node import ObjectID
from crossdock._store import system
from crossdock._store.checksum import file_checksum
from crossdock._store.header import MAX_MANIFEST, SMALL, Header, data_start, make_label
from crossdock._store.manifest import Encoded
from crossdock._store.mapping import HUGE_PAGE, PAGE, Mapping
from crossdock._store.parallel import for_each_piece, threads_for

_MOST_PARTS = 512  # in one pwritev; IOV_MAX is 1024
_LONG_COPY = 256 << 20


class Image:
    """The contents of one object file."""

    def __init__(
        self, encoded: Encoded, name: str | None, object_id: str | None = None, keeper: str | None = None
    ) -> None:
        self.id = ObjectID(object_id or "o" + os.urandom(16).hex())
        self.id_is_given = object_id is not None
        self.name = name
        self.children = encoded.children
        self._encoded = encoded
        self._label = make_label(name, encoded.typename, keeper)
        self._manifest = encoded.manifest
        if encoded.data.nbytes >= _LONG_COPY:
            # glibc takes twice as long if the target lies a little further into its page than the source.
            padded = self._manifest + b" " * (-data_start(self._label, len(self._manifest)) % PAGE)
            self._manifest = padded if len(padded) <= MAX_MANIFEST else self._manifest
        self.data_start = data_start(self._label, len(self._manifest))
        self.size = self.data_start + encoded.data.nbytes

    def _head(self, data_checksum: int | None) -> bytes:
        manifest = self._manifest
        header = Header(
            self.id,
            time.time_ns(),
            self.size,
            self._label,
            len(manifest),
            zlib.crc32(manifest),
            data_checksum,
        )
        return (header.pack() + manifest).ljust(self.data_start, b"\0")

    def write(self, descriptor: int, *, in_memory: bool) -> None:
        if self.size <= SMALL:
            content = self._encoded.data.tobytes()
            _write_all(descriptor, [memoryview(self._head(zlib.crc32(content)) + content)], 0)
            return
        with progress.shown("storing") if self.size >= _LONG_COPY else contextlib.nullcontext():
            self._write_in_pieces(descriptor, in_memory)

    def _write_in_pieces(self, descriptor: int, in_memory: bool) -> None:
        whole = Joined([memoryview(self._head(None)), self._encoded.data])
        advance = progress.counter("writing", self.size)
        if in_memory and system.LINUX and self.size >= HUGE_PAGE:
            _write_on_huge_pages(descriptor, whole, advance, self._encoded.is_at_hand)
            return
        for start in range(0, self.size, HUGE_PAGE):
            _write_piece(descriptor, whole, start)
            advance(HUGE_PAGE)
            if not in_memory and start:  # the first piece is yet to get its checksum
                system.start_writeback(descriptor, start, HUGE_PAGE)
        if not in_memory:
            self.write_head(descriptor, in_memory=False)

    def write_head(self, descriptor: int, *, in_memory: bool) -> None:
        """Finish a file whose data is in place. A checksum would halve the speed of a large put to memory."""
        worthwhile = not in_memory or self.size <= SMALL
        checksum = file_checksum(descriptor, self.data_start, self.size) if worthwhile else None
        _write_all(descriptor, [memoryview(self._head(checksum))], 0)


def reserve(descriptor: int, size: int, *, in_memory: bool) -> Mapping:
    """A shared mapping of `size` zero bytes, all of which have their space."""
    os.ftruncate(descriptor, size)
    mapping = Mapping(descriptor, size, shared=True, writable=True, locked=True)
    zeros = memoryview(bytes(min(size, HUGE_PAGE)))

    def fill(start: int) -> None:
        if not (in_memory and system.LINUX and _make_huge(descriptor, mapping, start, size)):
            _write_all(descriptor, [zeros[: size - start]], start)

    if system.LINUX and not in_memory:
        os.posix_fallocate(descriptor, 0, size)
    else:
        for_each_piece(size, fill)
    return mapping


def _write_on_huge_pages(
    descriptor: int, whole: LazyBuffer, advance: Callable[[int], None], is_at_hand: Callable[[], bool]
) -> None:
    """Only for tmpfs: on a disk, collapsing succeeds without reserving the space."""
    size, reused, step = whole.nbytes, os.fstat(descriptor).st_size, HUGE_PAGE  # a pool's file has pages
    os.ftruncate(descriptor, size)
    mapping = Mapping(descriptor, size, shared=True, writable=True, locked=False)
    mapping.hide_from_forks()
    view = mapping.view()
    if min(size, reused) >= _LONG_COPY and is_at_hand():
        # A new page is in the cache from being zeroed. An old one is not, and a long copy bypasses the cache.
        step = min(size // threads_for(size) // HUGE_PAGE * HUGE_PAGE, _LONG_COPY)

    def write(first: int) -> None:
        stop = min(first + step, size)
        if stop <= reused and mapping.populate(first, stop):
            whole.copy_into(view[first:stop], first)
        else:
            for start in range(first, stop, HUGE_PAGE):
                if _make_huge(descriptor, mapping, start, size):
                    whole.copy_into(view[start : start + HUGE_PAGE], start)
                else:
                    _write_piece(descriptor, whole, start)
        advance(step)

    try:
        for_each_piece(size, write, step=step)
    except BaseException:
        os.ftruncate(descriptor, 0)  # the traceback keeps the mapping, and would keep the space with it
        raise


def _make_huge(descriptor: int, mapping: Mapping, start: int, size: int) -> bool:
    if start + HUGE_PAGE > size:  # a last, partial piece would take a whole huge page
        return False
    os.pwrite(descriptor, b"\0", start)  # the kernel does not collapse an empty range
    return mapping.collapse(start)


def _write_piece(descriptor: int, whole: LazyBuffer, start: int) -> None:
    _write_all(descriptor, list(whole.parts(start, min(start + HUGE_PAGE, whole.nbytes))), start)


def _write_all(descriptor: int, parts: list[memoryview], offset: int) -> None:
    done = 0
    while done < len(parts):
        written = os.pwritev(descriptor, parts[done : done + _MOST_PARTS], offset)
        if not written:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        offset += written
        while done < len(parts) and written >= len(parts[done]):
            written -= len(parts[done])
            done += 1
        if written:
            parts[done] = parts[done][written:]
