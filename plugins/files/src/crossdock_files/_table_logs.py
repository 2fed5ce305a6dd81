"""Tables whose log says which of their files count. Their folders still hold the rows that were deleted."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import crossdock as cd
from crossdock_files import _spark_streams
from crossdock_files._files import File
from crossdock_files._places import Place, is_data

_DELTA = "a Delta Lake table"
_SPARK_STREAM = "the output of a Spark stream"
_MARKED_BY = {"_delta_log": _DELTA, ".hoodie": "a Hudi table", "_spark_metadata": _SPARK_STREAM}
_HIVE_CHANGES = re.compile(r"(delete_)?delta_\d{7,}_\d{7,}(_v?\d+)*")
_ICEBERG_VERSION = re.compile(r"(v\d+|\d{5,}-[0-9a-f-]+)(\.gz)?\.metadata\.json")
_DATA_FILE = re.compile(r".*\.(parquet|orc|avro)|[^.]*|part-\d+-.*")
_FORBIDDEN = re.compile(r"(?i)forbidden|denied|authoriz")  # each file system says so its own way


class _Table(NamedTuple):
    root: str
    kind: str


def current(
    place: Place, names: Collection[str], folders: Collection[str]
) -> tuple[list[str], dict[str, tuple[str, File]]]:
    """Of some files: the names of those that no log rules, and those that count, each with its table's root.

    `folders` are wanted whole. Of a table in one of them, all that its log lists is read, found or not.
    """
    table_around = _finder(place)
    absolute = functools.cache(place.absolute)
    wholes = {absolute(folder): folder for folder in folders}
    members: dict[_Table, dict[str, str]] = {
        table: {} for whole in wholes if (table := table_around(whole)) and table.root == whole
    }
    members |= _members(names, table_around, absolute)
    ruled = {name for found in members.values() for name in found.values()}
    plain, logged = [name for name in names if name not in ruled], {}
    for table, found in members.items():
        is_whole = any(f"{table.root}/".startswith(f"{whole.rstrip('/')}/") for whole in wholes)
        for path, file in _files(place, table, None if is_whole else found).items():
            logged[found.get(path, path)] = table.root, file
        if is_whole:  # such as a README
            plain = [name for name in plain if table_around(absolute(os.path.dirname(name))) != table]
    return plain, logged


def refuse_outdated(place: Place, names: Collection[str]) -> None:
    """Files that are named one by one are read as they are, so each of their rows must count."""
    for table, found in _members(names, _finder(place), functools.cache(place.absolute)).items():
        counting = _files(place, table, found)
        for path, name in found.items():
            if path not in counting or ((entry := counting[path].entry) and entry.kept is not None):
                raise cd.ConversionError(
                    f"{_described(place, table)} {place.shown(name)!r} has rows that do not. Pass the "
                    "folder, or ignore_log=True to read these files as they are."
                )


def _members(
    names: Collection[str], table_around: Callable[[str], _Table | None], absolute: Callable[[str], str]
) -> dict[_Table, dict[str, str]]:
    """For each table, the names that lie in it by their absolute paths."""
    members: dict[_Table, dict[str, str]] = {}
    for name in names:
        folder, base = os.path.split(name)
        if _DATA_FILE.fullmatch(base) and (table := table_around(absolute(folder))):
            members.setdefault(table, {})[os.path.join(absolute(folder), base)] = name
    return members


def _files(place: Place, table: _Table, only: Collection[str] | None) -> dict[str, File]:
    """The files that count by their paths, or those of them that are in `only`."""
    if table.kind == _SPARK_STREAM:
        return _spark_streams.files(place, table.root, only)
    if table.kind != _DELTA:
        raise cd.ConversionError(
            f"{_described(place, table)} Its folder also holds deleted and replaced rows, and crossdock "
            "cannot read its log. Read it with its own library and put the result, or pass a list of "
            "its current files with ignore_log=True."
        )
    from crossdock_files import _delta

    return _delta.files(place, table.root, only)


def _described(place: Place, table: _Table) -> str:
    return f"{place.shown(table.root)!r} is {table.kind}, whose log says which of its files count."


def _finder(place: Place) -> Callable[[str], _Table | None]:
    @functools.cache
    def table_around(folder: str) -> _Table | None:
        above, name = os.path.split(folder)
        if _HIVE_CHANGES.fullmatch(name):
            return _Table(above, "a transactional Hive table")
        if kind := _kind(place, folder):
            return _Table(folder, kind)
        # A hidden folder of a table, such as its _change_data, is not part of its rows.
        if above == folder or not is_data(name) or (not above and not place.has_one_root):
            return None
        return table_around(above)

    return table_around


def _kind(place: Place, folder: str) -> str | None:
    def has(name: str) -> bool:
        try:
            return place.is_folder(os.path.join(folder, name))
        except (
            OSError
        ) as error:  # the user may not list the folders above. Any other failure could hide a log
            if isinstance(error, PermissionError) or _FORBIDDEN.search(error.strerror or ""):
                return False
            raise

    for name, kind in _MARKED_BY.items():
        if has(name):
            return kind
    with contextlib.suppress(PermissionError):
        notes = place.entries(os.path.join(folder, "metadata")) if has("metadata") else []
        if any(_ICEBERG_VERSION.match(os.path.basename(path)) for path, _ in notes):
            return "an Iceberg table"
    return "a Paimon table" if has("snapshot") and has("manifest") and has("schema") else None
