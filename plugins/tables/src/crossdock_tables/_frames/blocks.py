"""Where a stored DataFrame has its columns and their labels. Reading this needs no pandas.

The columns of one numpy dtype are the rows of a block. Any other column is a member of its own.
"""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from crossdock import Node, ResolverContext
from crossdock.extend import Layout, checked, count, require, tensor_part
from crossdock_tables._frames.basics import Array


def is_block_dtype(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biufcmM" and dtype.isnative


def runs_of(positions: list[int]) -> list[list[int]]:
    """Ascending positions as ranges `[start, stop)`."""
    if positions[-1] - positions[0] == len(positions) - 1:
        return [[positions[0], positions[-1] + 1]]
    groups = (list(run) for _, run in itertools.groupby(enumerate(positions), lambda pair: pair[1] - pair[0]))
    return [[run[0][1], run[-1][1] + 1] for run in groups]


def encode(
    blocks: list[tuple[Node, list[int]]], others: dict[int, Node]
) -> tuple[dict[str, Any], dict[str, Node]]:
    """The meta and the members for blocks with the positions of their columns, and for the other columns."""
    members = {column_member(at): column for at, column in others.items()}
    members |= {f"block{number}": block for number, (block, _) in enumerate(blocks)}
    return {"blocks": [runs_of(positions) for _, positions in blocks]}, members


def column_member(position: int) -> str:
    """The name of a column that is in no block."""
    return f"column{position}"


def block_members(frame: Node | Layout) -> dict[str, list[range]]:
    """The name of each block, with the positions of its columns, which ascend."""
    found, width = {}, frame.meta["shape"][1]
    for number, runs in enumerate(frame.meta["blocks"]):
        require(all(0 <= start < stop <= width for start, stop in runs), "a block lies outside it")
        require(runs == sorted(runs), "the columns of a block are out of order")
        found[f"block{number}"] = [range(start, stop) for start, stop in runs]
    return found


def positions_of(runs: list[range]) -> Array:
    arrays = [np.arange(run.start, run.stop) for run in runs]
    return arrays[0] if len(runs) == 1 else np.concatenate(arrays)


def outside_blocks(frame: Node | Layout) -> list[int]:
    """The positions of the columns that are in no block."""
    width = frame.meta["shape"][1]
    positions: list[int] = []
    reached = 0
    for start, stop in [*sorted(itertools.chain(*frame.meta["blocks"])), (width, width)]:
        require(start >= reached, "its blocks overlap")
        positions += range(reached, start)
        reached = stop
    return positions


@checked
def read_blocks(frame: Node) -> list[tuple[Array, Array]]:
    """Each block with the positions of its columns."""
    rows, _ = map(count, frame.meta["shape"])
    blocks = []
    for name, runs in block_members(frame).items():
        block = tensor_part(frame, name)
        require(block.shape == (sum(map(len, runs)), rows), "a block does not fit it")
        require(is_block_dtype(block.dtype), "a block has a dtype that pandas does not hold in blocks")
        blocks.append((block, positions_of(runs)))
    return blocks


def read_labels(frame: Node, resolvers: ResolverContext) -> Any:
    """Those of its columns, as a list."""
    index = frame.members["columns"].open()
    values = index.members["values"].open() if "values" in index.members else None
    if values and values.meta.get("storage") == "pyarrow":  # text, for which making an Index takes longest
        text = resolvers.default(values.members["values"])
        if not text.null_count:
            return text.to_pylist()
    return resolvers.default(index).tolist()
