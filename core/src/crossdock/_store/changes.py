"""Every change that a client asks for: publishing a file, deleting one, collecting garbage."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from typing import TypeVar

from crossdock._errors import ObjectNotFound
from crossdock._node import ID_PATTERN, ObjectID
from crossdock._store import lifetime, mutex, names, space, system
from crossdock._store.directory import Directory, Place
from crossdock._store.ledger import Ledger
from crossdock._store.mapping import whole_pages
from crossdock._store.repair import repair
from crossdock._store.staging import Staged
from crossdock._store.writing import Image

T = TypeVar("T")


def write(directory: Directory, image: Image, commit: Callable[[Staged], T], *, optional: bool = False) -> T:
    """Write `image` to a new file, outside the mutex, and hand that file to `commit`."""

    def attempt(place: Place) -> T:
        staged = Staged(directory, place)
        try:
            image.write(staged.descriptor, in_memory=place.in_memory)
            staged.sync()
            return commit(staged)
        finally:
            staged.close()

    return space.with_room(directory, image.size, attempt, optional=optional)


def put(directory: Directory, image: Image) -> ObjectID:
    write(directory, image, lambda staged: publish(directory, image, staged))
    return image.id


def publish(directory: Directory, image: Image, staged: Staged) -> None:
    """Make a written file visible. Each step is on the disk before the one that relies on it."""

    def work(ledger: Ledger) -> None:
        lifetime.sweep_if_due(directory, ledger)
        if not staged.place.spilled:
            space.check_room(directory, ledger, image.size, optional=False)
        name_path = None if image.name is None else directory.name_path(image.name)
        replaced = None if name_path is None else names.linked_id(name_path)
        try:
            _link_children(directory, image)
            if name_path is not None:
                os.symlink(names.link_target(image.id), directory.aside)
            _link_file(directory, image.id, staged)
            if name_path is not None:
                os.rename(directory.aside, name_path)
        except BaseException:
            if name_path is None or names.linked_id(name_path) != image.id:
                _take_back(directory, image.id)
            raise
        if not staged.place.spilled:
            ledger.used += whole_pages(image.size)
        if name_path is not None:
            directory.sync(directory.names)
        if replaced is not None and lifetime.retire(directory, replaced):
            lifetime.reap(directory, ledger, replaced)

    mutex.change(directory, work)


def _link_children(directory: Directory, image: Image) -> None:
    if not image.children:
        return
    folder = f"{directory.kids}/{image.id}"
    os.mkdir(folder, 0o700)
    for child in image.children:
        path = directory.path_of(child)
        if path is None:
            raise ObjectNotFound(f"the value refers to {child}, which is no longer in the store.")
        os.link(path, f"{folder}/{child}", follow_symlinks=False)
    directory.sync(folder)
    directory.sync(directory.kids)


def _link_file(directory: Directory, object_id: str, staged: Staged) -> None:
    path = f"{directory.objects}/{object_id}"
    if staged.place.spilled:
        # The link comes first, so that repair can find the spilled file if we die before the rename.
        target, link = f"{staged.place.folder}/{object_id}", f"{directory.staging}/{object_id}"
        os.symlink(target, link)
        staged.move_to(target)
        system.sync_directory(staged.place.folder)
        os.rename(link, path)
    else:
        staged.move_to(path)
    directory.sync(directory.objects)


def _take_back(directory: Directory, object_id: str) -> None:
    system.remove(directory.aside)
    lifetime.remove_file(f"{directory.staging}/{object_id}")
    lifetime.remove_file(f"{directory.objects}/{object_id}")
    lifetime.unlink_children(directory, object_id)


def delete(directory: Directory, reference: str) -> bool:
    """False if there was no such object. A damaged one can be deleted like any other."""

    def work(ledger: Ledger) -> bool:
        if ID_PATTERN.fullmatch(reference):
            object_id: str | None = reference
            name = names.name_at(f"{directory.objects}/{reference}")
        else:
            object_id, name = names.linked_id(directory.name_path(reference)), reference
        if object_id is None or not lifetime.retire(directory, object_id):
            return False
        directory.sync(directory.objects)  # before the name goes, which repair would otherwise restore
        if name is not None and names.linked_id(directory.name_path(name)) == object_id:
            os.unlink(directory.name_path(name))
        lifetime.reap(directory, ledger, object_id)
        return True

    return _change(directory, work)


def collect(directory: Directory) -> int:
    """Repair, sweep, and drop unused derived objects. Returns the bytes freed."""

    def work(ledger: Ledger) -> int:
        before = ledger.used
        repair(directory, ledger)
        lifetime.evict_derived(directory, ledger)
        return max(before - ledger.used, 0)

    with contextlib.suppress(OSError):
        directory.remove_spills_of_earlier_boots()
    return _change(directory, work)


def _change(directory: Directory, work: Callable[[Ledger], T]) -> T:
    try:
        return mutex.change(directory, work)
    except OSError as error:
        raise space.unwritable(directory, error) from None
