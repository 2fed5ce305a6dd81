"""Every change that a client asks for: publishing a file, deleting one, collecting garbage."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from crossdock._errors import ObjectNotFound
from crossdock._node import ID_PATTERN, ObjectID
from crossdock._store import lifetime, mutex, names, pool, reading, space, system
from crossdock._store.directory import Directory, Place
from crossdock._store.header import Header
from crossdock._store.ledger import Ledger
from crossdock._store.mapping import whole_pages
from crossdock._store.repair import repair
from crossdock._store.staging import Staged, spare_for
from crossdock._store.writing import Image

T = TypeVar("T")


class Removed(NamedTuple):
    """An object that was deleted or replaced, and the plugin that has to be told of it."""

    id: ObjectID
    keeper: str | None


def write(directory: Directory, image: Image, commit: Callable[[Staged], T], *, optional: bool = False) -> T:
    """Write `image` to a new file, outside the mutex, and hand that file to `commit`."""
    spare = spare_for(directory, image.size)

    def attempt(place: Place) -> T:
        nonlocal spare
        staged, spare = spare or Staged(directory, place), None
        try:
            image.write(staged.descriptor, in_memory=place.in_memory)
            staged.sync()
            return commit(staged)
        finally:
            staged.close()

    return space.with_room(directory, image.size, attempt, optional=optional, ask_first=spare is None)


def put(directory: Directory, image: Image, prepare: Callable[[], None] | None = None) -> Removed | None:
    return write(directory, image, lambda staged: publish(directory, image, staged, prepare))


def put_unlisted(directory: Directory, image: Image) -> reading.OpenFile:
    """The new object is born retired, so it lasts only while it is held."""

    def work(staged: Staged, ledger: Ledger) -> reading.OpenFile:
        _admit(directory, ledger, image, staged)
        try:
            _link_children(directory, image)
            link_file(directory, directory.retired, image.id, staged)
        except BaseException:
            _take_back(directory, directory.retired, image.id)
            raise
        if not staged.place.spilled:
            ledger.used += whole_pages(image.size)
        return reading.open_new(directory, image.id)

    return write(directory, image, lambda staged: mutex.change(directory, functools.partial(work, staged)))


def _admit(directory: Directory, ledger: Ledger, image: Image, staged: Staged) -> None:
    lifetime.sweep_if_due(directory, ledger)
    if not staged.place.spilled:
        space.check_room(directory, ledger, image.size, optional=False)


def publish(
    directory: Directory, image: Image, staged: Staged, prepare: Callable[[], None] | None = None
) -> Removed | None:
    """Make a written file visible. `prepare()` may add to the object's folder in `kids/` first."""
    return mutex.change(directory, lambda ledger: _publish(directory, ledger, image, staged, prepare))


def swap(
    directory: Directory, image: Image, present: ObjectID | None
) -> tuple[reading.OpenFile, Removed | None] | None:
    """Put and hold `image`, but only if its name still has the version `present`, or still has none."""
    assert image.name is not None
    name = image.name

    def work(staged: Staged, ledger: Ledger) -> tuple[reading.OpenFile, Removed | None] | None:
        linked = names.linked_id(directory.name_path(name))
        if (linked if linked and os.path.lexists(f"{directory.objects}/{linked}") else None) != present:
            return None
        removed = _publish(directory, ledger, image, staged, None)
        return reading.open_new(directory, image.id, directory.objects), removed

    return write(directory, image, lambda staged: mutex.change(directory, functools.partial(work, staged)))


