"""Stored tables and datasets as gluon Datasets."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import crossdock as cd
from crossdock.tabular import Coding, Samples
from crossdock_mxnet._arrays import Array, check_dtype, is_viewable, to_mxnet
from crossdock_mxnet._runtime import mx


def _as_tuples(convert: Callable[[Any], Any], fields: Any) -> Any:
    """gluon's DataLoader cannot batch a dict, so one becomes a tuple of its values."""
    return cd.tabular.map_fields(
        convert, fields, pack=lambda f: tuple(f.values()) if isinstance(f, dict) else f
    )


def _row_reader(array: Array) -> Callable[[int], Any]:
    """As in an ArrayDataset, a single number is a numpy scalar, and all else a view of one NDArray."""
    if array.ndim == 1:
        return array.__getitem__
    if array.size and is_viewable(array):
        return functools.partial(operator.getitem, to_mxnet(array))
    return lambda row: to_mxnet(array[row])


class Stored:
    """What rows and batches share. Their state is their Samples, which pickle as Handles."""

    def __init__(self, samples: Samples) -> None:
        self._samples = samples

    @property
    def coding(self) -> Coding | None:
        """How the table became numbers, for `like=`. None if what was put was a dataset."""
        return self._samples.coding

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {repr(self._samples)[1:]}"

    def _repr_html_(self) -> str:
        return self._samples._repr_html_()

    @property
    def arrays(self) -> Any:
        """All rows in the structure of one sample, as NDArrays that view the store."""
        return _as_tuples(to_mxnet, self._samples.arrays)


class Rows(Stored, mx.gluon.data.ArrayDataset):  # type: ignore[misc]
    """Single samples, for a DataLoader to batch."""

    _readers: Any = None

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            index = range(*index.indices(len(self)))
        if isinstance(index, range | list) or (isinstance(index, np.ndarray) and index.ndim):
            return _as_tuples(to_mxnet, self._samples.take(index))
        row = range(len(self))[index]
        if self._readers is None:  # no cached_property: a forked worker could inherit its lock held
            in_place = self._samples.in_place
            are_made = any(array is None for _, array in cd.tabular.named_fields(in_place))
            self._readers = False if are_made else _as_tuples(_row_reader, in_place)
        if self._readers is False:  # all the rows of a view, for one, would be a private copy
            return _as_tuples(lambda array: _row_reader(array)(0), self._samples.take([row]))
        return _as_tuples(lambda read: read(row), self._readers)

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self._samples,)


class StreamBatches(cd.tabular.Batches):
    """Whole batches, to iterate over in place of a DataLoader. Without `batch_size=`, each chunk is one."""

    def __iter__(self) -> Iterator[Any]:
        return map(functools.partial(_as_tuples, to_mxnet), super().__iter__())


class Batches(Stored, StreamBatches):
    """Those of a stored table, tensor or dataset."""

    def __init__(self, samples: Samples) -> None:
        Stored.__init__(self, samples)
        StreamBatches.__init__(self, samples)

    def __len__(self) -> int:
        return self.batch_count


def _seeded(options: Any) -> Any:
    is_random = options.get("shuffle") or options.get("sample") is not None
    if is_random and options.get("seed") is None:  # gluon too shuffles by numpy's global seed
        return options | {"seed": int(np.random.randint(2**62))}
    return options


def resolve_dataset(node: cd.Node, resolvers: cd.ResolverContext, **options: Any) -> Stored:
    samples = cd.tabular.samples(node, resolvers, **_seeded(options))
    remedy = "Choose one with dtype= or label_dtype=, code text with stack=True, or use exclude=."
    remedy = "Convert it before the put." if samples.coding is None else remedy
    for where, array in cd.tabular.named_fields(samples.take([]), "sample"):  # now, not in a worker
        try:
            check_dtype(array, remedy)
        except cd.ConversionError as error:
            raise cd.ConversionError(f"in {where}, {error}") from None
    return Rows(samples) if samples.batch_size is None else Batches(samples)


def resolve_stream(node: cd.Node, resolvers: cd.ResolverContext, **options: Any) -> StreamBatches:
    return StreamBatches(cd.tabular.stream(node, resolvers, **_seeded(options)))


def resolve_column(node: cd.Node, resolvers: cd.ResolverContext, **options: Any) -> Any:
    values = cd.tabular.samples(node, resolvers, **options).arrays
    if values.dtype.kind in "OSU":
        return values.tolist()
    check_dtype(values, "Choose one with dtype=.")
    return to_mxnet(values)
