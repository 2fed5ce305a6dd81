"""What `crossdock.testing.PluginConformance` feeds a plugin, and how it reads the answers."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

X: list[list[float]] = [[3.5, 2, 1], [5.25, 1, 0], [4, 2, 2], [0, -7, 0]]
Y = [1, 0, 2, 1]
# Each is a float32, and no narrower type holds it.
FINE = np.array([0.1, -1 - 2**-23, 3e38, 2e-38], np.float32).tolist()
WIDE = [2**24 - 1, 70_001, 300, 129]

Batch = tuple[list[list[float]], list[float]]


def birds() -> Any:
    import pandas as pd  # which the core alone does not bring

    return pd.DataFrame(
        {
            "mass": [3.5, 5.25, 4.0, 0.0],
            "wings": [2, 1, 2, -7],
            "island": pd.Categorical(["b", "c", "a", "c"], ["c", "b", "a"]),
            "kind": ["y", "x", "z", "y"],
        }
    )


def numbered(count: int) -> Any:
    """A table whose row `n` has the features `[n, -n]` and the label `n`."""
    import pandas as pd

    rows = np.arange(count)
    return pd.DataFrame({"mass": rows * 1.0, "wings": -rows, "kind": rows})


def batch_of(rows: Iterable[float]) -> Batch:
    """These rows of a numbered table."""
    rows = list(rows)
    return [[row, -row] for row in rows], rows


def joined(batches: Sequence[Batch]) -> Batch:
    return [row for x, _ in batches for row in x], [label for _, y in batches for label in y]


def assert_exact(got: Any, expected: Any) -> None:
    got, expected = np.asarray(got), np.asarray(expected)
    np.testing.assert_equal((got.dtype, got.shape), (expected.dtype, expected.shape))
    np.testing.assert_array_equal(got, expected)


def assert_same_frame(got: Any, expected: Any) -> None:
    import pandas as pd

    pd.testing.assert_frame_equal(got, expected)


def unless_refused(get: Callable[[], Any]) -> Any:
    """None if the plugin does not take an option, which it may. Any other error is a fault."""
    try:
        return get()
    except TypeError as error:
        if "unknown option" not in str(error) and "unexpected keyword" not in str(error):
            raise
        return None


def pairs_in(dataset: Any, to_array: Callable[[Any], Any]) -> list[list[Any]] | None:
    """What a loop over `dataset` gives, if that is pairs of arrays."""
    try:
        items = iter(dataset)
    except TypeError:
        return None
    pairs = list(items)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        return None
    try:
        return [[_numbers(field, to_array) for field in pair] for pair in pairs]
    except (AttributeError, TypeError, ValueError):
        return None


def _numbers(field: Any, to_array: Callable[[Any], Any]) -> Any:
    is_plain = hasattr(field, "__array__") or isinstance(field, list | int | float)
    array = np.asarray(field if is_plain else to_array(field))
    if array.dtype.hasobject:
        raise TypeError("it is no array of numbers")
    return array


def overwrite(array: Any) -> None:
    if (array := np.asarray(array)).flags.writeable:
        array[...] = 7


def misspellings(suite: type, base: type) -> Iterator[str]:
    """The names in `suite` that are close to one of `base` which it has left as it is."""
    known = [name for name in vars(base) if not name.startswith(("_", "test_"))]
    unset = [name for name in known if getattr(suite, name) is getattr(base, name)]
    for name in sorted(set(dir(suite)) - set(dir(base))):
        for meant in difflib.get_close_matches(name.lower(), unset, n=1, cutoff=0.8):
            yield f"{suite.__name__} defines {name}, which nothing uses. Did you mean {meant}?"
