"""Datasets whose stored numbers are not their values."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

import crossdock as cd
from crossdock_files._arrays import Array, Part
from crossdock_files._files import File


class Packed(NamedTuple):
    part: Part  # the stored numbers
    unpack: Callable[[Array, bool], Array] | None

    def dtype(self, floats: bool) -> np.dtype[np.generic]:
        none = np.empty(0, self.part.dtype)
        return (self.unpack(none, floats) if self.unpack else none).dtype

    def blocks(self, rows: int, floats: bool) -> Iterator[Array]:
        for block in self.part.blocks(rows):
            with naming(self.part.file):
                values = self.unpack(block, floats) if self.unpack else block
            yield values

    def has_gap_among_integers(self, block_size: int) -> bool:
        if self.unpack is None or self.dtype(False).kind == "f":
            return False
        return any(block.dtype.kind == "f" for block in self.blocks(self.part.rows_in(block_size), False))

    def values(self, floats: bool) -> Part:
        if self.unpack is None:
            return self.part
        return Part(
            self.part.file, self.part.shape, self.dtype(floats), lambda rows: self.blocks(rows, floats)
        )


def unpacked(found: Sequence[Packed], floats: bool, block_size: int) -> list[Part]:
    """One dataset of each file. Labels and counts stay integers, unless one of the files needs a NaN."""
    floats = floats or any(each.has_gap_among_integers(block_size) for each in found)
    return [each.values(floats) for each in found]


@contextlib.contextmanager
def naming(file: File) -> Iterator[None]:
    try:
        yield
    except cd.ConversionError as error:
        raise file.error(str(error)) from None
