"""An object whose one buffer is filled in place, then sealed."""

from __future__ import annotations

import fcntl
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

from crossdock._errors import StoreFull
from crossdock._kernel.buffers import LazyBuffer
from crossdock._node import Node
from crossdock._store import changes, handles, mutex, space, system, writing
from crossdock._store.directory import Directory, Place
from crossdock._store.mapping import Mapping
from crossdock._store.staging import Staged


class _InPlace(LazyBuffer):
    """Stands for the buffer in the layout, before it has any memory."""

    view: memoryview

    def __init__(self, nbytes: int) -> None:
        self.nbytes = nbytes

    def parts(self, start: int, stop: int) -> Iterator[memoryview]:
        yield self.view[start:stop]


class Reservation:
    def __init__(
        self, directory: Directory, name: str | None, nbytes: int, node: Callable[[Any], Node]
    ) -> None:
        """`node(buffer)` is the Node to store around a buffer of `nbytes`."""
        buffer = _InPlace(nbytes)
        self._directory = directory
        self._owner = os.getpid()
        self._image = image = writing.Image(handles.encode(node(buffer), directory), name)
        self.id = image.id

        def attempt(place: Place) -> tuple[Staged, Mapping]:
            staged = Staged(directory, place)
            try:
                # Forked children inherit this lock with the mapping, which is how `seal` notices them.
                fcntl.flock(staged.descriptor, fcntl.LOCK_SH)
                return staged, writing.reserve(staged.descriptor, image.size, in_memory=place.in_memory)
            except BaseException:
                os.ftruncate(staged.descriptor, 0)  # the traceback may keep the mapping
                staged.close()
                raise

        self._staged, self._mapping = space.with_room(directory, image.size, attempt)
        self.view = buffer.view = self._mapping.view()[image.data_start :]

    @property
    def in_forked_child(self) -> bool:
        return os.getpid() != self._owner

    def seal(self) -> changes.Removed | None:
        """Publish what is in the buffer. Views of it stay valid, and from now on write privately."""
        directory, image, staged = self._directory, self._image, self._staged
        writer = os.dup(staged.descriptor)
        try:
            staged.replace_descriptor(staged.reopen())
            self._mapping.make_private(staged.descriptor)
            image.write_head(writer, in_memory=staged.place.in_memory)
            staged.sync()

            def no_other_writer(_: object) -> bool:  # under the mutex, or a sweep could remove a .part file
                nonlocal writer
                closing, writer = writer, -1
                os.close(closing)
                alone = system.try_lock(staged.descriptor, fcntl.LOCK_EX)
                fcntl.flock(staged.descriptor, fcntl.LOCK_SH)
                return alone

            if mutex.change(directory, no_other_writer):
                try:
                    replaced = changes.publish(directory, image, staged)
                except StoreFull:  # others have used up the limit meanwhile; a copy may still spill
                    pass
                else:
                    self._mapping.on_release = functools.partial(mutex.release, directory, image.id)
                    return replaced
            return changes.put(directory, image)
        except FileNotFoundError:  # the store has been removed meanwhile, but the values are still mapped
            return changes.put(directory, image)
        except OSError as error:
            raise space.unwritable(directory, error) from error.__cause__
        finally:
            if writer >= 0:
                os.close(writer)
            staged.close()

    def discard(self) -> None:
        self._staged.close()
