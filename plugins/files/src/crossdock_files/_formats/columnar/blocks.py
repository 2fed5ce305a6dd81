"""Record batches of any size as tables of one size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa


def regrouped(batches: Iterable[Any], size: int) -> Iterator[Any]:
    """Tables of about `size` bytes: small batches are joined, and large ones cut, without a copy."""
    held: list[Any] = []
    filled = 0
    for batch in batches:
        nbytes = batch.nbytes
        parts = max(1, round(nbytes / size))
        step = max(1, -(-batch.num_rows // parts))
        for start in range(0, batch.num_rows, step):
            held.append(batch.slice(start, step))
            filled += nbytes // parts
            if filled + nbytes // parts // 2 >= size:
                yield pa.Table.from_batches(held)
                held, filled = [], 0
    if held:
        yield pa.Table.from_batches(held)
