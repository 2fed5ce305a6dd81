"""The partitions of a GlobalDataFrame as one pandas value."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from crossdock import Node, ResolverContext
from crossdock.extend import checked, inline, require, tensor_part
from crossdock_tables._frames import blocks
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.arrays import Pieces, select
from crossdock_tables._frames.partitions.categories import check_order, joined_categories


@checked
def joined(first: Node, later: list[Node], resolvers: ResolverContext) -> Any:
    """Column by column: making a frame of each partition would take far longer than copying its rows."""
    import pandas as pd

    from crossdock_tables._frames.pandas import columns, frames, indexes

    nodes = [first, *later]
    if not later or any(node.meta.get("blocks") != first.meta.get("blocks") for node in later):
        return concatenated(list(map(resolvers.default, nodes)))

    def column(member: str, what: str) -> Any:
        if first.members[member].open().meta.get("kind") == "categorical":
            return _stored_categorical([node.members[member].open() for node in nodes], resolvers, what)
        return _one_array([columns.read_values(node, member, resolvers) for node in nodes])

    labels = [indexes.read_index(node, "index", resolvers) for node in nodes]
    index, filled = _one_index(labels), list(itertools.compress(nodes, map(len, labels))) or [first]
    if first.typename == frames.SERIES:
        values, name = column("values", "the series"), inline.decode(first.meta["name"])
        whole = pd.Series(values, index, columns.exact_dtype(values), name, copy=False)
    else:
        names = indexes.read_index(first, "columns", resolvers)
        parts = [
            (np.concatenate([tensor_part(node, member) for node in nodes], axis=1, dtype=block.dtype), places)
            for member, (block, places) in zip(
                blocks.block_members(first), blocks.read_blocks(first), strict=True
            )
        ]
        for at in blocks.outside_blocks(first):
            parts.append(
                frames.block_of_column(column(blocks.column_member(at), f"column {names[at]!r}"), at)
            )
        require(len(names) == first.meta["shape"][1], "its labels do not fit its shape")
        require(all(part.shape[-1] == len(index) for part, _ in parts), "its columns differ in length")
        whole = frames.frame_of_blocks(parts, index, names)
    attrs: list[Any] = [resolvers.default(n.members["attrs"]) if "attrs" in n.members else {} for n in filled]
    whole.attrs = attrs[0] if all(each == attrs[0] for each in attrs[1:]) else {}  # as in pandas.concat
    whole.flags.allows_duplicate_labels = not (
        any(n.meta["unique_labels"] for n in filled) and index.is_unique
    )
    return whole


def _one_array(arrays: list[Any]) -> Any:
    import pandas as pd

    arrays = [each for each in arrays if len(each)] or arrays[:1]
    if all(each.dtype == arrays[0].dtype for each in arrays):
        return select(Pieces(arrays))
    whole = pd.concat([pd.Series(each, dtype=each.dtype) for each in arrays])  # text in two storages
    return whole.to_numpy() if isinstance(whole.dtype, np.dtype) else whole.array


def _one_index(indexes: list[Any]) -> Any:
    import pandas as pd

    if isinstance(indexes[0], pd.CategoricalIndex):
        labels = _one_categorical([each.array for each in indexes], "the index")
        return pd.CategoricalIndex(labels, name=indexes[0].name)
    first, *later = [each for each in indexes if len(each)] or indexes[:1]
    return first.append(later) if later else first


def _stored_categorical(columns: list[Node], resolvers: ResolverContext, what: str) -> Any:
    import pandas as pd

    categories = [resolvers.default(each.members["categories"]) for each in columns]
    dtype, lookups = _one_dtype(categories, columns[0].meta["ordered"], what)
    codes = [lookup[tensor_part(each, "codes")] for each, lookup in zip(columns, lookups, strict=True)]
    return pd.Categorical.from_codes(np.concatenate(codes), dtype=dtype)


def concatenated(parts: list[Any]) -> Any:
    """It changes `parts`. Categoricals are joined by their codes: pandas would compare all categories for
    each part, and turn them into something else where they differ.
    """
    import pandas as pd

    first = parts[0]
    if len(parts) == 1:
        return first
    index, coded = None, {}
    if isinstance(first.index, pd.CategoricalIndex):
        index = _one_index([part.index for part in parts])
        ends = itertools.pairwise([0, *itertools.accumulate(map(len, parts))])
        for part, (start, stop) in zip(parts, ends, strict=True):
            part.index = pd.RangeIndex(start, stop)
    if first.ndim == 1 and isinstance(first.dtype, pd.CategoricalDtype):
        values = _one_categorical([part.array for part in parts], "the series")
        whole = _concat([pd.Series(part.array.codes, part.index).__finalize__(part) for part in parts])
        whole = pd.Series(values, whole.index).__finalize__(whole)  # its name, attrs and flags
    else:
        for at, dtype in enumerate(first.dtypes.tolist() if first.ndim == 2 else ()):
            if isinstance(dtype, pd.CategoricalDtype):
                columns = [part.iloc[:, at].array for part in parts]
                coded[at] = _one_categorical(columns, f"column {first.columns[at]!r}")
                for part, column in zip(parts, columns, strict=True):
                    part.isetitem(at, column.codes)
        whole = _concat(parts)
        for at, values in coded.items():
            whole.isetitem(at, values)
    return whole if index is None else whole.set_axis(index)


def _concat(parts: list[Any]) -> Any:
    import pandas as pd

    parts = [part for part in parts if len(part)] or parts[:1]
    was_unique = not all(part.flags.allows_duplicate_labels for part in parts)
    for part in parts:  # two parts may have one label
        part.flags.allows_duplicate_labels = True
    whole = pd.concat(parts)
    whole.flags.allows_duplicate_labels = not (was_unique and whole.index.is_unique)
    return whole


def _one_categorical(columns: list[Any], what: str) -> Any:
    return select(Pieces(with_all_categories(columns, what)))


def with_all_categories(columns: list[Any], what: str) -> list[Any]:
    """The categoricals, all with one index of the categories of all."""
    import pandas as pd

    dtype, lookups = _one_dtype([column.categories for column in columns], columns[0].ordered, what)
    return [
        pd.Categorical.from_codes(lookup[column.codes], dtype=dtype)
        for column, lookup in zip(columns, lookups, strict=True)
    ]


def _one_dtype(categories: list[Any], ordered: bool, what: str) -> tuple[Any, list[Array]]:
    """With the new code for each old one, and last for a null."""
    import pandas as pd

    found = [each for each in categories if len(each)] or categories[:1]
    if len({str(dtype) for dtype in {each.dtype for each in found}}) > 1:
        found = [each.astype(object) for each in found]  # joining integers with floats would round them
    union = found[0].append(found[1:]).unique()
    positions = {value: at for at, value in enumerate(union.tolist())}
    declared = [each.tolist() for each in categories]
    code_of = {value: code for code, value in enumerate(joined_categories(filter(None, declared)))}
    lookups = [[code_of[value] for value in each] for each in declared]
    if ordered:
        check_order(list(code_of), lookups, what)
    dtype = pd.CategoricalDtype(union.take([positions[value] for value in code_of]), ordered)
    return dtype, [np.array([*lookup, -1], np.min_scalar_type(-1 - len(code_of))) for lookup in lookups]
