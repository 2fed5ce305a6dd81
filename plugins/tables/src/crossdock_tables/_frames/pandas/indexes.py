"""Every kind of pandas Index."""

from __future__ import annotations

import contextlib
from typing import Any

import pandas as pd

from crossdock import BuilderContext, Node, ResolverContext
from crossdock.extend import build_tensor, checked, inline, require, tensor_part
from crossdock_tables._frames.pandas.columns import build_values, exact_dtype, read_values

INDEX = "crossdock::Index"

CLASSES = (
    *(pd.Index, pd.RangeIndex, pd.MultiIndex, pd.CategoricalIndex),
    *(pd.DatetimeIndex, pd.TimedeltaIndex, pd.PeriodIndex, pd.IntervalIndex),
)


def build_index(index: Any, builders: BuilderContext) -> Node:
    meta = {"names": inline.encode(list(index.names))}
    if isinstance(index, pd.RangeIndex):
        return Node(INDEX, meta | {"range": inline.encode(range(index.start, index.stop, index.step))})
    if not isinstance(index, pd.MultiIndex):
        if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and index.freq is not None:
            meta["freq"] = inline.encode(index.freq)
        return Node(INDEX, meta, members={"values": build_values(index, builders)})
    members: dict[str, Node] = {}
    for at, (level, codes) in enumerate(zip(index.levels, index.codes, strict=True)):
        members |= {f"level{at}": builders(level), f"codes{at}": build_tensor(codes, alone=True)}
    return Node(INDEX, meta | {"sortorder": index.sortorder}, members=members)


def read_index(node: Node, name: str, resolvers: ResolverContext) -> Any:
    index = resolvers.default(node.members[name])
    require(isinstance(index, pd.Index), f"its {name} is not an index")
    return index


def _set_freq(index: Any, freq: Any) -> None:
    """pandas checks a frequency against the values, and some do not fit by its own test.

    A day, for one, is 24 hours in pandas 2 and a calendar day in pandas 3.
    """
    require(isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex), "it has a frequency but no times")
    for candidate in (freq, pd.offsets.Hour(24 * freq.n)) if type(freq) is pd.offsets.Day else (freq,):
        with contextlib.suppress(ValueError):
            index.freq = candidate
            return


@checked
def resolve_index(node: Node, resolvers: ResolverContext) -> Any:
    names = inline.decode(node.meta["names"])
    if "range" in node.meta:
        return pd.RangeIndex.from_range(inline.decode(node.meta["range"]), name=names[0])
    if "values" in node.members:
        values = read_values(node, "values", resolvers)
        index = pd.Index(values, dtype=exact_dtype(values), name=names[0], copy=False, tupleize_cols=False)
        if "freq" in node.meta:
            _set_freq(index, inline.decode(node.meta["freq"]))
        return index
    levels = [read_index(node, f"level{at}", resolvers) for at in range(len(names))]
    all_codes = [tensor_part(node, f"codes{at}") for at in range(len(names))]
    # pandas' own check also hashes every level.
    for level, codes in zip(levels, all_codes, strict=True):
        require(codes.dtype.kind == "i" and codes.shape == (len(all_codes[0]),), "its codes differ in length")
        require(codes.min(initial=0) >= -1 and codes.max(initial=-1) < len(level), "a code has no label")
    return pd.MultiIndex(
        levels, all_codes, sortorder=node.meta["sortorder"], names=names, verify_integrity=False
    )
