"""DataFrames and Series. The columns of one numpy dtype are stored as one block."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from crossdock import BuilderContext, CrossdockError, Node, ResolverContext
from crossdock.extend import (
    Joined,
    Layout,
    build_tensor,
    byte_view,
    checked,
    count,
    inline,
    locate,
    require,
    tensor_node,
    tensor_part,
)
from crossdock_tables._frames.pandas.columns import build_values, exact_dtype, read_values
from crossdock_tables._frames.pandas.indexes import read_index

try:
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # pandas 2
    create_dataframe_from_blocks = None

DATA_FRAME = "crossdock::DataFrame"
SERIES = "crossdock::Series"

_TALL = 128 << 10  # bytes in a column, from which reaching it alone is cheaper than copying it with others


def _at(step: str | Callable[[], str], build: Callable[..., Node], *args: Any) -> Node:
    try:
        return build(*args)
    except CrossdockError as error:
        locate(error, step if isinstance(step, str) else step())
        raise


def _column_step(frame: Any, position: int) -> Callable[[], str]:
    """Looking a label up is slow, and only an error needs it."""
    return lambda: f"[{frame.columns[position]!r}]"


def _node(typename: str, value: Any, meta: Any, members: dict[str, Node], builders: BuilderContext) -> Node:
    """What frames and series share: an index, attrs and flags."""
    members["index"] = _at(".index", builders, value.index)
    if value.attrs:
        members["attrs"] = _at(".attrs", builders, value.attrs)
    return Node(typename, meta | {"unique_labels": not value.flags.allows_duplicate_labels}, members=members)


def _finish(value: Any, node: Node, resolvers: ResolverContext) -> Any:
    if "attrs" in node.members:
        value.attrs = resolvers.default(node.members["attrs"])
    if node.meta["unique_labels"]:
        value.flags.allows_duplicate_labels = False
    return value


def build_series(series: Any, builders: BuilderContext) -> Node:
    members = {"values": build_values(series, builders)}
    return _node(SERIES, series, {"name": inline.encode(series.name)}, members, builders)


@checked
def resolve_series(node: Node, resolvers: ResolverContext) -> Any:
    values, index = read_values(node, "values", resolvers), read_index(node, "index", resolvers)
    require(len(values) == len(index), "its index does not fit its values")
    series = pd.Series(values, index, exact_dtype(values), inline.decode(node.meta["name"]), copy=False)
    return _finish(series, node, resolvers)


def build_frame(frame: Any, builders: BuilderContext) -> Node:
    members = {"columns": _at(".columns", builders, frame.columns)}
    bare = _without_attrs(frame)
    blocks: dict[Any, list[int]] = {}
    start = 0
    # By identity, which needs no Python call for each column.
    for run in (list(same) for _, same in itertools.groupby(frame.dtypes.tolist(), id)):
        positions = range(start, start := start + len(run))
        if _is_block_dtype(run[0]):
            blocks.setdefault(run[0], []).extend(positions)
            continue
        for at in positions:
            members[f"column{at}"] = _at(_column_step(frame, at), build_values, _columns(bare, at), builders)
    for number, (dtype, block) in enumerate(blocks.items()):
        members[f"block{number}"] = _at(_column_step(frame, block[0]), _build_block, bare, dtype, block)
    meta = {"shape": frame.shape, "blocks": [_runs(block) for block in blocks.values()]}
    return _node(DATA_FRAME, frame, meta, members, builders)


def _columns(frame: Any, positions: int | slice | list[int]) -> Any:
    return frame.iloc(axis=1)[positions]  # in half the time of `iloc[:, positions]`


def _without_attrs(frame: Any) -> Any:
    """pandas copies attrs deeply into every column that is taken out."""
    if frame.attrs:
        frame = frame.copy(deep=False)
        frame.attrs = {}
    return frame


def _is_block_dtype(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biufcmM" and dtype.isnative


def _runs(positions: list[int]) -> list[list[int]]:
    if positions[-1] - positions[0] == len(positions) - 1:
        return [[positions[0], positions[-1] + 1]]
    groups = (list(run) for _, run in itertools.groupby(enumerate(positions), lambda pair: pair[1] - pair[0]))
    return [[run[0][1], run[-1][1] + 1] for run in groups]


def _build_block(frame: Any, dtype: Any, positions: list[int]) -> Node:
    """A tensor with a row for each column."""
    if len(frame) * dtype.itemsize >= _TALL:
        columns = [_columns(frame, at).to_numpy() for at in positions]
        if all(column.flags.c_contiguous for column in columns):
            return tensor_node(dtype, (len(positions), len(frame)), Joined([byte_view(c) for c in columns]))
    if len(positions) < frame.shape[1]:
        runs = _runs(positions)
        frame = _columns(frame, slice(*runs[0]) if len(runs) == 1 else positions)
    return build_tensor(frame.to_numpy(dtype).T, alone=True)


@checked
def stored_blocks(node: Node) -> list[tuple[Any, Any]]:
    """Each block with the positions of its columns. Any other column is the member `columnN`."""
    rows, width = map(count, node.meta["shape"])
    blocks = []
    for number, runs in enumerate(node.meta["blocks"]):
        block = tensor_part(node, f"block{number}")
        require(all(0 <= start < stop <= width for start, stop in runs), "a block lies outside it")
        require(runs == sorted(runs), "the columns of a block are out of order")
        require(block.shape == (sum(stop - start for start, stop in runs), rows), "a block does not fit it")
        require(_is_block_dtype(block.dtype), "a block has a dtype that pandas does not hold in blocks")
        blocks.append((block, positions_of(runs)))
    return blocks


def positions_of(runs: list[list[int]]) -> Any:
    return np.arange(*runs[0]) if len(runs) == 1 else np.concatenate([np.arange(*run) for run in runs])


def outside_blocks(node: Node | Layout) -> list[int]:
    width = node.meta["shape"][1]
    positions: list[int] = []
    reached = 0
    for start, stop in [*sorted(itertools.chain(*node.meta["blocks"])), (width, width)]:
        require(start >= reached, "its blocks overlap")
        positions += range(reached, start)
        reached = stop
    return positions


@checked
def resolve_frame(node: Node, resolvers: ResolverContext) -> Any:
    index, labels = read_index(node, "index", resolvers), read_index(node, "columns", resolvers)
    require([len(index), len(labels)] == node.meta["shape"], "its labels do not fit its shape")
    frame = frame_of_rows(node, slice(None), index, labels, lambda name: read_values(node, name, resolvers))
    return _finish(frame, node, resolvers)


def frame_of_rows(node: Node, rows: Any, index: Any, labels: Any, read: Callable[[str], Any]) -> Any:
    """A slice or positions of every column. `read(member)` gives them of a column that is in no block."""
    blocks = [
        (block[:, rows] if isinstance(rows, slice) else block.take(rows, axis=1), positions)
        for block, positions in stored_blocks(node)
    ]
    for at in outside_blocks(node):
        values = read(f"column{at}")
        require(len(values) == len(index), "its columns differ in length")
        blocks.append(block_of_column(values, at))
    return frame_of_blocks(blocks, index, labels)


def columns_in_blocks(node: Node) -> dict[int, Any]:
    """By position. Any other column is the member `columnN`."""
    return {
        at: values
        for block, positions in stored_blocks(node)
        for at, values in zip(positions.tolist(), block, strict=True)
    }


def block_of_column(values: Any, position: int) -> tuple[Any, Any]:
    return values[None] if isinstance(values, np.ndarray) else values, np.array([position])


def frame_of_blocks(blocks: list[tuple[Any, Any]], index: Any, labels: Any) -> Any:
    """The positions of each block must ascend: pandas checks nothing, and in places relies on that."""
    if create_dataframe_from_blocks is not None:
        return create_dataframe_from_blocks(blocks, index, labels)
    if len(blocks) == 1 and blocks[0][0].ndim == 2:  # pandas 2 has no public way in for several
        return pd.DataFrame(blocks[0][0].T, index, labels, blocks[0][0].dtype, copy=False)
    columns = [None] * len(labels)
    for block, positions in blocks:
        for at, values in zip(positions.tolist(), block if block.ndim == 2 else [block], strict=True):
            columns[at] = values
    return frame_of_columns(columns, index, labels)


def frame_of_columns(columns: list[Any], index: Any, labels: Any) -> Any:
    """Of arrays, which pandas does not copy from a dict."""
    # In a Series, objects are safe from being inferred to be dates or text.
    kept = (pd.Series(each, dtype=object, copy=False) if each.dtype == object else each for each in columns)
    frame = pd.DataFrame(dict(enumerate(kept)), pd.RangeIndex(len(index)), copy=False)
    frame.index, frame.columns = index, labels
    return frame
