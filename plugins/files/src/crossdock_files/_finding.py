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
from crossdock_files._files import File
from crossdock_files._places import Place, Remote, is_own, located

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def as_text(path: object) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise cd.ArgumentTypeError(f"a path is text or a pathlib.Path, not a {type(path).__name__}.")
    return os.fsdecode(path)


def find(
    paths: Paths, format: object, storage_options: dict[str, Any] | None, ignore_log: bool
) -> list[File]:
    if not isinstance(ignore_log, bool):
        raise cd.ArgumentTypeError(f"ignore_log= takes True or False, not {ignore_log!r:.80}.")
    listed = isinstance(paths, Iterable) and not isinstance(paths, str | bytes)
    files: list[File] = []
    named: dict[object, tuple[Place, list[str]]] = {}  # by file system
    left_out: list[str] = []
    for given in map(as_text, paths if listed else [paths]):  # type: ignore[arg-type]
        place, path = located(given, storage_options)
        if format in ("lines", "files"):  # which take any file, whatever its name
            place.is_data = is_own
        if isinstance(place, Remote) and _urls.is_http(path):  # a query is no glob, and there are no folders
            files.append(place.file(path, given))
        elif place.is_one_file(path):
            files.append(place.file(path, given) if isinstance(place, Remote) else place.file(path))
            named.setdefault(getattr(place, "system", None), (place, []))[1].append(path)
        elif found := _several(place, path, ignore_log, left_out):
            files += found
        else:
            raise FileNotFoundError(errno.ENOENT, "No file matches", cd.shown_url(given))
    if not files:
        raise cd.ArgumentValueError("the list of paths is empty.")
    taken = {file.name for file in files} | {
        place.shown(name) for place, names in named.values() for name in names
    }
    if lost := sorted(set(left_out) - taken):
        raise cd.ConversionError(
            f"a folder or a wildcard leaves out names that start with '_', but {cd.shortlist(lost, 3)} may "
            "be data. To read such files, add them to a list of paths. To leave them out, end the path in "
            "'[!_]*', or in '**/[!_]*' for the folders below too."
        )
    for place, names in named.values():
        if len(names) > 1 and not ignore_log:  # as a shell makes of a glob
            _table_logs.refuse_outdated(place, names)
    return files


def _several(place: Place, path: str, ignore_log: bool, left_out: list[str]) -> list[File]:
    """`left_out` gets the hidden files that look like data."""
    root = path
    while root.strip("/") and not place.is_folder(root):
        root = os.path.dirname(root)
    pattern = path[len(root) :].lstrip("/")
    spelt = [part for part in pattern.split("/") if not place.is_data(part)]

    def is_wanted(name: str) -> bool:
        """A hidden name counts only where the pattern asks for hidden names, as _* does."""
        hidden = (part for part in name[len(root) :].split("/") if not place.is_data(part))
        return all(any(fnmatch.fnmatchcase(part, each) for each in spelt) for part in hidden)

    matches = place.matching(root, pattern) if pattern else {root: True}
    found = [name for name, is_folder in matches.items() if not is_folder]
    folders = [] if any(map(is_wanted, found)) else [name for name in matches if matches[name]]
    folders = list(filter(is_wanted, folders))
    found += [name for folder in folders for name in place.below(folder)]
    names = set(filter(is_wanted, found))
    plain, logged = (list(names), {}) if ignore_log else _table_logs.current(place, names, folders)
    left_out += _like_data(place, [name for name in found if is_wanted(os.path.dirname(name))], names)
    files = {name: _with_keys(place.file(name), name[len(root) :]) for name in plain}
    top = place.absolute(root).rstrip("/")
    for name, (table, file) in logged.items():  # Delta's log has the keys of the folders inside its table
        inside = f"{table}/" if file.entry else os.path.join(place.absolute(os.path.dirname(name)), "")
        files[name] = _with_keys(file, inside[len(top) :] if inside.startswith(f"{top}/") else "")
    return [files[name] for name in sorted(files, key=_natural)]


def _like_data(place: Place, found: Iterable[str], wanted: set[str]) -> list[str]:
    """_old.csv beside new.csv is no marker of a job."""
    suffixes = {os.path.splitext(name)[1] for name in wanted} - {""}
    left = [name for name in found if name not in wanted and os.path.basename(name).startswith("_")]
    return [place.shown(name) for name in left if os.path.splitext(name)[1] in suffixes]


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
