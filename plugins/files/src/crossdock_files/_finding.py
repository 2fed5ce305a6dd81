"""From paths, folders, globs and URLs to a list of files."""

from __future__ import annotations

import errno
import functools
import glob
import os
import re
import shutil
import stat
import urllib.parse
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import crossdock as cd
from crossdock_files._errors import reason
from crossdock_files._files import File

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]

_WILDCARD = re.compile(r"[*?[]")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def as_text(path: object) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise cd.ArgumentTypeError(f"a path is text or a pathlib.Path, not a {type(path).__name__}.")
    return os.fsdecode(path)


def is_url(path: str) -> bool:
    return re.match(r"(\w+::)*[a-zA-Z][\w+.-]+://", path) is not None


def base_name(path: str) -> str:
    """The last part of a path, or of a URL without its query or the archive that it lies in."""
    if re.match(r"https?://", path):
        path = urllib.parse.urlsplit(path).path
    elif is_url(path):
        path = path.partition("://")[2].partition("::")[0]
    return os.path.basename(path)


def file_system(url: str, storage_options: dict[str, Any] | None) -> tuple[Any, str]:
    import fsspec

    try:
        system, path = fsspec.core.url_to_fs(url, **(storage_options or {}))
    except (ImportError, ValueError) as error:
        raise cd.ArgumentValueError(f"cannot open {_public(url)!r}: {reason(error)}.") from error
    return system, path


def is_local(system: Any) -> bool:
    return "file" in system.protocol and hasattr(system, "auto_mkdir")


def find(paths: Paths, storage_options: dict[str, Any] | None) -> list[File]:
    listed = isinstance(paths, Iterable) and not isinstance(paths, str | bytes)
    files = []
    for path in map(as_text, paths if listed else [paths]):  # type: ignore[arg-type]
        files += _remote(path, storage_options) if is_url(path) else _local(path)
    if not files:
        raise cd.ArgumentValueError("the list of paths is empty.")
    return files


def _local(path: str) -> list[File]:
    if not os.path.lexists(path):
        path = os.path.expanduser(path)
    if os.path.isdir(path):
        root, names = path, _below(path)
    elif os.path.lexists(path) or not _WILDCARD.search(path):  # a name may have brackets of its own
        return [_local_file(path)]
    else:
        root = path
        while root and not os.path.isdir(root):
            root = os.path.dirname(root)
        matches = glob.glob(path[len(root) :].lstrip("/"), root_dir=root or None, recursive=True)
        found = [os.path.join(root, match) for match in matches]
        names = [name for name in found if not os.path.isdir(name)] or [
            name for folder in found for name in _below(folder)
        ]
    if not names:
        raise FileNotFoundError(errno.ENOENT, "No file matches", path)
    return [_with_keys(_local_file(name), name[len(root) :]) for name in _in_order(names)]


def _below(root: str) -> list[str]:
    def fail(error: OSError) -> None:
        raise error

    names = []
    for folder, folders, files in os.walk(root, onerror=fail, followlinks=True):
        folders[:] = filter(_is_data, folders)
        names += [os.path.join(folder, name) for name in filter(_is_data, files)]
    return names


def _local_file(path: str) -> File:
    status = os.stat(path)
    if stat.S_ISREG(status.st_mode):
        return File(path, status.st_size)

    def drain(target: str) -> None:
        with open(path, "rb") as pipe, open(target, "wb") as copy:
            shutil.copyfileobj(pipe, copy)

    return File(path, 0, drain)


def _remote(url: str, storage_options: dict[str, Any] | None) -> list[File]:
    system, path = file_system(url, storage_options)
    if is_local(system):
        return _local(path)

    def file(name: str, inner: str, size: int | None) -> File:
        return File(name, size or 0, functools.partial(_download, system, inner, name))

    if re.match(r"https?://", path):  # a question mark starts a query here, and there are no folders
        return [file(_public(url), path, None)]
    if system.isfile(path):
        return [file(_public(url), path, system.size(path))]
    if system.isdir(path):
        root = path
        found = system.find(path, detail=True)
        found = {name: info for name, info in found.items() if all(map(_is_data, _parts(name, root)))}
    else:
        root = _WILDCARD.split(path)[0].rpartition("/")[0]
        found = system.glob(path, detail=True)
        found = {name: info for name, info in found.items() if not name.rpartition("/")[2].startswith(".")}
    names = _in_order(name for name, info in found.items() if info["type"] != "directory")
    if not names:
        raise FileNotFoundError(errno.ENOENT, "No file matches", _public(url))
    return [
        _with_keys(file(system.unstrip_protocol(name), name, found[name]["size"]), name[len(root) :])
        for name in names
    ]


def _download(system: Any, path: str, name: str, target: str) -> None:
    try:
        system.get_file(path, target)
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, "No such file", name) from None
    except Exception as error:  # every file system has errors of its own, and some quote the whole URL
        problem = re.sub(r"\w+://[^\s'\"]+", lambda url: _public(url[0]), str(error) or type(error).__name__)
        raise OSError(f"cannot fetch {name!r}: {reason(OSError(problem))}.") from error


def _public(url: str) -> str:
    """A URL without the password or the signed query that a message must not show."""
    url = re.sub(r"(?<=://)[^/@]*:[^/@]*@", "", url)
    return url.partition("?")[0] if re.match(r"https?://", url) else url


def _parts(name: str, root: str) -> list[str]:
    return name[len(root) :].split("/")


def _is_data(name: str) -> bool:
    """Spark and its kin leave _SUCCESS, _metadata and .crc files beside the data."""
    return not name.startswith((".", "_")) or (name.startswith("_") and "=" in name)


def _in_order(names: Iterable[str]) -> list[str]:
    """Sorted with numbers by their value, so that part-2 comes before part-10."""

    def key(name: str) -> tuple[list[Any], str]:
        parts = re.split(r"([0-9]+)", name)
        return [int(part) if at % 2 else part for at, part in enumerate(parts)], name

    return sorted(set(names), key=key)


def _with_keys(file: File, relative: str) -> File:
    for folder in relative.split("/")[:-1]:
        key, equals, value = map(urllib.parse.unquote, folder.partition("="))
        if key and equals:
            file.keys[key] = None if value == _HIVE_NULL else value
    return file
