"""What `info` reads of a large object, and what it says of numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from crossdock._kernel.buffers import Array

__all__ = ["of_numbers", "sample"]

_MOST_BYTES = 64 << 20
_ALL_UP_TO = 1_000_000  # rows
_SAMPLE = 100_000
_RUNS = 1000  # single rows would each cost a page fault, or a seek on a disk
_BINS = 16


def sample(total: int, row_bytes: int, word: str = "rows") -> tuple[range | Array, str]:
    """Which of `total` rows to read, in order, and words that name them. They are the same each time."""
    affordable = max(_MOST_BYTES // max(row_bytes, 1), 1)
    if total <= min(affordable, _ALL_UP_TO):
        return range(total), f"all {total:,} {word}"
    runs = min(affordable, _RUNS)
    length = min(affordable, _SAMPLE) // runs
    # One run lies anywhere in each stretch, so no period in the data is missed. Sorted data shows both ends.
    edges = np.arange(runs + 1) * total // runs
    starts = np.random.default_rng(0).integers(edges[:-1], edges[1:] - length, endpoint=True)
    starts[-1], starts[0] = total - length, 0
    rows = (starts[:, None] + np.arange(length)).ravel()
    how = f"in {runs:,} runs that are " * (length > 1)
    return rows, f"a sample of {len(rows):,} of the {total:,} {word}, {how}spread from the first to the last"


def of_numbers(values: Array, nulls: int = 0) -> dict[str, Any]:
    """The "count", "nulls", "min", "max", "mean" and "histogram" of `values` and that many `nulls`.

    NaN and NaT are nulls. Of anything but real numbers and times, there are only the first two.
    """
    count, is_time = values.size + nulls, values.dtype.kind in "mM"
    values = values.compressed() if isinstance(values, np.ma.MaskedArray) else np.ravel(values)
    if values.dtype.kind == "V" and values.dtype.name.startswith(("bfloat", "float")):  # from ml_dtypes
        values = values.astype(np.float32)
    if values.dtype.kind in "fcmM":
        values = values[values == values]
    found: dict[str, Any] = {"count": count, "nulls": count - values.size}
    if not values.size or values.dtype.kind not in "biufmM":
        return found
    low, high = values.min(), values.max()
    found |= {"min": low, "max": high}
    with np.errstate(all="ignore"):
        numbers = (values.astype(np.int64) if is_time else values).astype(np.float64)
        if not is_time:
            found["mean"] = float(numbers.mean())
        if (finite := numbers[np.isfinite(numbers)]).size:
            found["histogram"] = _histogram(finite, values.dtype.kind in "biu")
    return found


def _histogram(numbers: Array, are_whole: bool) -> list[int]:
    """Each bin of integers has as many of them as the others, or an even spread would look like a comb."""
    halves = numbers / 2 - numbers.min() / 2  # the whole difference may overflow
    if not (span := halves.max()):
        return [len(numbers)]
    if are_whole or (span < 1000 and (numbers == numbers.round()).all()):
        bins = halves * 2 // np.ceil((span * 2 + 1) / _BINS)
    else:
        bins = halves / span * _BINS
    return np.bincount(np.minimum(bins, _BINS - 1).astype(np.intp)).tolist()  # type: ignore[no-any-return]
