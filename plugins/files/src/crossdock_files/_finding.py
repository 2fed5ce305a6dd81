"""From paths, folders, globs and URLs to a list of files."""

from __future__ import annotations

import errno
import fnmatch
import os
import re
import urllib.parse
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import crossdock as cd
from crossdock_files import _table_logs, _urls
from crossdock_files._errors import log
from crossdock_files._files import File
from crossdock_files._places import Disk, Place, Remote, is_data

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def as_text(path: object) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise cd.ArgumentTypeError(f"a path is text or a pathlib.Path, not a {type(path).__name__}.")
    return os.fsdecode(path)


def find(paths: Paths, storage_options: dict[str, Any] | None) -> list[File]:
    listed = isinstance(paths, Iterable) and not isinstance(paths, str | bytes)
    files: list[File] = []
    named: list[tuple[Place, str]] = []
    for given in map(as_text, paths if listed else [paths]):  # type: ignore[arg-type]
        place, path = _located(given, storage_options)
        name = _urls.public(given) if isinstance(place, Remote) else path
        if isinstance(place, Remote) and _urls.is_http(path):  # a query is no glob, and there are no folders
            files.append(place.file(path, name))
        elif place.is_one_file(path):
            files.append(place.file(path, name) if isinstance(place, Remote) else place.file(path))
            named.append((place, path))
        elif found := _several(place, path):
            files += found
        else:
            raise FileNotFoundError(errno.ENOENT, "No file matches", name)
    if not files:
        raise cd.ArgumentValueError("the list of paths is empty.")
    if len(named) > 1:  # as a shell makes of a glob
        _table_logs.point_out(*named[0])
    return files


def _located(path: str, storage_options: dict[str, Any] | None) -> tuple[Place, str]:
    if _urls.is_url(path):
        system, path = _urls.file_system(path, storage_options)
        if not _urls.is_local(system):
            return Remote(system), path
    return Disk(), path if os.path.lexists(path) else os.path.expanduser(path)


def _several(place: Place, path: str) -> list[File]:
    root = path
    while root.strip("/") and not place.is_folder(root):
        root = os.path.dirname(root)
    pattern = path[len(root) :].lstrip("/")
    spelt = [part for part in pattern.split("/") if not is_data(part)]

    def is_wanted(name: str) -> bool:
        """A hidden name counts only where the pattern asks for hidden names, as _* does."""
        hidden = (part for part in name[len(root) :].split("/") if not is_data(part))
        return all(any(fnmatch.fnmatchcase(part, each) for each in spelt) for part in hidden)

    matches = place.matching(root, pattern) if pattern else {root: True}
    found = [name for name, is_folder in matches.items() if not is_folder]
    folders = [] if any(map(is_wanted, found)) else [name for name in matches if matches[name]]
    folders = list(filter(is_wanted, folders))
    found += [name for folder in folders for name in place.below(folder)]
    names = set(filter(is_wanted, found))
    _point_out_hidden(place, [name for name in found if is_wanted(os.path.dirname(name))], names)
    plain, logged = _table_logs.current(place, names, folders)
    files = {name: _with_keys(place.file(name), name[len(root) :]) for name in plain}
    for name, (table, file) in logged.items():  # the log has the keys of the folders inside its table
        top = place.absolute(root).rstrip("/")
        files[name] = _with_keys(file, f"{table[len(top) :]}/" if table.startswith(f"{top}/") else "")
    return [files[name] for name in sorted(files, key=_natural)]


def _point_out_hidden(place: Place, found: Iterable[str], wanted: set[str]) -> None:
    """_old.csv beside new.csv is no marker of a job."""
    suffixes = {os.path.splitext(name)[1] for name in wanted} - {""}
    left = [name for name in found if name not in wanted and os.path.basename(name).startswith("_")]
    if left := [place.shown(name) for name in left if os.path.splitext(name)[1] in suffixes]:
        log.warning(
            f"a folder or a wildcard leaves out names that start with '_', here {cd.shortlist(left, 3)}. "
            "To read them too, add them to a list of paths."
        )


def _natural(name: str) -> tuple[list[Any], str]:
    """Numbers count by their value, so that part-2 comes before part-10."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name


def _with_keys(file: File, relative: str) -> File:
    for folder in relative.split("/")[:-1]:
        key, equals, value = map(urllib.parse.unquote, folder.partition("="))
        if key and equals:
            file.keys[key] = None if value == _HIVE_NULL else value
    return file
