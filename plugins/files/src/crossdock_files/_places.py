"""This machine's folders and those of fsspec, behind the same few questions.

They are walked here, since the globs of Python and fsspec leave out a folder that they fail to list.
"""

from __future__ import annotations

import abc
import errno
import fnmatch
import functools
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from typing import Any

import crossdock as cd
from crossdock_files import _urls
from crossdock_files._files import File

_WILDCARD = re.compile(r"[*?[]")
_VERSION = ("size", "ETag", "etag", "generation", "mtime", "modify")  # as each file system calls it
_DOWNLOADS = 3
_LEFT_BY_TOOLS = re.compile(
    r"\..*|.*_\$folder\$|Thumbs\.db|[dD]esktop\.ini|__MACOSX|__pycache__"
    r"|_SUCCESS|_temporary|_delta_log|_spark_metadata|_(started|committed)_\d+",
    re.DOTALL,
)


def is_data(name: str) -> bool:
    """Spark and its kin leave _SUCCESS, _temporary, .crc files and markers of folders beside the data."""
    return is_own(name) and (not name.startswith("_") or "=" in name)


def is_own(name: str) -> bool:
    """Whether it is the user's own, as __init__.py and _DSC0001.JPG are, and not what a tool has left."""
    return not _LEFT_BY_TOOLS.fullmatch(name)


class Place(abc.ABC):
    has_one_root = True
    is_data: Callable[[str], bool] = staticmethod(is_data)
    """Which names a folder or a wildcard stands for."""

    @abc.abstractmethod
    def is_folder(self, path: str) -> bool: ...

    @abc.abstractmethod
    def is_one_file(self, path: str) -> bool: ...

    @abc.abstractmethod
    def file(self, path: str) -> File: ...

    @abc.abstractmethod
    def entries(self, folder: str) -> list[tuple[str, bool]]:
        """The path of all that lies in a folder, and whether it is a folder too."""

    def shown(self, path: str) -> str:
        return path

    def absolute(self, path: str) -> str:
        return path

    def below(self, root: str, *, hidden: bool = False) -> list[str]:
        """The files in a folder and in those below it. Without `hidden`, hidden folders may be left out."""
        return [path for path, is_folder in self._walk(root, hidden) if not is_folder]

    def matching(self, root: str, pattern: str) -> dict[str, bool]:
        """What a glob matches, and whether each is a folder."""
        part, slash, rest = pattern.partition("/")
        rest = rest.lstrip("/")
        if part == "**":
            folders, rest = [root, *(path for path, is_folder in self._walk(root) if is_folder)], rest or "*"
        elif not slash:
            return self._named(root, part)
        else:
            folders = [path for path, is_folder in self._named(root, part).items() if is_folder]
            folders = [
                path for path in folders if self.is_data(os.path.basename(path)) or not self.is_data(part)
            ]
        if not rest:
            return dict.fromkeys(folders, True)
        return {path: is_folder for top in folders for path, is_folder in self.matching(top, rest).items()}

    def _named(self, folder: str, part: str) -> dict[str, bool]:
        return dict(
            each for each in self.entries(folder) if fnmatch.fnmatchcase(os.path.basename(each[0]), part)
        )

    def _walk(
        self, root: str, hidden: bool = False, above: tuple[str, ...] = ()
    ) -> Iterator[tuple[str, bool]]:
        """A link back to a folder above it would give the same rows again."""
        above = (*above, self.absolute(root))
        for path, is_folder in self.entries(root):
            if not is_folder:
                yield path, False
            elif (hidden or self.is_data(os.path.basename(path))) and self.absolute(path) not in above:
                yield path, True
                yield from self._walk(path, hidden, above)


class Disk(Place):
    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def is_one_file(self, path: str) -> bool:
        """A name that exists is no glob, since it may have brackets of its own."""
        return not os.path.isdir(path) and (os.path.lexists(path) or not _WILDCARD.search(path))

    def absolute(self, path: str) -> str:
        return os.path.realpath(path)

    def entries(self, folder: str) -> list[tuple[str, bool]]:
        with os.scandir(folder or ".") as entries:
            return [(os.path.join(folder, entry.name), entry.is_dir()) for entry in entries]

    def _named(self, folder: str, part: str) -> dict[str, bool]:
        if _WILDCARD.search(part):
            return super()._named(folder, part)
        try:  # which needs no right to list the folder
            os.lstat(path := os.path.join(folder, part))
        except FileNotFoundError:
            return {}
        return {path: os.path.isdir(path)}

    def file(self, path: str) -> File:
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            return File(path, status.st_size)

        def drain(target: str) -> None:
            with open(path, "rb") as pipe, open(target, "wb") as copy:
                shutil.copyfileobj(pipe, copy)

        return File(path, 0, drain)


