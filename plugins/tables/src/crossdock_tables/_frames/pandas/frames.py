"""DataFrames and Series. The columns of one numpy dtype are stored as one block."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crossdock import BuilderContext, CrossdockError, Node, ResolverContext
from crossdock.extend import Joined, build_tensor, byte_view, checked, inline, locate, require, tensor_node
from crossdock_tables._frames import blocks
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.pandas.columns import build_values, exact_dtype, read_values
from crossdock_tables._frames.pandas.indexes import read_index

try:
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # pandas 2
    create_dataframe_from_blocks = None

DATA_FRAME = "crossdock::DataFrame"
SERIES = "crossdock::Series"

_TALL = 128 << 10  # bytes in a column, from which reaching it alone is cheaper than copying it with others
_SHORT = 4 << 10  # bytes in a column, up to which a copy is cheaper than a block of its own


def _at(step: str | tuple[Any, int], build: Callable[..., Node], *args: Any) -> Node:
    """A column is its frame and its position: looking its label up is slow, and only an error needs it."""
    try:
        return build(*args)
    except CrossdockError as error:
        locate(error, step if isinstance(step, str) else f"[{step[0].columns[step[1]]!r}]")
        raise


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
    labels, bare = _at(".columns", builders, frame.columns), _without_attrs(frame)
    by_dtype: dict[Any, list[int]] = {}
    others, start = {}, 0
    # By identity, which needs no Python call for each column.
    for run in (list(same) for _, same in itertools.groupby(frame.dtypes.tolist(), id)):
        positions = range(start, start := start + len(run))
        if blocks.is_block_dtype(run[0]):
            by_dtype.setdefault(run[0], []).extend(positions)
            continue
        for at in positions:
            others[at] = _at((frame, at), build_values, _columns(bare, at), builders)
    built = [
        (_at((frame, block[0]), _build_block, bare, dtype, block), block) for dtype, block in by_dtype.items()
    ]
    meta, members = blocks.encode(built, others)
    return _node(DATA_FRAME, frame, {"shape": frame.shape, **meta}, {"columns": labels, **members}, builders)


def _columns(frame: Any, positions: int | slice | list[int]) -> Any:
    return frame.iloc(axis=1)[positions]  # in half the time of `iloc[:, positions]`


def _without_attrs(frame: Any) -> Any:
    """pandas copies attrs deeply into every column that is taken out."""
    if frame.attrs:
        frame = frame.copy(deep=False)
        frame.attrs = {}
    return frame


def _build_block(frame: Any, dtype: Any, positions: list[int]) -> Node:
    """A tensor with a row for each column."""
    if len(frame) * dtype.itemsize >= _TALL:
        columns = [_columns(frame, at).to_numpy() for at in positions]
        if all(column.flags.c_contiguous for column in columns):
            return tensor_node(dtype, (len(positions), len(frame)), Joined([byte_view(c) for c in columns]))
    if len(positions) < frame.shape[1]:
        runs = blocks.runs_of(positions)
        frame = _columns(frame, slice(*runs[0]) if len(runs) == 1 else positions)
    return build_tensor(frame.to_numpy(dtype).T, alone=True)


@checked
def resolve_frame(node: Node, resolvers: ResolverContext) -> Any:
    index, labels = read_index(node, "index", resolvers), read_index(node, "columns", resolvers)
    require([len(index), len(labels)] == node.meta["shape"], "its labels do not fit its shape")
    frame = read_frame(
        node, slice(None), None, index, labels, lambda name: read_values(node, name, resolvers)
    )
    return _finish(frame, node, resolvers)


def read_frame(
    node: Node, rows: Any, wanted: Sequence[int] | None, index: Any, labels: Any, read: Callable[[str], Any]
) -> Any:
    """A slice or positions of its rows, in the `wanted` columns or in all, with this index and these labels.

    `read(member)` gives those rows of a column that is in no block.
    """
    stored = blocks.read_blocks(node)
    if wanted is None:
        parts = [(_rows_of(block, rows), positions) for block, positions in stored]
        others = [(at, at) for at in blocks.outside_blocks(node)]
    else:
        chosen, outside = np.array(wanted, np.intp), set(blocks.outside_blocks(node))
        parts = [part for each in stored for part in _chosen_of(*each, rows, len(index), chosen)]
        others = [(place, at) for place, at in enumerate(wanted) if at in outside]
    for place, at in others:
        values = read(blocks.column_member(at))
        require(len(values) == len(index), "its columns differ in length")
        parts.append(block_of_column(values, place))
    return frame_of_blocks(parts, index, labels)


def _rows_of(block: Array, rows: Any) -> Array:
    """take is the faster of the two, but first copies all of a block that is not contiguous."""
    return block[:, rows] if isinstance(rows, slice) or not block.flags.c_contiguous else block.take(rows, 1)


def _chosen_of(
    block: Array, positions: Array, rows: Any, length: int, wanted: Array
) -> Iterator[tuple[Array, Array]]:
    """Blocks of those of the `wanted` columns that `block` has, each with its places among the wanted."""
    lines = positions.searchsorted(wanted)
    (places,) = (positions.take(lines, mode="clip") == wanted).nonzero()
    lines = lines[places]
    (breaks,) = (lines[1:] != lines[:-1] + 1).nonzero()
    if len(breaks) and length * block.itemsize <= _SHORT:
        yield block[lines if isinstance(rows, slice) else lines[:, None], rows], places
    elif len(lines):
        starts = lines.tolist()
        for first, stop in itertools.pairwise([0, *(breaks + 1).tolist(), len(lines)]):
            yield _rows_of(block[starts[first] : starts[stop - 1] + 1], rows), places[first:stop]


def block_of_column(values: Any, position: int) -> tuple[Any, Any]:
    return values[None] if isinstance(values, np.ndarray) else values, np.array([position])


def frame_of_blocks(parts: list[tuple[Any, Any]], index: Any, labels: Any) -> Any:
    """The positions of each block must ascend: pandas checks nothing, and in places relies on that."""
    if create_dataframe_from_blocks is not None:
        return create_dataframe_from_blocks(parts, index, labels)
    if len(parts) == 1 and parts[0][0].ndim == 2:  # pandas 2 has no public way in for several
        return pd.DataFrame(parts[0][0].T, index, labels, parts[0][0].dtype, copy=False)
    columns = [None] * len(labels)
    for block, positions in parts:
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
