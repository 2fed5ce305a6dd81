"""Which table a Node is: by its name, where it has one, and by a sample of its bytes."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import Any, NamedTuple

from crossdock import Handle, Node
from crossdock_tables._frames.typenames import STREAM, VIEWS, WINDOWS
from crossdock_tables._views.view import View, title

_SAMPLED = 128  # bytes of a buffer
_ABOUT_ROWS = ("shape", "rows", "range", "lengths", "part")


class Identity(NamedTuple):
    sample: str
    """The same for a table that is put or split again. Different tables seldom share it."""
    sources: list[str]
    """The samples of the tables that it is a part of."""
    part: str | None
    title: str
    name: str | None = None
    """Its own, or that of the container or source to which it belongs."""
    owner: str | None = None
    """The id of what has that name, by which versions differ."""

    @property
    def as_argument(self) -> str | None:
        return self.title if self.title == repr(self.name) else None


def identity(node: Node) -> Identity:
    (own, *bases), meta = _samples(node), node.meta if node.typename in VIEWS else {}
    part, handle = meta.get("part"), node.handle
    sources = bases if part else []
    if handle is not None and (name := handle.name) is not None:
        return Identity(own, sources, part, repr(name) + handle.key.removeprefix(handle.id), name, handle.id)
    return Identity(
        own,
        sources,
        part,
        title(node) if meta else "a table with no name",
        meta.get("name"),
        meta.get("source") if "name" in meta else None,
    )


def sample(node: Node) -> str:
    return _samples(node)[0]


def _samples(node: Node) -> list[str]:
    """Its own, then those of its bases. Only a few buffers and members of each Node are looked at."""
    if node.typename == STREAM and node.handle is not None:  # its Node holds no chunk
        return [node.handle.id]
    if node.typename == WINDOWS and node.meta["shape"][0] == node.meta["series"]["count"]:
        series = View(node.members["base"].open())  # all its windows teach what its rows do, in any order
        return _samples(
            series.base if series.shape[0] == series.base_shape[0] and not series.is_part else series.node
        )
    bases = _samples(node.members["base"].open()) if node.typename in VIEWS else []
    digest = hashlib.sha256(ascii([node.typename, *map(node.meta.get, _ABOUT_ROWS), bases]).encode())
    for data in _few(node.buffers.values()):
        digest.update(data[:: len(data) // _SAMPLED | 1].tobytes())
    members: Iterable[Node | Handle] = (
        each
        for name, each in node.members.items()
        if name not in ("base", "columns", "vocabulary", "earlier")
    )
    for member in _few(members):
        digest.update(sample(member.open()).encode())
    return [digest.hexdigest()[:32], *bases]


def _few(parts: Iterable[Any]) -> list[Any]:
    found = list(parts)
    return found if len(found) <= 4 else found[:2] + found[-2:]
