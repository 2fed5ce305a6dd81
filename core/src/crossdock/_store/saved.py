"""An object file outside any store. It links nothing, needs no lock, and is checked in full when opened."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import zlib
from collections.abc import Callable, Iterator

from crossdock._errors import ArgumentValueError, CorruptObject, CrossdockError, StoreFull, name_subject
from crossdock._kernel.buffers import aligned_empty
from crossdock._node import Handle, Node
from crossdock._store import manifest, staging, system
from crossdock._store.checksum import crc32
from crossdock._store.header import MAGIC, SMALL, Header, read_header
from crossdock._store.mapping import Mapping
from crossdock._store.writing import Image

SUFFIX = ".crossdock"


def write(node: Node, path: str, check: Callable[[Node], None]) -> None:
    """Replace the file at `path` in one step, once all of the new one is on the disk.

    `check` is given the Node as the new file has it, and may still raise.
    """
    image = Image(manifest.Encoded(node, lambda _: None), None)
    try:
        with _replacing(path) as descriptor:
            # Huge pages are for tmpfs alone, and there `write` leaves out the checksum.
            in_memory = system.file_system(os.path.dirname(os.path.realpath(path))) == "tmpfs"
            image.write(descriptor, in_memory=in_memory)
            if in_memory:
                image.write_head(descriptor, in_memory=False)
            check(manifest.decode(*_contents(descriptor)[1:], _NoStore()))
    except OSError as error:
        if error.errno in (*system.NO_SPACE, errno.EFBIG):
            raise StoreFull(
                error.errno,
                f"there is no room for the {image.size:,} bytes of {path!r}: {error.strerror}. Nothing was "
                "changed. A file that is being replaced keeps its space until the new one is whole.",
            ) from None
        if isinstance(error, CrossdockError):
            raise
        raise OSError(error.errno, error.strerror, path) from None  # not the name of the unfinished file


@contextlib.contextmanager
def _replacing(path: str) -> Iterator[int]:
    """A new file, which takes the place of `path`, or of what that links to, if the block ends well."""
    target = os.path.realpath(path)
    folder, old = os.path.dirname(target), _replaceable(path)
    aside = os.path.join(folder, f".crossdock-{os.urandom(8).hex()}.part")
    mode = 0o666 if old is None else old.st_mode & 0o777
    unnamed = descriptor = staging.open_unnamed(folder, mode)
    try:
        if descriptor is None:
            descriptor = system.open_descriptor(aside, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode=mode)
        if old is not None:
            with contextlib.suppress(OSError):  # some file systems have no modes, and some groups are closed
                os.fchmod(descriptor, mode)
                os.fchown(descriptor, -1, old.st_gid)
        yield descriptor
        os.fsync(descriptor)
        if unnamed is not None:
            staging.link_unnamed(descriptor, aside)
        os.replace(aside, target)
    finally:
        if descriptor is not None:
            system.close_descriptor(descriptor)
        with contextlib.suppress(OSError):
            os.unlink(aside)
    with contextlib.suppress(OSError):  # the file is in place, and not every folder can be synced
        system.sync_directory(folder)


def _replaceable(path: str) -> os.stat_result | None:
    """A rename would replace what writing refuses or leaves alone: a read-only file, or /dev/null."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        if not os.path.basename(path):
            raise
        return None
    _require_regular(status, path)
    if not os.access(path, os.W_OK):
        code = errno.EROFS if os.statvfs(path).f_flag & os.ST_RDONLY else errno.EACCES
        raise OSError(code, os.strerror(code), path)
    return status


def _require_regular(status: os.stat_result, path: str) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    if not stat.S_ISREG(status.st_mode):
        error = ArgumentValueError("it is a pipe, socket or device. A saved value needs a regular file.")
        name_subject(error, repr(path))
        raise error


class _NoStore:
    def handle(self, path: tuple[str, ...]) -> None:
        return None

    def child(self, reference: manifest.Reference) -> Handle:
        raise CorruptObject(
            f"it refers to the object {reference[0]}, which it does not hold. A file that is copied out of a "
            "store is not whole: write it with crossdock.save(store.handle(name), path)."
        )


def read(path: str) -> tuple[Header, Node]:
    """The Node has no Handle, and its buffers lie in a new copy-on-write mapping."""
    descriptor = system.open_descriptor(path, os.O_RDONLY | os.O_NONBLOCK)  # a pipe would wait for a writer
    try:
        _require_regular(os.fstat(descriptor), path)
        header, text, data = _contents(descriptor)
    finally:
        system.close_descriptor(descriptor)
    if header.data_checksum not in (None, crc32(len(data), lambda start, stop: data[start:stop])):
        raise CorruptObject("its data is damaged.")
    return header, manifest.decode(text, data, _NoStore())


def _contents(descriptor: int) -> tuple[Header, memoryview, memoryview]:
    """The checked header and manifest, and the data."""
    if not MAGIC.startswith(start := os.pread(descriptor, len(MAGIC), 0)):
        raise CorruptObject(f"it is damaged, or crossdock.save did not write it: it starts {start!r}.")
    header = read_header(descriptor, os.fstat(descriptor).st_size)
    if header.size <= SMALL:
        whole = aligned_empty(header.size)
        os.preadv(descriptor, [whole], 0)
    else:
        whole = Mapping(descriptor, header.size, shared=False, writable=True, locked=False).view()
    end = header.manifest_start + header.manifest_size
    text = whole[header.manifest_start : end]
    if zlib.crc32(text) != header.manifest_checksum or any(whole[end : header.data_start]):
        raise CorruptObject("its manifest is damaged.")
    return header, text, whole[header.data_start :]


def looks_saved(path: str) -> bool:
    """Whether `path` is a file that starts like a saved one or, in case it is damaged, is named like one."""
    if not os.path.isfile(path):
        return False
    with contextlib.suppress(OSError), open(path, "rb") as file:
        if os.pread(file.fileno(), len(MAGIC), 0) == MAGIC:
            return True
    return path.endswith(SUFFIX)
