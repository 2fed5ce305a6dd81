"""The order of `shuffle="blocks"`. Any stretch of it is computed alone, in a time that no table changes.

The table is cut into equal regions, and each region into blocks. One block of every region is open at a time,
so the open rows are a fair sample even of a sorted table. A round takes a piece of each open block, and
shuffles those rows. The few rows that are left over at the table's end are spread over all rounds.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from crossdock._kernel.buffers import Array

_REGIONS = 256
_BLOCK_BYTES = 256 << 10
_PIECE_ROWS = 32
_GUESS = 512  # bytes in a row of a field that is no array


class BlockShuffle:
    def __init__(self, rows: int, fields: list[Any], seed: int, epoch: int) -> None:
        """The `fields` say how many bytes a row has, and those that are arrays are read ahead."""
        self._arrays = [each for each in fields if isinstance(each, np.ndarray) and not each.dtype.hasobject]
        row_bytes = sum(array[:1].nbytes for array in self._arrays)
        block = max(_BLOCK_BYTES // max(row_bytes + _GUESS * (len(fields) - len(self._arrays)), 1), 1)
        region, piece = rows // _REGIONS, min(block, _PIECE_ROWS)
        self._blocks = max(region // block, 1)  # of a region
        self._pieces = max(region // self._blocks // piece, 1)  # of a block
        self._rounds = self._blocks * self._pieces
        self._piece = region // self._rounds
        self._rows, self._even = rows, _REGIONS * self._rounds * self._piece
        self._entropy = [seed, epoch]
        random = np.random.default_rng(self._entropy)
        self._turns = random.permutation(self._blocks)
        self._shifts = random.integers([[self._blocks], [self._pieces]], size=(2, _REGIONS))
        self._latest: tuple[int, Array] = (-1, np.empty(0, np.intp))
        self._told = -1

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, span: slice) -> Array:
        start, stop, _ = span.indices(self._rows)
        at, found = max(start * self._rounds // max(self._rows, 1) - 1, 0), [np.empty(0, np.intp)]
        while start < stop and (low := self._start(at)) < stop:
            if self._start(at + 1) > start:
                found.append(self._round(at)[max(start - low, 0) : stop - low])
            at += 1
        return np.concatenate(found)

    def _start(self, at: int) -> int:
        return at * self._rows // self._rounds

    def _open_blocks(self, turn: int) -> Array:
        blocks = np.arange(_REGIONS) * self._blocks + (self._turns[turn] + self._shifts[0]) % self._blocks
        starts: Array = blocks * self._pieces * self._piece
        return starts

    def _round(self, at: int) -> Array:
        if self._latest[0] != at:
            turn, piece = divmod(at, self._pieces)
            # Not before the second round, which leaves the first batch only its own rows to wait for.
            while self._blocks > 1 and self._latest[0] >= 0 and self._told < min(turn + 1, self._blocks - 1):
                self._told = max(self._told + 1, turn)
                self._read_ahead(self._open_blocks(self._told).tolist(), self._pieces * self._piece)
            starts = self._open_blocks(turn) + (piece + self._shifts[1]) % self._pieces * self._piece
            taken = _REGIONS * self._piece
            left = np.arange(self._start(at) - at * taken, self._start(at + 1) - (at + 1) * taken)
            rows = np.concatenate([(starts[:, None] + np.arange(self._piece)).ravel(), self._even + left])
            np.random.default_rng([*self._entropy, at + 1]).shuffle(rows)
            self._latest = at, rows
        return self._latest[1]

    def _read_ahead(self, starts: list[int], length: int) -> None:
        if sys.platform == "linux":
            from crossdock._store.mapping import will_need

            for array in self._arrays:
                for start in starts if array.flags.c_contiguous else ():
                    will_need(array.ctypes.data + start * array.strides[0], length * array.strides[0])
