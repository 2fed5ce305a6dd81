"""URLs, and the file systems of fsspec that they stand for."""

from __future__ import annotations

import functools
import inspect
import os
import re
import string
import urllib.parse
from typing import Any

import crossdock as cd
from crossdock_files import _extras
from crossdock_files._errors import reason

_TWO_COLONS = "\ue000"  # stands in for them where fsspec must not split a name
_OBJECT_STORES = {"s3", "s3a", "gs", "gcs", "abfs", "abfss", "az"}
_WRAPPER_PARAMETERS = {"fo", "fs", "target_protocol", "target_options"}


def is_url(path: str) -> bool:
    return re.match(r"(\w+::)*[a-zA-Z][\w+.-]+://", path) is not None


def is_http(path: str) -> bool:
    return re.match(r"https?://", path) is not None


def is_local(system: Any) -> bool:
    return "file" in system.protocol and hasattr(system, "auto_mkdir")


def is_object_store(system: Any) -> bool:
    """Such a store lists all below a name at once, and shows an upload only when it is whole."""
    return not _OBJECT_STORES.isdisjoint(
        [system.protocol] if isinstance(system.protocol, str) else system.protocol
    )


def base_name(path: str) -> str:
    """The last part of a path, or of a URL without its query or the archive that it lies in."""
    if is_url(path):
        path = re.sub(r"^(\w+::)*", "", cd.shown_url(path))
        if is_http(path):
            return os.path.basename(urllib.parse.urlsplit(path).path)
        path = (path.partition("::")[0] if _is_chain(path) else path).partition("://")[2]
    return os.path.basename(path)


def file_system(url: str, storage_options: dict[str, Any] | None) -> tuple[Any, str]:
    """It has forgotten what it listed before, which fsspec would keep for the whole process."""
    import fsspec

    options = dict(storage_options or {})
    is_chain = not is_http(url) and _is_chain(url)
    for protocol in re.findall(r"(?:^|::)([\w+.-]+)(?=::|://)", url) if is_chain else [url.partition(":")[0]]:
        if protocol in ("http", "https"):
            _extras.require("http", f"the URL {cd.shown_url(url)!r}")
        try:
            fsspec.get_filesystem_class(protocol)
        except (ImportError, ValueError) as error:
            raise cd.ArgumentValueError(f"cannot open {cd.shown_url(url)!r}: {reason(error)}.") from None
    with cd.url_errors(url):
        if is_http(url):
            protocol = url.partition(":")[0]
            options |= options.pop(protocol, {})
            return fsspec.filesystem(protocol, **_verbatim(options)), url
        if is_chain and (inner := re.search(r"::(\w+)://", url)):
            if inner[1] in ("http", "https"):
                options[inner[1]] = _verbatim(options.get(inner[1], {}))
            elif inner[1] in _OBJECT_STORES:
                file_system(url[inner.start(1) :], options.get(inner[1]))
        whole = url if is_chain else url.replace("::", _TWO_COLONS)
        system, path = fsspec.core.url_to_fs(whole, **options)
        system.invalidate_cache()
    return system, path if whole == url else path.replace(_TWO_COLONS, "::")


def _is_chain(url: str) -> bool:
    """Two colons join an archive or a cache to what it wraps. Anywhere else they are part of a name."""
    if "::" not in url:
        return False
    import fsspec

    try:
        system = fsspec.get_filesystem_class(url.partition(":")[0])
    except (ImportError, ValueError):
        return True
    takes = {name for base in system.__mro__ for name in inspect.signature(base.__init__).parameters}
    return re.match(r"\w+::", url) is not None or not takes.isdisjoint(_WRAPPER_PARAMETERS)


def _verbatim(options: dict[str, Any]) -> dict[str, Any]:
    """aiohttp would turn %2F into a slash, also after a redirect, and a signature covers the exact text."""
    if "get_client" in options:
        return {"encoded": True, **options}
    ours = {"requote_redirect_url": False, "request_class": _request_class()}
    return {"encoded": True, **options, "client_kwargs": ours | (options.get("client_kwargs") or {})}


@functools.cache
def _request_class() -> type:
    from aiohttp import ClientRequest
    from yarl import URL

    class Request(ClientRequest):
        """Escapes only what a request line cannot hold, such as spaces."""

        def __init__(self, method: str, url: URL, **rest: Any) -> None:
            target = re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", url.raw_path_qs)
            target = urllib.parse.quote(target, string.punctuation, errors="surrogateescape")
            origin = URL(str(url.with_path("/")))  # parsed again, since a host may be other than ASCII
            super().__init__(method, URL(str(origin).removesuffix("/") + target, encoded=True), **rest)

    return Request
