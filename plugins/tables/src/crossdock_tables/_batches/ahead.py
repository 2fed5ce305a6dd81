"""Making the next batches, and the next epoch's order, on threads while the model works.

All that is made ahead is optional. Whatever a thread did not make, the loop makes itself when it needs it,
so an error is raised at the batch that causes it.
"""

from __future__ import annotations

import collections
import functools
import itertools
import math
import weakref
from collections.abc import Callable, Generator, Iterator
from time import perf_counter
from typing import Any

import numpy as np

from crossdock.extend import once
from crossdock_tables._batches import order
from crossdock_tables._batches.background import Helpers
from crossdock_tables._batches.order import Batching
from crossdock_tables._codings.fields import Cast, Gathered, gatherer, taken
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.datasets import leaves, map_fields

# After each numpy call a thread waits for the GIL, so one call gathers a block of many batches.
_BLOCK_BYTES = 4_000_000  # larger ones leave the cache, and take longer to start a pass with
_MOST_BATCHES = 512  # in a block: each has an array of row numbers
_BLOCKS_AHEAD = 3
_BYTES_AHEAD = 64 << 20  # which allows fewer blocks if each is one large batch
_WATCHED_BATCHES = 32  # at the start of a pass, to see whether the loop has steps
_LEAST_STEP = 0.5  # of the time of its gather
_COPIED_BYTES = 16 << 10  # a batch up to this size is always a copy
_BYTES_VIEWED = 64 << 20  # of all the blocks in the process that batches view
_ROWS_SHUFFLED_AHEAD = range(1 << 16, 1 << 25)  # fewer do not pay for a thread, and more take over 128 MiB


class Ahead:
    """Shuffles and gathers `rows` of `fields`: the first so many, or those of an array."""

    def __init__(self, fields: Any, rows: int | Array) -> None:
        self._fields, self._rows = fields, rows
        self._count = rows if isinstance(rows, int) else len(rows)
        self._orders: dict[tuple[int, int], Array] = {}  # at most one, by seed and epoch

    def shuffled(self, batching: Batching, epoch: int, start: int, helpers: Helpers) -> Iterator[Array]:
        """The rows of each batch of a full shuffle. The next epoch's order is made meanwhile."""
        rows, self._orders = self._orders.get((batching.seed, epoch)), {}
        if rows is None:
            rows = order.shuffled(self._rows, batching.seed, epoch)
        batches = order.batches(rows, batching, start)
        if self._count in _ROWS_SHUFFLED_AHEAD and helpers.can_overlap:
            # Not at once, since a look at the first batches says nothing of another epoch.
            yield from itertools.islice(batches, batching.count(max(self._count - start, 0)) // 4 + 1)
            helpers.start(functools.partial(self._shuffle, batching.seed, epoch + 1))
        yield from batches

    def _shuffle(self, seed: int, epoch: int) -> None:
        self._orders = {(seed, epoch): order.shuffled(self._rows, seed, epoch)}

    def gathered(
        self,
        batches: Iterator[Array],
        size: int,
        convert: Callable[[Array], Any] | None,
        helpers: Helpers,
        may_change: Callable[[], bool],
    ) -> Iterator[Any]:
        """As `map(gatherer(fields, convert), batches)`, for batches of `size` rows.

        `convert` runs on the thread of the loop. Once the fields `may_change()`, no block is used.
        """
        gather = gatherer(self._fields, convert)
        batch_bytes = size * (sum(self._row_bytes.values()) + np.intp().itemsize)
        together = min(max(_BLOCK_BYTES // batch_bytes, 1), _MOST_BATCHES)
        depth = min(_BLOCKS_AHEAD, _BYTES_AHEAD // batch_bytes)
        may_pay = self._count > size * together and self._row_bytes and depth and helpers.can_overlap
        if not (may_pay and (yield from _until_steps_show(gather, batches))) or may_change():
            yield from map(gather, batches)
            return
        blocks = iter(lambda: list(itertools.islice(batches, together)), [])
        # The loop gathers a first block itself, which keeps it busy until the threads have another.
        pending: collections.deque[tuple[list[Array], Callable[[], Any]]]
        pending = collections.deque([(next(blocks, []), lambda: None)])
        while pending:
            block, result = pending.popleft()
            for later in itertools.islice(blocks, depth - len(pending)):
                call = functools.partial(self._with_blocks, np.concatenate(later), size)
                pending.append((later, helpers.start(call)))
            cut = gather if (ready := result()) is None else gatherer(ready, convert)
            for rows in block:
                yield gather(rows) if may_change() else cut(rows)

    @once
    def _row_bytes(self) -> dict[int, int]:
        """By the id of each field that is gathered ahead. Python objects need the GIL, and have any size."""
        fields = (field for field in leaves(self._fields) if isinstance(field, np.ndarray | Gathered | Cast))
        empty = {id(field): taken(field, np.empty(0, np.intp)) for field in fields}
        return {key: a.itemsize * math.prod(a.shape[1:]) for key, a in empty.items() if not a.dtype.hasobject}

    def _with_blocks(self, rows: Array, size: int) -> Any:
        def gathered(field: Any) -> Any:
            return _Block(taken(field, rows), size) if id(field) in self._row_bytes else field

        return map_fields(gathered, self._fields)


def _until_steps_show(gather: Callable[[Array], Any], batches: Iterator[Array]) -> Generator[Any, None, bool]:
    """Yield the first batches, and return whether the loop works between them.

    If it does not, threads have nothing to overlap, and a batch is quicker to write than a block: it stays in
    the cache.
    """
    steps = 0
    for rows in itertools.islice(batches, _WATCHED_BATCHES):
        began, batch, handed = perf_counter(), [gather(rows)], perf_counter()
        yield batch.pop()  # so that no variable refers to a batch that the user drops
        steps += perf_counter() - handed >= _LEAST_STEP * (handed - began)
        if steps == 2:  # one may be chance
            return True
    return False


class _Block:
    """Stands in for a field whose next rows have been gathered, and hands them out in batches of `size`.

    A batch is a view, since a copy from another core's cache can cost a third of the gather. But one that
    the user keeps holds its whole block, so batches are copies if they are small, or once such blocks add up.
    """

    def __init__(self, rows: Array, size: int) -> None:
        self._rows, self._stop = rows, 0
        self._copies = len(rows) > size and (rows[:size].nbytes <= _COPIED_BYTES or not _admit_views(rows))

    def __getitem__(self, rows: Array) -> Array:
        start, self._stop = self._stop, self._stop + len(rows)
        return self._rows[start : self._stop].copy() if self._copies else self._rows[start : self._stop]


# Not a WeakValueDictionary, whose callbacks would swallow a Ctrl-C.
_viewed: dict[int, weakref.ref[Array]] = {}


def _admit_views(block: Array) -> bool:
    """Whether batches may view `block`. If so, it counts for as long as it lives."""
    nbytes = 0
    for key, reference in _viewed.copy().items():
        if (other := reference()) is None:
            _viewed.pop(key, None)
        else:
            nbytes += other.nbytes
    if nbytes > _BYTES_VIEWED or not (block.flags.owndata and block.flags.c_contiguous):
        return False
    reference = weakref.ref(block)
    _viewed[id(reference)] = reference
    return True
