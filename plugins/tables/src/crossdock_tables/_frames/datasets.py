"""The Dataset typename: arrays with the same number of rows, alone or in nested tuples and dicts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from crossdock import BuilderContext, ConversionError, Node, ResolverContext
from crossdock.extend import checked, require

DATASET = "crossdock::Dataset"


def map_fields(
    function: Callable[[Any], Any], fields: Any, *, pack: Callable[[Any], Any] | None = None
) -> Any:
    """`fields` with `function` applied to each array in it, and then `pack` to each new tuple and dict.

    >>> cd.tabular.map_fields(len, (np.ones(2), {"id": np.ones(2)}))
    (2, {'id': 2})
    """
    mapped: Any
    if isinstance(fields, tuple):
        mapped = tuple([map_fields(function, field, pack=pack) for field in fields])
    elif isinstance(fields, dict):
        mapped = {name: map_fields(function, field, pack=pack) for name, field in fields.items()}
    else:
        return function(fields)
    return mapped if pack is None else pack(mapped)


def named_fields(fields: Any, where: str = "") -> Iterator[tuple[str, Any]]:
    """All in `fields` that is no tuple, list or dict, after `where` and the subscripts that lead to it.

    >>> list(cd.tabular.named_fields(({"x": 1}, 2), "batch"))
    [("batch[0]['x']", 1), ('batch[1]', 2)]
    """
    if isinstance(fields, tuple | list | dict):
        for key, field in fields.items() if isinstance(fields, dict) else enumerate(fields):
            yield from named_fields(field, f"{where}[{key!r}]")
    else:
        yield where, fields


def leaves(fields: Any) -> Iterator[Any]:
    found: list[Any] = []
    map_fields(found.append, fields)
    return iter(found)


def build_dataset(fields: Any, builders: BuilderContext) -> Node:
    """A Dataset Node of `fields`: a numpy array, or nested tuples and dicts of arrays of equal length.

    Call it in a builder, with its `builders`.

    >>> node = cd.tabular.build_dataset((np.ones((3, 2)), np.arange(3)), cd.default_builder_context)
    >>> cd.convert(node)[1].tolist()
    [0, 1, 2]
    """
    arrays = list(leaves(fields))
    for array in arrays:
        if not isinstance(array, np.ndarray) or not array.ndim:
            raise ConversionError(f"a field of a dataset is an array of rows, not a {type(array).__name__}.")
    lengths = sorted(set(map(len, arrays)))
    if len(lengths) != 1:
        raise ConversionError(f"a dataset needs one or more fields of one length, not of lengths {lengths}.")
    return Node(DATASET, {"rows": lengths[0]}, members={"fields": builders(fields)})


@checked
def resolve_dataset(node: Node, resolvers: ResolverContext) -> Any:
    fields = resolvers.default(node.members["fields"])
    lengths = {len(array) if isinstance(array, np.ndarray) else None for array in leaves(fields)}
    require(lengths == {node.meta["rows"]}, "its fields are not arrays of one length")
    return fields
