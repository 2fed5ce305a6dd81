"""A Node on its way to another host. No resolver runs, so any object arrives exactly as it was stored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

import crossdock as cd

_STREAMS = ("crossdock::Stream", "crossdock::ParallelStream")


@dataclass(frozen=True)
class Parcel:
    """Its buffers are numpy arrays, which Dask sends without copying them."""

    typename: str
    meta: dict[str, Any]
    buffers: dict[str, Any]
    members: dict[str, Parcel]

    @staticmethod
    def of(node: cd.Node | cd.Handle) -> Parcel:
        return _pack(node.open(), {})

    def node(self) -> cd.Node:
        members = {name: member.node() for name, member in self.members.items()}
        return cd.Node(self.typename, self.meta, self.buffers, members)

    def __sizeof__(self) -> int:
        own: int = sum(buffer.nbytes for buffer in self.buffers.values())
        return own + sum(member.__sizeof__() for member in self.members.values())


def refuse_stream(node: cd.Node) -> None:
    if node.typename in _STREAMS:
        raise cd.ConversionError("a stream stays in the store where it is written. Put its chunks instead.")


def _pack(node: cd.Node, seen: dict[tuple[int, int], Any]) -> Parcel:
    """Buffers that are one, such as tied weights, stay one."""
    refuse_stream(node)
    arrays = {name: np.frombuffer(buffer, np.uint8) for name, buffer in node.buffers.items()}
    buffers = {
        name: seen.setdefault((array.ctypes.data, array.size), array) for name, array in arrays.items()
    }
    return Parcel(
        node.typename, node.meta, buffers, {name: _pack(m.open(), seen) for name, m in node.members.items()}
    )