class Remote(Place):
    def __init__(self, system: Any, url: str) -> None:
        """`url` is the one that was asked for, which the error of a listing names."""
        self.system, self._url = system, url
        self._infos: dict[str, dict[str, Any]] = {}
        self.has_one_root = hasattr(system, "fo")  # as an archive has. Above a bucket lie those of strangers

    def is_folder(self, path: str) -> bool:
        with cd.url_errors(self._url):
            return bool(self.system.isdir(path))

    def is_one_file(self, path: str) -> bool:
        try:
            return bool(self._info(path, self._url)["type"] == "file")
        except (FileNotFoundError, PermissionError):  # S3 may say either of a name that is no object
            return False

    def shown(self, path: str) -> str:
        return cd.shown_url(self.system.unstrip_protocol(path))

    def entries(self, folder: str) -> list[tuple[str, bool]]:
        if not folder and _urls.is_object_store(self.system):  # there is no such bucket
            return []
        with cd.url_errors(self._url):
            found = {info["name"].strip("/"): info for info in self.system.ls(folder, detail=True)}
        found.pop(folder.strip("/"), None)  # the marker of the folder itself
        return self._noted({os.path.join(folder, os.path.basename(name)): found[name] for name in found})

    def _walk(
        self, root: str, hidden: bool = False, above: tuple[str, ...] = ()
    ) -> Iterator[tuple[str, bool]]:
        if not _urls.is_object_store(self.system):
            return super()._walk(root, hidden, above)
        with cd.url_errors(self._url):  # one listing has all, however many folders there are
            found = self.system.find(root, withdirs=True, detail=True)
        return iter(self._noted({path: info for path, info in found.items() if path.rstrip("/") != root}))

    def _noted(self, found: dict[str, Any]) -> list[tuple[str, bool]]:
        self._infos |= found
        return [
            (path.rstrip("/"), info["type"] == "directory" or info["name"].endswith("/"))
            for path, info in found.items()
        ]

    def file(self, path: str, url: str | None = None) -> File:
        url = url or self.system.unstrip_protocol(path)
        size = 0 if _urls.is_http(path) else (self._infos.get(path) or self._info(path, url))["size"]
        return File(cd.shown_url(url), size or 0, functools.partial(self.download, path, url=url))

    def download(self, path: str, target: str, url: str | None = None) -> None:
        """A client fetches pieces, and takes up a broken download. So a replaced object could come mixed."""
        url = url or self.system.unstrip_protocol(path)
        for _ in range(_DOWNLOADS):
            with cd.url_errors(url):
                self.system.get_file(path, target)
            if _urls.is_http(path):  # it is one request, and a signature may allow nothing but GET
                return
            before = self._infos.get(path, {})
            self.system.invalidate_cache(path)
            after = self._info(path, url)
            if all(before.get(key) == after.get(key) for key in _VERSION):
                return
        raise OSError(errno.EIO, "It was replaced during each download", cd.shown_url(url))

    def unless_replaced(self, path: str) -> Any:
        """A file system whose upload to `path` fails if the object is no longer as it was seen, on S3."""
        if "s3" not in self.system.protocol:
            return self.system
        condition = {"IfMatch": self._infos[path]["ETag"]} if path in self._infos else {"IfNoneMatch": "*"}
        options = {
            "s3_additional_kwargs": self.system.s3_additional_kwargs | condition,
            "skip_instance_cache": True,
        }
        return type(self.system)(**self.system.storage_options | options)

    def _info(self, path: str, url: str) -> dict[str, Any]:
        with cd.url_errors(url):
            info: dict[str, Any] = self.system.info(path)
        self._infos[path] = info
        return info


def located(path: str, storage_options: dict[str, Any] | None) -> tuple[Place, str]:
    """The place of a path or URL, and its path there."""
    if _urls.is_url(url := path):
        system, path = _urls.file_system(url, storage_options)
        if not _urls.is_local(system):
            return Remote(system, url), path
    return Disk(), path if os.path.lexists(path) else os.path.expanduser(path)
