"""What a store holds, from the headers alone."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import itertools
import operator
import os
import warnings
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from crossdock._errors import CorruptObject
from crossdock._kernel.display import TitledTable, counted, size_text, without_empty_columns
from crossdock._kernel.showing import shape_text
from crossdock._node import ID_PATTERN, ObjectID
from crossdock._store import mutex, names, reading
from crossdock._store.directory import Directory, ids_in
from crossdock._store.header import Header

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Entry:
    """One stored object. `nbytes` is the size of its own file."""

    id: ObjectID
    name: str | None
    typename: str
    nbytes: int
    created: datetime
    total_nbytes: int = 0
    """With all that it holds in this store: its partitions, its chunks, or its source."""
    source: str | None = None
    """Of a view: the name of its first source while that has one, or else its id."""
    shape: tuple[int, ...] | None = None
    """Of a container, its length."""
    size: int = 0
    """What a listing shows: `total_nbytes` or, of a view, only the bytes that it adds to its sources."""


class Listing(list[Entry]):
    """A list that shows itself as a table. `in` takes a name or an id too."""

    def __contains__(self, wanted: object) -> bool:
        return wanted is not None and any(wanted in (entry, entry.name, entry.id) for entry in self)

    def table(self, title: str) -> TitledTable:
        title, header = (
            title + counted(len(self), "object"),
            ("name", "type", "shape", "size", "age", "source"),
        )
        return without_empty_columns(title, header, list(map(_line, self)))

    def __repr__(self) -> str:
        return self.table("").text() if self else "[]"

    def _repr_html_(self) -> str:
        return self.table("").html()


def _line(entry: Entry) -> tuple[str, ...]:
    name, kind = entry.id if entry.name is None else entry.name, entry.typename.removeprefix("crossdock::")
    return (
        name,
        kind,
        shape_text(entry.shape),
        size_text(entry.size),
        age_text(entry.created),
        _source_text(entry),
    )


def _source_text(entry: Entry) -> str:
    """A source that has no name may be in no other line, so its size is told here."""
    if entry.source is None or not ID_PATTERN.fullmatch(entry.source):
        return entry.source or ""
    return f"{entry.source} ({size_text(entry.total_nbytes)} with it)"


def age_text(created: datetime) -> str:
    seconds = max((datetime.now(UTC) - created).total_seconds(), 0)
    units = ((86400, "d"), (3600, "h"), (60, "min"))
    length, unit = next((each for each in units if seconds >= 2 * each[0]), (1, "s"))
    return f"{int(seconds // length)} {unit}"


def list_entries(directory: Directory, pattern: str) -> Listing:
    has_wildcard = any(sign in pattern for sign in "*?[")
    by_name: dict[str, Entry] = {}
    one = (
        None if has_wildcard else reading.look_up(directory, pattern, functools.partial(entry_of, directory))
    )
    for entry in _all(directory) if has_wildcard else [one]:
        if isinstance(entry, str):
            warnings.warn(entry, RuntimeWarning, stacklevel=3)
        elif entry is not None:
            key = entry.id if entry.name is None else entry.name
            # A writer that died in a replace leaves both versions until the next change repairs it.
            if key not in by_name or names.linked_id(directory.name_path(key)) == entry.id:
                by_name[key] = entry
    matches = fnmatch.fnmatchcase if has_wildcard else operator.eq
    matching = [entry for key, entry in by_name.items() if matches(key, pattern)]
    return Listing(sorted(matching, key=lambda entry: (entry.created, entry.id)))


def _all(directory: Directory) -> list[Entry | str | None]:
    # Most headers are read without the mutex. Only what has been put since is read under it.
    read = {object_id: entry_of(directory, object_id) for object_id in ids_in(directory.objects)}
    return mutex.while_unchanged(
        directory, lambda: [read.get(each) or entry_of(directory, each) for each in ids_in(directory.objects)]
    )


def entry_of(directory: Directory, object_id: ObjectID) -> Entry | str | None:
    """Or what is wrong with the object, or None if it is gone."""
    path = f"{directory.objects}/{object_id}"
    try:
        try:
            header = names.read_header_at(path)
        except FileNotFoundError:
            reading.refuse_lost_spill(path)
            return None
        name, typename = header.name_and_typename()
    except CorruptObject as error:
        return f"{object_id} is not listed: {error}"
    return Entry(object_id, name, typename, header.size, time_of(header))


def time_of(header: Header) -> datetime:
    return _EPOCH + timedelta(microseconds=header.created_ns // 1000)


def some_names(directory: Directory, most: int = 200) -> list[str]:
    """Names to offer in an error message, at a cost that does not grow with the store."""
    with contextlib.suppress(FileNotFoundError), os.scandir(directory.names) as links:
        return sorted(filter(None, (names.name_at(link.path) for link in itertools.islice(links, most))))
    return []
