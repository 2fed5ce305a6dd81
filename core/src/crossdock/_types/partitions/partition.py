"""What is known of one partition, on hosts that do not have it."""

from __future__ import annotations

import socket
from dataclasses import dataclass, field
from typing import Any

from crossdock._errors import ArgumentTypeError, type_name
from crossdock._kernel.active import kind_of
from crossdock._kernel.kinds import Outline
from crossdock._node import Handle, Node, ObjectID
from crossdock._types.describing import outline


@dataclass(frozen=True)
class Partition:
    """A small description of a stored tensor, table or stream. It pickles, and holds nothing."""

    id: ObjectID
    typename: str
    shape: tuple[int, ...]
    host: str
    _outline: Outline = field(repr=False, compare=False)
    _survey: Any = field(repr=False, compare=False)

    @staticmethod
    def of(handle: Handle) -> Partition:
        """Describe an object. Of a table it notes the categories, so that every host can code them alike."""
        if not isinstance(handle, Handle):
            raise ArgumentTypeError(f"Partition.of() takes a Handle, not a {type_name(type(handle))}.")
        node = handle.open()
        return describe(handle.id, node, kind_of(node).survey(node))


def describe(object_id: ObjectID, node: Node, survey: Any) -> Partition:
    found = outline(node)
    return Partition(object_id, node.typename, found.shape, socket.gethostname(), found, survey)
