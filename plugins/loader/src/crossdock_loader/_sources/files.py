"""Files and URLs as samples of bytes."""

from __future__ import annotations

import asyncio
import os
import re
import threading
from collections.abc import Iterable, Mapping
from typing import Any

import crossdock as cd
from crossdock_loader._sources.lists import compact

_URL = re.compile(r"(?:\w+::)*[A-Za-z][\w+.-]+://")
_WEB = ("http://", "https://")
_S3 = ("s3://", "s3a://")
_WITH_QUERY = re.compile(r"https?://[!->@-~]+\?[!-~]+")  # and nothing that needs escaping


class Files:
    """The bytes of each path, or of each URL that fsspec can read. No name is taken as a pattern.

    With `labels`, a sample is `(bytes, label)`. `storage_options` go to the file systems of the URLs.
    """

    def __init__(
        self,
        paths_or_urls: Iterable[str | os.PathLike[str]],
        *,
        labels: Iterable[Any] | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        if isinstance(paths_or_urls, str | bytes | os.PathLike | set | frozenset):
            raise cd.ArgumentTypeError(
                f"Files takes an ordered list of paths or URLs, not a {type(paths_or_urls).__name__}. "
                "For a pattern, pass sorted(glob.glob(pattern))."
            )
        names = [_located(name) for name in paths_or_urls]
        self._names = compact(names)
        self._labels = None if labels is None else compact(labels)
        if self._labels is not None and len(self._labels) != len(self._names):
            raise cd.ArgumentValueError(
                f"there are {len(self._names)} files, but {len(self._labels)} labels."
            )
        self._storage_options = dict(storage_options or {})
        protocols = {name.partition("://")[0] for name in names if _URL.match(name)}
        self._is_remote = True in {_is_async(protocol) for protocol in protocols}
        self._async_systems: dict[tuple[int, str], Any] = {}
        self._archives = threading.local()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_async_systems": {}, "_archives": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _archives=threading.local())

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, index: int) -> Any:
        name = self._names[index]
        if _URL.match(name):
            with cd.url_errors(name):
                system, path = self._system(name)
                data = system.cat_file(path)
            return self._sample(index, data)
        with open(name, "rb", buffering=0) as file:
            return self._sample(index, file.readall())

    async def _read_async(self, index: int) -> Any:
        name = self._names[index]
        if name.startswith(_WEB) or (_URL.match(name) and "::" not in name):
            with cd.url_errors(name):
                system, path = self._system(name)
                if system.async_impl:  # its connections belong to fsspec's own loop
                    request = asyncio.run_coroutine_threadsafe(system._cat_file(path), system.loop)
                    return self._sample(index, await asyncio.wrap_future(request))
        return await asyncio.to_thread(self.__getitem__, index)

    def _sample(self, index: int, data: bytes) -> Any:
        return data if self._labels is None else (data, self._labels[index])

    def _system(self, url: str) -> tuple[Any, str]:
        import fsspec

        member, _, archive = url.partition("::")
        if url.startswith(_WEB) or not archive:  # in a web address, "::" is no chain
            # fsspec's own cache would open a new pool of connections for the threads of each epoch.
            place = "web" if url.startswith(_WEB) else "/".join(url.split("/", 3)[:3])
            options: dict[str, Any] = {}
            if _WITH_QUERY.fullmatch(url):  # a signature covers its exact text, so %2F must not become "/"
                place, options = "signed", {"encoded": True}
            if url.startswith(_S3):  # one GET, which needs no size from a listing and cannot mix two versions
                options = {"max_concurrency": 1}
            site = os.getpid(), place
            system = self._async_systems.get(site)
            if system is None:
                system = fsspec.url_to_fs(member, **options | self._storage_options)[0]
                if system.async_impl:
                    self._async_systems[site] = system
            return system, system._strip_protocol(url)
        if "://" not in member:  # such as a cache in front of a URL
            system, path = fsspec.url_to_fs(url, **self._storage_options)
            return system, path
        # fsspec would read an archive's index again for each member, and not all can be shared by threads.
        key = os.getpid(), member.partition("://")[0], archive
        if getattr(self._archives, "key", None) != key:
            self._archives.system = fsspec.url_to_fs(url, **self._storage_options)[0]
            self._archives.key = key
        return self._archives.system, self._archives.system._strip_protocol(member)

    def _shown(self, index: int) -> str:
        """The name for an error message, without the password or the signature that a URL may hold."""
        return repr(cd.shown_url(self._names[index]))


def _located(name: Any) -> str:
    """A URL as it is, or a path that does not depend on the working directory."""
    if not isinstance(name, str | bytes | os.PathLike):
        raise cd.ArgumentTypeError(f"Files takes paths and URLs, not {cd.shown_url(repr(name)):.80}.")
    text = os.fsdecode(name)
    return text if _URL.match(text) or os.path.isabs(text) else os.path.join(os.getcwd(), text)


def _is_async(protocol: str) -> bool:
    import fsspec

    try:
        return bool(fsspec.get_filesystem_class(protocol.rpartition("::")[2]).async_impl)
    except ValueError:
        raise cd.ArgumentValueError(f"fsspec knows no file system for {protocol!r} URLs.") from None
