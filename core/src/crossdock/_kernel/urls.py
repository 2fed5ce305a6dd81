"""URLs in messages, without the passwords, tokens and signatures that they may hold."""

from __future__ import annotations

import contextlib
import errno
import re
import urllib.parse
from collections.abc import Iterator

from crossdock._errors import CrossdockError, abridged, printable

_LINKS = re.compile(r"(::(?=[A-Za-z][\w+.-]*://))")  # of a chain such as zip://a.csv::https://host/a.zip
# A password may hold a slash, which a port may not. Azure and Oracle name a container before the @.
_LOGIN = re.compile(
    r"(?s)(?<=://)(?:[^/:@?\[]*:(?!\d*(?:[/?#]|$))[^@]*@(?:[^/?#]*@)?|[^/?#]*@)",
)
_CONTAINER = re.compile(r"(?i)(?:abfss?|wasbs?|az|oci)://[^/:@]*@")
# Outside the web, a question mark is a wildcard or part of a name, unless parameters follow.
_QUERY_OF_THE_WEB, _QUERY = re.compile(r"(?s)[?#].*"), re.compile(r"(?s)\?[\w.-]+=.*")
_SHORTEST_SECRET = 4


def shown_url(url: str) -> str:
    """For a message: `url` without its user, password and query. A path stays as it is.

    >>> cd.shown_url("https://me:secret@example.org/a.csv?token=1")
    'https://example.org/a.csv'
    """
    return "".join(_parted(link)[0] for link in _LINKS.split(url))


def _parted(link: str) -> tuple[str, list[str]]:
    """What may be shown, and what may not."""
    scheme, mark, _ = link.partition("://")
    if not mark:
        return link, []
    hidden = []
    if not _CONTAINER.search(link) and (login := _LOGIN.match(link, len(scheme + mark))):
        link = link[: login.start()] + link[login.end() :]
        hidden.append(login[0][:-1].split(":", 1)[-1])
    if query := (_QUERY_OF_THE_WEB if scheme.lower().endswith(("http", "https")) else _QUERY).search(link):
        link = link[: query.start()]
        hidden.append(query[0][1:])
    return link, hidden


@contextlib.contextmanager
def url_errors(url: str) -> Iterator[None]:
    """Make what a client library raises in the block an OSError that names `url` without its secrets.

    It keeps its built-in class, such as FileNotFoundError, and has no cause, which would show all the URL.

    >>> with cd.url_errors("s3://bucket/a.csv?token=1"):
    ...     raise FileNotFoundError("s3://bucket/a.csv?token=1")
    Traceback (most recent call last):
    FileNotFoundError: [Errno 2] No such file: 's3://bucket/a.csv'
    """
    try:
        yield
    except (CrossdockError, MemoryError):
        raise
    except Exception as error:
        builtin = next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")
        kind = builtin if issubclass(builtin, OSError) else OSError
        number = getattr(error, "errno", None)
        if not isinstance(number, int):
            number = {FileNotFoundError: errno.ENOENT, PermissionError: errno.EACCES}.get(kind, errno.EIO)
        if kind is FileNotFoundError:
            problem = "No such file"
        else:
            problem = _without_secrets(getattr(error, "strerror", None) or str(error), url)
            problem = problem if type(error) is builtin and problem else f"{type(error).__name__} {problem}"
        failure = kind(number, printable(abridged(" ".join(problem.split()).rstrip("."))), shown_url(url))
        try:
            raise failure from None
        finally:
            failure.__context__ = None  # or pickle and error trackers would still carry it


def _without_secrets(text: str, url: str) -> str:
    """A library may quote the URL, a part of it, or the URL of a redirect."""
    text = re.sub(r"""(?<=['"])\w+://.*?(?=['"](?:\W|$))|\w+://\S+""", lambda each: shown_url(each[0]), text)
    secrets = [secret for link in _LINKS.split(url) for secret in _parted(link)[1]]
    secrets += [each.partition("=")[2] for secret in secrets for each in secret.split("&")]
    forms = {form for secret in secrets for form in (secret, urllib.parse.unquote(secret))}
    for secret in sorted(forms, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "...")
    return text