def _publish(
    directory: Directory, ledger: Ledger, image: Image, staged: Staged, prepare: Callable[[], None] | None
) -> Removed | None:
    """Each step is on the disk before the one that relies on it."""
    if image.id_is_given and (path := directory.path_of(image.id)):
        if path.startswith(directory.retired):
            raise ObjectNotFound(f"{image.id} has been deleted here, and an id is not used twice.")
        return None
    _admit(directory, ledger, image, staged)
    name_path = None if image.name is None else directory.name_path(image.name)
    replaced = None if name_path is None else names.linked_id(name_path)
    try:
        _link_children(directory, image)
        if prepare is not None:
            prepare()
        if name_path is not None:
            os.symlink(names.link_target(image.id), directory.aside)
        link_file(directory, directory.objects, image.id, staged)
        if name_path is not None:
            os.rename(directory.aside, name_path)
    except BaseException:
        if name_path is None or names.linked_id(name_path) != image.id:
            _take_back(directory, directory.objects, image.id)
        raise
    if not staged.place.spilled:
        ledger.used += whole_pages(image.size)
    if name_path is not None:
        directory.sync(directory.names)
    if replaced is None or not lifetime.retire(directory, replaced):
        return None
    return _reap(directory, ledger, replaced, names.header_at(f"{directory.retired}/{replaced}"))


def _reap(directory: Directory, ledger: Ledger, object_id: ObjectID, header: Header | None) -> Removed:
    pool.keep(directory, ledger, object_id)
    lifetime.reap(directory, ledger, object_id)
    return Removed(object_id, header and header.keeper())


def _link_children(directory: Directory, image: Image) -> None:
    if not image.children:
        return
    folder = f"{directory.kids}/{image.id}"
    os.mkdir(folder, 0o700)
    for child in image.children:
        path, links = _with_link_count(directory, child)
        os.link(path, f"{folder}/{child}", follow_symlinks=False)
        if os.lstat(path).st_nlink <= links:
            lifetime.rejoin(directory, child, path)
    directory.sync(folder)
    directory.sync(directory.kids)


def _with_link_count(directory: Directory, child: str) -> tuple[str, int]:
    for folder in (directory.retired, directory.objects):  # where there are thousands, they were staged
        try:
            return (path := f"{folder}/{child}"), os.lstat(path).st_nlink
        except FileNotFoundError:
            continue
    raise ObjectNotFound(f"the value refers to {child}, which is no longer in the store.")


def link_file(directory: Directory, folder: str, object_id: str, staged: Staged) -> None:
    path = f"{folder}/{object_id}"
    if staged.place.spilled:
        # The link comes first, so that repair can find the spilled file if we die before the rename.
        target, link = f"{staged.place.folder}/{object_id}", f"{directory.staging}/{object_id}"
        os.symlink(target, link)
        staged.move_to(target)
        system.sync_directory(staged.place.folder)
        os.rename(link, path)
    else:
        staged.move_to(path)
    directory.sync(folder)


def _take_back(directory: Directory, folder: str, object_id: str) -> None:
    system.remove(directory.aside)
    lifetime.remove_file(f"{directory.staging}/{object_id}")
    lifetime.remove_file(f"{folder}/{object_id}")
    lifetime.unlink_children(directory, object_id)


def delete(directory: Directory, reference: str) -> Removed | None:
    """None if there was no such object. A damaged one can be deleted like any other."""

    def work(ledger: Ledger) -> Removed | None:
        is_id = ID_PATTERN.fullmatch(reference)
        object_id = ObjectID(reference) if is_id else names.linked_id(directory.name_path(reference))
        if object_id is None or not lifetime.retire(directory, object_id):
            return None
        header = names.header_at(f"{directory.retired}/{object_id}")
        name = names.name_in(header) if is_id else reference
        directory.sync(directory.objects)  # before the name goes, which repair would otherwise restore
        if name is not None and names.linked_id(directory.name_path(name)) == object_id:
            os.unlink(directory.name_path(name))
        return _reap(directory, ledger, object_id, header)

    return space.renewing(directory, lambda: mutex.change(directory, work))


def collect(directory: Directory) -> int:
    """Repair, sweep, and drop unused derived objects. Returns the bytes freed."""

    def work(ledger: Ledger) -> int:
        before = ledger.used
        repair(directory, ledger)
        lifetime.evict_derived(directory, ledger)
        return max(before - ledger.used, 0)

    with contextlib.suppress(OSError):
        directory.remove_spills_of_earlier_boots()
    return space.renewing(directory, lambda: mutex.change(directory, work))
