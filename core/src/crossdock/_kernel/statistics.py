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
_BLOCK = 1 << 16  # numbers that are widened at once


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
    if values.dtype.kind in "fcmM" and not (present := values == values).all():
        values = values[present]
    found: dict[str, Any] = {"count": count, "nulls": count - values.size}
    if not values.size or values.dtype.kind not in "biufmM":
        return found
    found |= {"min": values.min(), "max": values.max()}
    with np.errstate(all="ignore"):
        if not is_time:
            found["mean"] = float(values.mean(dtype=np.float64))
        finite = values[np.isfinite(values)] if np.isinf([found["min"], found["max"]]).any() else values
        if finite.size:
            found["histogram"] = _histogram(finite.astype(np.int64) if is_time else finite, is_time)
    return found


def _histogram(numbers: Array, is_time: bool) -> list[int]:
    """Each bin of integers has as many of them as the others, or an even spread would look like a comb."""
    low = float(numbers.min()) / 2  # all is halved, since a whole difference may overflow
    if not 0 < (span := float(numbers.max()) / 2 - low) < np.inf:
        return [len(numbers)]
    blocks = np.split(numbers, range(_BLOCK, len(numbers), _BLOCK))
    are_whole = numbers.dtype.kind != "f" or all((block == block.round()).all() for block in blocks)
    width = np.ceil((span * 2 + 1) / _BINS) / 2 if are_whole and span < 1e6 and not is_time else None
    counts = np.zeros(_BINS, np.int64)
    for block in blocks:
        halves = block.astype(np.float64) / 2 - low
        bins = halves / width if width else halves / span * _BINS
        counts += np.bincount(np.minimum(bins, _BINS - 1).astype(np.intp), minlength=_BINS)
    return np.trim_zeros(counts, "b").tolist()  # type: ignore[no-any-return]
