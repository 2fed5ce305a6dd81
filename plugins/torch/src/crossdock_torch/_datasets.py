"""Stored tables and datasets as torch Datasets."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.utils.data import Dataset, TensorDataset, get_worker_info

import crossdock as cd
from crossdock.tabular import Coding, Samples, map_fields, named_fields
from crossdock_torch._collating import Batch, row_of
from crossdock_torch._feeding import Feed, Placement
from crossdock_torch._passes import Passes
from crossdock_torch._tensors import TEXT, Array, to_torch


def as_field(array: Array) -> torch.Tensor | list[Any]:
    return array.tolist() if array.dtype.kind in TEXT else to_torch(array)


class Stored:
    """What the three kinds of Dataset share. Their state is their Samples, which pickle as Handles."""

    def __init__(self, samples: Samples, placement: Placement | None = None) -> None:
        self._samples = samples
        self._placement: Placement | None = None
        if placement is not None:
            self._made = Feed(samples, placement)
            self._placement = placement._replace(resident=self._made.resident)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {repr(self._samples)[1:]}"

    def _repr_html_(self) -> str:
        return self._samples._repr_html_()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_made"}

    @functools.cached_property
    def _made(self) -> Feed:
        """Made again in each copy of the dataset, when that is first used."""
        assert self._placement is not None
        return Feed(self._samples, self._placement)

    @property
    def _feed(self) -> Feed | None:
        """What gathers the rows, if they go to a device."""
        if self._placement is None:
            return None
        if self._placement.device.type == "cuda" and get_worker_info() is not None:
            raise cd.ConversionError(
                "a dataset with a CUDA device= gathers on the GPU, and cannot be used in a DataLoader's "
                "workers. Pass num_workers=0, or get it without device=."
            )
        return self._made

    @property
    def resident(self) -> bool:
        """Whether the rows are kept in the device's memory, and not read from the store."""
        return self._placement is not None and bool(self._placement.resident)

    @property
    def coding(self) -> Coding | None:
        """How the table became numbers, for `like=`. None if what was put was a dataset."""
        return self._samples.coding

    @property
    def tensors(self) -> Any:
        """All rows in the structure of one sample: tensors that view the store, and lists of text.

        With `device=` they are on that device: the resident ones, or else a new copy.
        """
        feed = self._feed
        return map_fields(as_field, self._samples.arrays) if feed is None else feed.whole()

    def _arrays(self) -> Any:
        """All rows as numpy arrays, with whatever has been written to `tensors`."""
        return self._made.resident_arrays() if self.resident else self._samples.arrays


class RowDataset(Stored, Dataset[Any]):
    """Single samples, for a DataLoader to batch."""

    def __init__(self, samples: Samples, placement: Placement | None = None) -> None:
        super().__init__(samples, placement)
        # torch transposes a field that has several texts in a row.
        arrays = named_fields(samples.take([]))
        self._has_text_rows = any(array.ndim > 1 and array.dtype.kind in TEXT for _, array in arrays)

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._gather(range(*index.indices(len(self))))
        if isinstance(index, tuple):  # a TensorDataset would take it for a row and a column
            raise IndexError("a dataset has one dimension. Choose several rows with a list.")
        if isinstance(index, Sequence) or getattr(index, "ndim", 0) > 0:  # as a TensorDataset would answer
            rows = torch.as_tensor(index, device="cpu")
            return self._gather(
                rows.nonzero().ravel() if rows.dtype == torch.bool and rows.shape == (len(self),) else rows
            )
        return row_of(self._gather([operator.index(index)]), 0)

    def __getitems__(self, indices: Sequence[int]) -> Sequence[Any]:
        fields = self._gather(indices)
        if isinstance(fields, tuple | dict) and not self._has_text_rows:
            return Batch(fields, len(indices))
        return [row_of(fields, index) for index in range(len(indices))]

    def _gather(self, rows: Any) -> Any:
        feed = self._feed
        return map_fields(as_field, self._samples.take(rows)) if feed is None else feed.take(rows)


class TupleDataset(RowDataset, TensorDataset):  # type: ignore[override]
    """Samples that are tuples of tensors."""


class BatchDataset(Stored, Passes):
    """Whole batches. Iterate over it directly, or through `DataLoader(dataset, batch_size=None)`."""

    def __init__(self, samples: Samples, placement: Placement | None = None) -> None:
        Stored.__init__(self, samples, placement)
        Passes.__init__(self, samples)

    def __len__(self) -> int:
        return self.batch_count

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was handed over, in plain values."""
        state = super().state_dict()
        is_on_device = self._placement is not None and self._placement.shuffle_seed == state["seed"]
        return state | ({"shuffle": "device"} if is_on_device else {})

    def load_state_dict(self, state: Any) -> None:
        """Make the next pass go on from `state`. The device shuffles only if it did so before."""
        super().load_state_dict(state)
        if self._placement is not None:
            seed = state["seed"] if state["shuffle"] == "device" else None
            self._placement = self._placement._replace(shuffle_seed=seed)

    def _iterate(self, this: Any) -> Iterator[Any]:
        if (feed := self._feed) is None or self._placement is None:
            return this.arrays(as_field)  # type: ignore[no-any-return]
        # Processes that share rows out have dropped the seed that was drawn, for a common one.
        is_on_device = this.seed == self._placement.shuffle_seed and this.world_size == 1 and not this.start
        return feed.batches(this, this.seed if is_on_device else None)
