"""Samples of numbers that a user's function computes."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any

import numpy as np

import crossdock as cd
from crossdock_loader._buffers import Array
from crossdock_loader._errors import SampleError, blame, check_function, whole
from crossdock_loader._numbers import as_array, cast, first_changed
from crossdock_loader._sources.modules import import_from


class FunctionSource:
    """`num_samples` arrays of the shape `sample_dims`, each from the numbers that `sample(index)` gives.

    `num_samples` and `sample_dims` are values, or functions that give them and are called once. Floats may be
    rounded to `dtype`, but any other change of a value is an error.
    """

    def __init__(
        self,
        sample: Callable[[int], Any],
        num_samples: int | Callable[[], int],
        sample_dims: int | Iterable[int] | Callable[[], int | Iterable[int]],
        *,
        dtype: Any = "float32",
    ) -> None:
        check_function("sample", sample)
        self._sample = sample
        self._length = whole("num_samples", num_samples() if callable(num_samples) else num_samples, 0)
        dims = sample_dims() if callable(sample_dims) else sample_dims
        self._shape = tuple(
            whole("sample_dims", n, 1) for n in (dims if isinstance(dims, Iterable) else [dims])
        )
        self._dtype: np.dtype[Any] = np.dtype(dtype)
        if self._dtype.kind not in "biufc":
            raise cd.ArgumentValueError(f"dtype= takes a numeric dtype such as 'float32', not {dtype!r}.")

    @classmethod
    def from_module(
        cls,
        module: str,
        module_dir: str | os.PathLike[str] | None,
        sample_function: str,
        num_samples_function: str,
        sample_dims_function: str,
        *,
        dtype: Any = "float32",
    ) -> FunctionSource:
        """The same from the names of three functions in `module`.

        `module_dir` is appended to `sys.path`. With None, the module is on that path already.
        """
        directory = os.path.abspath(module_dir) if module_dir else None
        names = sample_function, num_samples_function, sample_dims_function
        sample, num_samples, sample_dims = (_Named(module, directory, name) for name in names)
        return cls(sample, num_samples, sample_dims, dtype=dtype)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Array:
        values = _numbers(self._sample(range(self._length)[index]))
        if values.shape != self._shape:
            # Flat numbers can be given any shape, but (height, width, 3) is not (3, height, width).
            axes = [[n for n in shape if n != 1] for shape in (values.shape, self._shape)]
            if values.size != math.prod(self._shape) or (min(map(len, axes)) > 1 and axes[0] != axes[1]):
                raise SampleError(f"it has the shape {values.shape}, but sample_dims is {self._shape}.")
        return cast(values, self._dtype).reshape(self._shape)


class _Named:
    """A function in a user's module. A worker process imports that module for itself."""

    def __init__(self, module: str, directory: str | None, name: str) -> None:
        if not isinstance(module, str) or not isinstance(name, str):
            raise cd.ArgumentTypeError(
                f"from_module() takes names as text, not {module!r:.80} and {name!r:.80}."
            )
        self._address = module, directory, name
        found = __import__(module, fromlist=[name]) if directory is None else import_from(module, directory)
        self._function: Any = getattr(found, name, None)
        if not callable(self._function):
            raise cd.ArgumentValueError(f"the module {module!r} has no function {name!r}.")

    def __reduce__(self) -> tuple[Any, ...]:
        return _Named, self._address

    def __call__(self, *arguments: int) -> Any:
        return self._function(*arguments)


def _numbers(sample: Any) -> Array:
    if isinstance(sample, str | Mapping | Set):
        raise SampleError(f"it is a {type(sample).__name__}, not a buffer or a sequence of numbers.")
    if not hasattr(sample, "__array__"):
        try:
            sample = memoryview(sample)
        except TypeError:
            sample = _from_items(list(sample)) if isinstance(sample, Iterable) else sample
    values = as_array(sample)
    if values.dtype.kind not in "biufc":
        raise SampleError(f"it holds {values.ravel()[:3].tolist()!r:.80}, not numbers of at most 64 bits.")
    return values


def _from_items(items: list[Any]) -> Array:
    try:
        values = np.array(items)
    except ValueError:
        raise SampleError("its rows have different lengths.") from None
    if values.dtype.kind == "f" and values.size and np.abs(values).max() >= 2**53:
        exact = np.array(items, object).ravel().tolist()
        if (at := first_changed(exact, values.ravel())) is not None:
            raise SampleError(f"it holds {exact[at]} among floats, which would round it.")
    return values


def build_samples(source: FunctionSource, builders: cd.BuilderContext) -> cd.Node:
    """A FunctionSource is stored as the tensor of all its samples."""
    samples = np.empty((len(source), *source._shape), source._dtype)
    for index in range(len(source)):
        try:
            samples[index] = source[index]
        except Exception as error:
            blame(error, f"sample {index}")
            raise
    return builders(samples)
