"""Record batches of any size as blocks of one size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any


def regrouped(batches: Iterable[Any], size: int) -> Iterator[list[Any]]:
    """Lists of batches with about `size` bytes in each. Large batches are cut, without a copy."""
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
                yield held
                held, filled = [], 0
    if held:
        yield held
