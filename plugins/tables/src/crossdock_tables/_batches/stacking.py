"""From single samples, as a framework's dataset yields them, to one array for each field."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from crossdock import ConversionError
from crossdock_tables._frames.datasets import map_fields

_NUMBERS = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}


def stack_samples(samples: Iterable[Any]) -> Any:
    """The fields of `samples`: numpy arrays, numbers or text, or nested tuples and dicts of those.

    >>> cd.tabular.stack_samples([(np.zeros(2), 0), (np.ones(2), 1)])[1].tolist()
    [0, 1]
    """
    # Copied as they come, since a dataset may yield the same buffer every time.
    copies = [map_fields(_copied, sample) for sample in samples]
    if not copies:
        raise ConversionError("the dataset has no samples to take its fields from.")
    return _stack(copies, "sample")


def _copied(value: Any) -> Any:
    return np.array(value) if type(value) is np.ndarray or isinstance(value, np.number | np.bool_) else value


def _form(value: Any) -> str:
    """Values can share a field if their forms are equal."""
    if type(value) is np.ndarray:
        return f"{value.dtype} values of shape {value.shape}"
    if isinstance(value, tuple):
        return f"a sequence of {len(value)}"
    if isinstance(value, dict):
        return f"a dict with the keys {', '.join(sorted(map(repr, value)))}"
    return f"of type {type(value).__name__}"


def _stack(values: list[Any], where: str) -> Any:
    first, form = values[0], _form(values[0])
    for index, value in enumerate(values):
        if _form(value) != form:
            raise ConversionError(
                f"{where} is {form} at index 0, but {_form(value)} at index {index}. "
                "Pad or cast the samples so that they are alike, or put a list of them."
            )
    if isinstance(first, tuple):
        return tuple(_stack([value[at] for value in values], f"{where}[{at}]") for at in range(len(first)))
    if isinstance(first, dict):
        return {key: _stack([value[key] for value in values], f"{where}[{key!r}]") for key in first}
    if type(first) is np.ndarray:
        return np.stack(values)
    if isinstance(first, str | bytes):
        return np.fromiter(values, object, len(values))
    if type(first) not in _NUMBERS:
        raise ConversionError(
            f"{where} is {form}. A sample can hold tensors, arrays, numbers and text: convert it in the "
            "dataset's transform."
        )
    try:
        return np.array(values, _NUMBERS[type(first)])
    except OverflowError:
        raise ConversionError(f"{where} holds an integer that does not fit int64.") from None
