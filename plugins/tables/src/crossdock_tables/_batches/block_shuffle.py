"""The order of `shuffle="blocks"`. Any stretch of it is computed alone, in a time that no table changes.

The table is cut into equal regions, and each region into blocks. One block of every region is open at a time,
so the open rows are a fair sample even of a sorted table. A round takes a piece of each open block, and
shuffles those rows. The few rows that are left over at the table's end are spread over all rounds.
"""

from __future__ import annotations

import functools
import math
import mmap
import sys
from typing import Any

import numpy as np

from crossdock_tables._batches.background import Background
from crossdock_tables._codings.fields import Field, taken
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.arrays import Selected, composed

_REGIONS = 256
_BLOCK_BYTES = 256 << 10
_PIECE_ROWS = 32
_TOUCHED = 32  # blocks whose pages are mapped in one call
_GUESS = 512  # bytes in a row of a field that has no fixed size, such as text
_SPARSEST = 16  # the rows of a view are read ahead if they are at least one in so many of their source's


def block_rows(fields: list[Any]) -> int:
    """It depends on dtypes and shapes alone, so that the order is the same however the rows are stored."""
    row_bytes = 0
    for field in fields:
        none = taken(field, np.empty(0, np.intp)) if isinstance(field, Field) else field
        is_fixed = isinstance(none, np.ndarray) and not none.dtype.hasobject
        row_bytes += (none.itemsize * math.prod(none.shape[1:]) if is_fixed else 0) or _GUESS
    return max(_BLOCK_BYTES // row_bytes, 1)


class BlockShuffle:
    def __init__(self, fields: list[Any], seed: int, epoch: int, background: Background | None) -> None:
        """Each of the `fields` is a Field, an array, or anything with a length. They are read ahead."""
        self._arrays = [field.array if isinstance(field, Field) else field for field in fields]
        rows, block = len(fields[0]), block_rows(fields)
        region, piece = rows // _REGIONS, min(block, _PIECE_ROWS)
        self._blocks = max(region // block, 1)  # of a region
        self._pieces = max(region // self._blocks // piece, 1)  # of a block
        self._rounds = self._blocks * self._pieces
        self._piece = region // self._rounds
        self._rows, self._even = rows, _REGIONS * self._rounds * self._piece
        self.run = _REGIONS * piece
        """How many rows to ask for at a time: asking reads ahead, and more might not fit in memory."""
        self._entropy = [seed, epoch]
        random = np.random.default_rng(self._entropy)
        self._turns = random.permutation(self._blocks)
        self._shifts = random.integers([[self._blocks], [self._pieces]], size=(2, _REGIONS))
        self._latest: tuple[int, Array] = (-1, np.empty(0, np.intp))
        self._permutations: dict[int, tuple[Array, Array]] = {}
        self._background = background if self._blocks > 1 and sys.platform == "linux" else None
        self._told = self._read = -1  # the last turn that a thread was told to read, and that it has read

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
            starts = self._open_blocks(turn) + (piece + self._shifts[1]) % self._pieces * self._piece
            if self._latest[0] >= 0:
                self._read_up_to(turn)
            elif (
                self._background is not None
            ):  # the first batch waits only for its own rows, and for all at once
                self._ask(starts, self._piece)
            even = _REGIONS * self._piece
            left = np.arange(self._start(at) - at * even, self._start(at + 1) - (at + 1) * even)
            np.random.default_rng([*self._entropy, 1, at]).shuffle(starts)
            pieces, offsets = self._permutation(len(left))
            rows = np.concatenate([starts, self._even + left]).take(pieces)
            rows += offsets
            self._latest = at, rows
        return self._latest[1]

    def _permutation(self, left: int) -> tuple[Array, Array]:
        """The piece of each row, and its place in it. Each row that is `left` over is one more piece.

        Rounds share it, and differ in the order of their pieces. A new one costs as much as a gather.
        """
        if left not in self._permutations:
            even = _REGIONS * self._piece
            rows = np.random.default_rng([*self._entropy, 2]).permutation(even + left)
            pieces, offsets = np.divmod(rows, max(self._piece, 1))
            self._permutations[left] = (
                np.where(rows < even, pieces, rows - even + _REGIONS),
                offsets * (rows < even),
            )
        return self._permutations[left]

    def _read_up_to(self, turn: int) -> None:
        """Ask for the blocks of this turn and the next, on a thread: that takes as long as gathering them."""
        turns = range(max(self._told + 1, turn), min(turn + 2, self._blocks))
        if self._background is not None and turns and self._read == self._told:
            self._told = turns[-1]
            self._background.start(functools.partial(self._read_turns, turns, self._background))

    def _read_turns(self, turns: range, background: Background) -> None:
        for turn in turns:
            for memory, firsts, stops in self._ask(self._open_blocks(turn), self._pieces * self._piece):
                pages = np.arange(0, (stops - firsts).max(initial=0), mmap.PAGESIZE)
                for some in (slice(at, at + _TOUCHED) for at in range(0, len(firsts), _TOUCHED)):
                    if background.is_over:
                        return
                    # Or the loop would have to map each page.
                    memory.take(np.minimum(firsts[some, None] + pages, stops[some, None] - 1))
        self._read = turns[-1]

    def _ask(self, starts: Array, rows: int) -> list[tuple[Array, Array, Array]]:
        """Have the kernel read so many rows from each start on."""
        from crossdock.extend import will_need

        spans = [_spans(array, starts, starts + rows) for array in self._arrays]
        for memory, firsts, stops in spans:
            for address, nbytes in np.stack([firsts + memory.ctypes.data, stops - firsts], 1).tolist():
                if self._background is not None and not self._background.is_over:
                    will_need(address, nbytes)
        return spans


def _spans(array: Any, starts: Array, stops: Array) -> tuple[Array, Array, Array]:
    """Bytes, and where those runs of rows start and stop in them.

    Any other kind of array is left to the kernel, which reads around each page that is missed.
    """
    if isinstance(array, Selected):
        firsts, lasts = (np.asarray(composed(array.rows, each)) for each in (starts, stops - 1))
        is_dense = (firsts <= lasts) & (lasts - firsts < _SPARSEST * (stops - starts))
        return _spans(array.array, firsts[is_dense], lasts[is_dense] + 1)
    if (
        isinstance(array, np.ndarray)
        and array.flags.c_contiguous
        and array.nbytes
        and not array.dtype.hasobject
    ):
        row_bytes = array.nbytes // len(array)
        return np.asarray(array).reshape(-1).view(np.uint8), starts * row_bytes, stops * row_bytes
    return np.empty(0, np.uint8), starts[:0], stops[:0]
