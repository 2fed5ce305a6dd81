"""The vectors of Spark ML, which are stored as structs, as lists of numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crossdock_files import _limits
from crossdock_files._files import File

_LIST = pa.list_(pa.float64())
_SPARSE = 0  # in the field "type"


class Vectors:
    """The first rows of a column decide for all files whether it is unpacked."""

    def __init__(self, unpack: bool | None, block_size: int) -> None:
        self._unpack, self._block_size = unpack, block_size
        self._longest: dict[str, int | None] = {}  # that a sparse vector may be; None if the column stays

    def schema(self, schema: Any, wanted: Sequence[str] | None, read: Callable[[str], Iterable[Any]]) -> Any:
        if self._unpack is False:
            return schema
        for at, field in enumerate(schema):
            if _is_vector(field.type) and (not wanted or field.name in wanted):
                if field.name not in self._longest:
                    self._longest[field.name] = self._decide(field.name, read(field.name))
                if self._longest[field.name] is not None:
                    schema = schema.set(at, pa.field(field.name, _LIST))
        return schema

    def unpacked(self, file: File, batches: Iterable[Any]) -> Iterator[Any]:
        names = [name for name, longest in self._longest.items() if longest is not None]
        for batch in batches:
            own = [name for name in names if name in batch.schema.names and _is_vector(batch[name].type)]
            if not own:
                yield batch
                continue
            width = sum(int(_lengths(batch[name])[0].max(initial=0)) for name in own)
            rows = max(1, self._block_size // max(1, 8 * width))
            for start in range(0, len(batch), rows):
                part = batch.slice(start, rows)
                for name in own:
                    dense = self._dense(file, name, part[name])
                    part = part.set_column(part.schema.get_field_index(name), name, dense)
                yield part

    def _decide(self, name: str, batches: Iterable[Any]) -> int | None:
        if self._unpack:
            return 2**31
        first = next((batch[name] for batch in batches if len(batch)), None)
        lengths, sparse = (np.zeros(0, int), np.zeros(0, bool)) if first is None else _lengths(first)
        longest = max(_limits.SPARSE_VECTOR_LENGTH, int(lengths[~sparse].max(initial=0)))
        return longest if lengths.max(initial=0) <= longest else None

    def _dense(self, file: File, name: str, vectors: Any) -> Any:
        _, _, indices, values = vectors.flatten()
        lengths, sparse = _lengths(vectors)
        if (length := lengths[sparse].max(initial=0)) > (self._longest[name] or 0):
            raise file.error(
                f"column {name!r} has sparse Spark vectors of length {length:,}, above the limit of "
                f"{_limits.SPARSE_VECTOR_LENGTH:,}, unlike its first rows. Pass unpack=True to fill them "
                "with zeros all the same, or unpack=False for the structs."
            )
        counts, numbers = _counts(values), values.flatten()
        rows = np.repeat(np.arange(len(vectors)), counts)
        positions = np.arange(len(numbers)) - (np.cumsum(counts) - counts)[rows]
        sound = (_counts(indices) == counts)[sparse].all() and not numbers.null_count
        if sound:
            positions[sparse[rows]] = indices.filter(sparse).flatten().fill_null(-1).to_numpy()
        if not sound or (lengths < 0).any() or ((positions < 0) | (positions >= lengths[rows])).any():
            raise file.error(
                f"column {name!r} has a Spark vector whose indices do not fit its size or its values. Pass "
                "unpack=False for the structs."
            )
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        filled = np.zeros(offsets[-1])
        filled[offsets[rows] + positions] = numbers.to_numpy()
        return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), filled, mask=vectors.is_null())


def _is_vector(type: Any) -> bool:
    if not pa.types.is_struct(type) or [field.name for field in type] != [
        "type",
        "size",
        "indices",
        "values",
    ]:
        return False
    kinds = [getattr(field.type, "value_type", None) for field in type]
    return bool([type[0].type, type[1].type, *kinds[2:]] == [pa.int8(), pa.int32(), pa.int32(), pa.float64()])


def _counts(lists: Any) -> NDArray[np.int64]:
    return np.asarray(pc.list_value_length(lists).fill_null(0), np.int64)


def _lengths(vectors: Any) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The length of each vector, and whether it is sparse."""
    kinds, sizes, _, values = vectors.flatten()
    sparse = np.asarray(pc.equal(kinds, _SPARSE).fill_null(False), bool)
    return np.where(sparse, np.asarray(sizes.fill_null(-1)), _counts(values)), sparse
