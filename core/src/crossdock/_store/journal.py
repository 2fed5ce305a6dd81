"""The changing part of a stream: links to its chunks, in its folder under `kids/`.

The writer holds an exclusive lock on the file `gate`, and replaces that file after each chunk. A reader waits
by asking for a shared lock, so the kernel wakes it for a new chunk, and equally when the writer dies.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import struct
from collections.abc import Callable, Iterator
from fractions import Fraction

from crossdock._errors import CorruptObject, StreamError
from crossdock._node import ObjectID
from crossdock._store import lifetime, mutex, names, pool, reading, space, system
from crossdock._store.directory import Directory, entries
from crossdock._store.json import dump_json, load_json
from crossdock._store.ledger import Ledger

_END_SIZE = 4096
_COUNT = struct.Struct("<q")
_CURSOR = struct.Struct("<qq")  # the next chunk, and how many cursors together are one reader


def _write_file(path: str, content: bytes, *, sync: bool = False) -> None:
    """Over what is there, so that it needs no new space."""
    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "wb") as file:
        file.write(content)
        file.flush()
        if sync:
            system.sync(file.fileno())


def _locked(path: str, lock: int) -> int:
    descriptor = system.open_descriptor(path, os.O_RDWR | os.O_CREAT, inherit=False)
    fcntl.flock(descriptor, lock)
    return descriptor


def _read_file(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read(_END_SIZE)
    except FileNotFoundError:
        return None


class Journal:
    """Whoever uses one must hold its stream, or the folder may go."""

    def __init__(self, directory: Directory, stream: ObjectID) -> None:
        self.directory = directory
        self.id = stream

    @property
    def folder(self) -> str:
        return f"{self.directory.kids}/{self.id}"

    def _link(self, index: int) -> str:
        return f"{self.folder}/chunk.{index}"

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._refuse_if_gone()
            raise space.unwritable(self.directory, error) from None

    def _refuse_if_gone(self) -> None:
        """The stream is held, so only removing files by hand takes it away."""
        if self.directory.path_of(self.id) is None:
            raise StreamError(
                f"this stream is gone: the store {self.directory.path!r} was removed while it was in use."
            ) from None

    def dropped(self) -> int:
        """How many chunks a bounded stream has let go."""
        record = _read_file(f"{self.folder}/dropped") or b""
        return int(_COUNT.unpack(record)[0]) if len(record) == _COUNT.size else 0

    def has(self, index: int) -> bool:
        return os.path.lexists(self._link(index))

    def state(self) -> str:
        """One of "open", "ended", or "failed: " and why. This does not wait."""
        writing = any(lifetime.is_held(f"{self.folder}/gate") for _ in range(2))  # it may just be changing
        end = self._end()
        if end is None:
            return "open" if writing else "failed: its writer died, or never closed it"
        return "ended" if end[1] is None else f"failed: {end[1]}"

    def open_chunk(self, index: int) -> reading.OpenFile | None:
        """Wait for a chunk. None if the stream has ended before it."""
        writer_is_gone = False
        while True:
            end = None if self.has(index) else self._end()  # before the link: the end is written last
            if chunk := names.linked_id(self._link(index)):
                if file := reading.open_any(self.directory, chunk):
                    return file
                raise self._lost(index)
            if index < self.dropped() or (end and index < end[0]):
                raise self._lost(index)
            if end and end[1] is None:
                return None
            if end:
                raise StreamError(f"the writer of this stream failed after {index} chunks: {end[1]}")
            if writer_is_gone:
                raise StreamError(
                    f"the writer of this stream died, or never closed it, after {index} chunks."
                )
            writer_is_gone = not self._wait(index)

    def _lost(self, index: int) -> StreamError | CorruptObject:
        self._refuse_if_gone()
        if index < self.dropped():
            return StreamError(
                f"chunk {index} of this bounded stream has been read and dropped, and cannot be replayed. "
                "Give store.stream() the number of readers=, or no limit=."
            )
        return CorruptObject(f"chunk {index} of this stream is gone.")

    def _end(self) -> tuple[int, str | None] | None:
        record = _read_file(f"{self.folder}/end")
        if record is None:
            return None
        try:
            end = load_json(record)
            return int(end["chunks"]), end["error"]
        except (ValueError, LookupError, TypeError, OverflowError):
            raise CorruptObject("the record of this stream's end is damaged.") from None

    def _wait(self, index: int) -> bool:
        """Sleep until the writer moves on. False if it has let go of the gate for good."""
        try:
            gate = system.open_descriptor(f"{self.folder}/gate", os.O_RDONLY, inherit=False)
        except FileNotFoundError:
            self._refuse_if_gone()
            raise CorruptObject("this stream's chunks are not in this store. Write them to it.") from None
        try:
            if self.has(index) or index < self.dropped():  # this may already be the gate of a later chunk
                return True
            fcntl.flock(gate, fcntl.LOCK_SH)
            return not os.fstat(gate).st_nlink
        finally:
            system.close_descriptor(gate)

    @contextlib.contextmanager
    def cursor(self, sharers: int) -> Iterator[Callable[[int], object]]:
        """A function that tells the writer of a bounded stream how far a reader is."""
        path = f"{self.folder}/reader.{os.urandom(8).hex()}"

        def attach(_: Ledger) -> int | None:
            if self.dropped():
                return None
            _write_file(path, _CURSOR.pack(0, sharers))
            return _locked(path, fcntl.LOCK_SH)

        with self._explained():
            descriptor = mutex.change(self.directory, attach)
        if descriptor is None:
            raise self._lost(0)
        try:
            yield lambda index: os.pwrite(descriptor, _COUNT.pack(index), 0)
        finally:
            system.close_descriptor(descriptor)


class JournalWriter(Journal):
    def __init__(self, directory: Directory, stream: ObjectID) -> None:
        super().__init__(directory, stream)
        self.count = 0
        self.has_readers = False  # when `drop_consumed` last looked
        self._gate: int | None = None
        self._cursors: set[str] = set()
        self._readers_gone = Fraction()

    def create(self) -> None:
        """Under the mutex. The end has its space from the start, so that a full store can be reported."""
        os.mkdir(self.folder, 0o700)
        _write_file(f"{self.folder}/end.new", b" " * _END_SIZE)
        _write_file(f"{self.folder}/dropped", _COUNT.pack(0))
        self._pass_gate(lambda: None)
        self.directory.sync(self.folder)
        self.directory.sync(self.directory.kids)

    def append(self, chunk: ObjectID) -> None:
        """`chunk` is retired, and held by the caller."""

        def link(_: Ledger) -> None:
            os.link(f"{self.directory.retired}/{chunk}", f"{self.folder}/{chunk}", follow_symlinks=False)
            os.symlink(chunk, self._link(self.count))
            self.count += 1

        with self._explained():
            self._pass_gate(lambda: mutex.change(self.directory, link))

    def _pass_gate(self, change: Callable[[], None]) -> None:
        new = f"{self.folder}/gate.new"
        gate = _locked(new, fcntl.LOCK_EX)
        try:
            change()
            os.rename(new, f"{self.folder}/gate")
            gate, self._gate = self._gate, gate  # type: ignore[assignment]
        finally:
            if gate is not None:
                system.close_descriptor(gate)

    def end(self, error: str | None) -> None:
        with contextlib.ExitStack() as stack:
            stack.callback(self.let_go)
            stack.enter_context(self._explained())
            self.directory.sync(self.folder)
            record = dump_json({"chunks": self.count, "error": error and error[:600]})
            _write_file(f"{self.folder}/end.new", record, sync=not self.directory.home.in_memory)
            os.rename(f"{self.folder}/end.new", f"{self.folder}/end")
            self.directory.sync(self.folder)

    def let_go(self) -> None:
        gate, self._gate = self._gate, None
        if gate is not None:
            system.close_descriptor(gate)

    def drop_consumed(self, readers: int) -> tuple[int, bool]:
        """Free what every reader has passed. Returns how many are dropped, and whether all readers left."""

        def drop(ledger: Ledger) -> tuple[int, bool]:
            first = self.dropped()
            if not first:  # no reader can start later, and a listing takes time for each chunk that is kept
                self._refuse_if_gone()
                self._cursors = {entry for entry in entries(self.folder) if entry.startswith("reader.")}
            positions, started = self._positions()
            self.has_readers = bool(positions)
            if started < readers or not positions:
                return first, started >= readers
            stop = max(first, min(positions))
            _write_file(f"{self.folder}/dropped", _COUNT.pack(stop))
            for index in range(first, stop):
                if chunk := names.linked_id(self._link(index)):
                    system.remove(self._link(index))
                    system.remove(f"{self.folder}/{chunk}")
                    pool.keep(self.directory, ledger, chunk)
                    lifetime.reap(self.directory, ledger, chunk)
            return stop, False

        with self._explained():
            return mutex.change(self.directory, drop)

    def _positions(self) -> tuple[list[int], Fraction]:
        """Of the readers that are alive, and how many have ever started."""
        positions, alive = [], Fraction()
        for entry in list(self._cursors):
            path = f"{self.folder}/{entry}"
            record = _read_file(path) or b""
            position, sharers = _CURSOR.unpack(record) if len(record) == _CURSOR.size else (0, 0)
            share = Fraction(1, sharers) if sharers else Fraction()
            if lifetime.remove_if_unheld(path):
                self._cursors.remove(entry)
                self._readers_gone += share
            else:
                positions.append(position)
                alive += share
        return positions, alive + self._readers_gone
