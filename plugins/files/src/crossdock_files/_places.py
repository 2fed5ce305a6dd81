"""This machine's folders and those of fsspec, behind the same few questions."""

from __future__ import annotations

import contextlib
import errno
import functools
import glob
import os
import re
import shutil
import stat
from collections.abc import Iterator
from typing import Any, TypeAlias

from crossdock_files import _urls
from crossdock_files._files import File


def is_data(name: str) -> bool:
    """Spark and its kin leave _SUCCESS, _temporary, .crc files and markers of folders beside the data."""
    hidden = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return not hidden and not name.endswith("_$folder$")


class Disk:
    has_one_root = True
    is_folder = staticmethod(os.path.isdir)

    def is_one_file(self, path: str) -> bool:
        """A name that exists is no glob, since it may have brackets of its own."""
        return not os.path.isdir(path) and (os.path.lexists(path) or not re.search(r"[*?[]", path))

    def shown(self, path: str) -> str:
        return path

    def absolute(self, path: str) -> str:
        return os.path.realpath(path)

    def names_in(self, folder: str) -> list[str]:
        with contextlib.suppress(OSError):
            return os.listdir(folder)
        return []

    def below(self, root: str) -> list[str]:
        """The files in a folder, and in the folders below it that are not hidden."""
        return [os.path.join(folder, name) for folder, names in _walk(root) for name in names]

    def matching(self, root: str, pattern: str) -> dict[str, bool]:
        """What a glob matches, and whether each is a folder."""
        before, stars, after = f"/{pattern}/".partition("/**/")
        if not stars:
            found = (os.path.join(root, match) for match in glob.glob(pattern, root_dir=root or None))
            return {path: os.path.isdir(path) for path in found}
        # Python's own ** would enter hidden folders, and follow a circle of links.
        tops = self.matching(root, before[1:]) if before else {root: True}
        return {
            path: is_folder
            for top in filter(tops.get, tops)
            for folder, _ in _walk(top)
            for path, is_folder in self.matching(folder, after.rstrip("/") or "*").items()
        }

    def file(self, path: str) -> File:
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            return File(path, status.st_size)

        def drain(target: str) -> None:
            with open(path, "rb") as pipe, open(target, "wb") as copy:
                shutil.copyfileobj(pipe, copy)

        return File(path, 0, drain)


def _walk(folder: str, above: tuple[tuple[int, int], ...] = ()) -> Iterator[tuple[str, list[str]]]:
    """Each folder with its files. A link back to a folder above it would give the same rows again."""
    status = os.stat(folder or ".")
    if (identity := (status.st_dev, status.st_ino)) in above:
        return
    with os.scandir(folder or ".") as entries:
        kinds = {entry.name: entry.is_dir() for entry in entries}
    yield folder, [name for name, is_folder in kinds.items() if not is_folder]
    for name, is_folder in kinds.items():
        if is_folder and is_data(name):
            yield from _walk(os.path.join(folder, name), (*above, identity))


class Remote:
    def __init__(self, system: Any) -> None:
        self._system = system
        self._sizes: dict[str, int | None] = {}
        self.has_one_root = hasattr(system, "fo")  # as an archive has. Above a bucket lie those of strangers

    def is_folder(self, path: str) -> bool:
        return bool(self._system.isdir(path))

    def is_one_file(self, path: str) -> bool:
        return bool(self._system.isfile(path))

    def shown(self, path: str) -> str:
        return _urls.public(self._system.unstrip_protocol(path))

    def absolute(self, path: str) -> str:
        return path

    def names_in(self, folder: str) -> list[str]:
        with contextlib.suppress(OSError):
            return [os.path.basename(path.rstrip("/")) for path in self._system.ls(folder, detail=False)]
        return []

    def below(self, root: str) -> list[str]:
        found = self._noted(self._system.find(root, detail=True))
        return [path for path, is_folder in found.items() if not is_folder]

    def matching(self, root: str, pattern: str) -> dict[str, bool]:
        return self._noted(self._system.glob(os.path.join(glob.escape(root), pattern), detail=True))

    def file(self, path: str, name: str | None = None) -> File:
        name = name or self.shown(path)
        if path not in self._sizes and not _urls.is_http(path):  # a signature may allow nothing but GET
            self._sizes[path] = self._system.size(path)
        return File(name, self._sizes.get(path) or 0, functools.partial(self.download, path, name=name))

    def download(self, path: str, target: str, name: str | None = None) -> None:
        name = name or self.shown(path)
        try:
            self._system.get_file(path, target)
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, "No such file", name) from None
        except Exception as error:
            raise OSError(f"cannot fetch {name!r}: {_urls.public_reason(error)}.") from error

    def _noted(self, found: dict[str, Any]) -> dict[str, bool]:
        self._sizes |= {path: info["size"] for path, info in found.items()}
        return {path: info["type"] == "directory" or path.endswith("/") for path, info in found.items()}


Place: TypeAlias = Disk | Remote
