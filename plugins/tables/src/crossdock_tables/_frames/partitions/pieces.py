"""The pieces that lie end to end in a whole, or in a concat of views."""

from __future__ import annotations

import math

import numpy as np

from crossdock import Handle, Node, Partitions
from crossdock.extend import checked, count, require
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.typenames import GLOBALS

CONCAT = "crossdock::Concat"  # pieces of which some are views. It is only ever the base of a view


def is_in_pieces(node: Node) -> bool:
    """The blocks of a tensor are no pieces if each has only a part of its rows."""
    if node.typename in GLOBALS:
        return math.prod(map(len, node.meta["lengths"][1:])) == 1
    return node.typename == CONCAT


@checked
def pieces_of(node: Node) -> tuple[list[Node | Handle], Array]:
    """Those that are in this store, with the row at which each starts among them, and then their end."""
    if node.typename == CONCAT:
        lengths = list(map(count, node.meta["lengths"]))
        require(lengths and sum(lengths) == node.meta["shape"][0], "its pieces do not fit its shape")
        return [node.members[str(at)] for at in range(len(lengths))], np.cumsum([0, *lengths])
    layout = Partitions(node)
    return list(layout.local.values()), np.append(0, np.diff(layout.offsets[0])[list(layout.local)].cumsum())
