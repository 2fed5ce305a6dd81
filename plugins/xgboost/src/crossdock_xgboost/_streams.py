"""A stream, read to its end, as a DMatrix."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import xgboost

import crossdock as cd
from crossdock_xgboost._carrying import coding_of
from crossdock_xgboost._matrices import Binning, Contents, make_matrix
from crossdock_xgboost._numbers import Array
from crossdock_xgboost._resolving import table_contents, table_numbers


def resolve_stream(
    node: cd.Node,
    resolvers: cd.ResolverContext,
    *,
    quantile: bool = False,
    max_bin: int | None = None,
    ref: xgboost.DMatrix | None = None,
    external_memory: str | os.PathLike[str] | None = None,
    **options: Any,
) -> xgboost.DMatrix:
    binning, numbers = Binning(quantile, max_bin, ref, external_memory), table_numbers(options)
    if cd.tabular.stream(node, resolvers).columns is None:  # arrays, for which these only allow rounding
        options.pop("dtype", None)
    else:
        options["like"] = coding_of(options.get("like"), ref)
    stream = cd.tabular.stream(node, resolvers, stack=True, **options)
    if external_memory is not None and stream.bounded:
        raise cd.ConversionError(
            "external_memory= reads the chunks several times, which a bounded stream cannot give. Write it "
            "without limit=."
        )

    def pieces() -> Iterator[tuple[Array, dict[str, Array]]]:
        return (numbers(batch if isinstance(batch, tuple) else (batch,)) for batch in stream.batches())

    # Only binning can take chunk after chunk, and it reads them several times.
    by_iterator = binning.quantile and not stream.bounded
    kept = [piece for at, piece in enumerate(pieces()) if not (by_iterator and at)]
    if not kept:
        raise cd.ConversionError("the stream has no rows, and a DMatrix needs some.")
    x = np.concatenate([x for x, _ in kept])
    targets = {name: np.concatenate([arrays[name] for _, arrays in kept]) for name in kept[0][1]}
    del kept
    coding = stream.coding  # now that every category has been seen
    contents = Contents(x) if coding is None else table_contents(x, targets, coding, options)
    return make_matrix(contents, binning, pieces if by_iterator else None)
