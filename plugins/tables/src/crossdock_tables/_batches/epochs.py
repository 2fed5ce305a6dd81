"""The count of epochs, and the position in one: to go on after a restart, also on other hardware."""

from __future__ import annotations

import dataclasses
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from crossdock import ArgumentTypeError, ArgumentValueError
from crossdock.extend import once, refuse_unknown, resolvers_for
from crossdock_tables._batches import order
from crossdock_tables._batches.block_shuffle import block_rows
from crossdock_tables._batches.order import Batching, batching, check_share
from crossdock_tables._batches.rows import Rows
from crossdock_tables._batches.samples import Samples, layout_of, rows_in
from crossdock_tables._batches.streamed import SampleStream, batches_of, batching_of, check_for_chunks
from crossdock_tables._batches.trainers import accelerate_processes, is_lightning_calling
from crossdock_tables._codings.fields import gatherer
from crossdock_tables._codings.framework import framework_of
from crossdock_tables._codings.options import BatchOptions, whole
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.datasets import leaves, map_fields

T = TypeVar("T")
Order = Callable[[int, int], Iterable[int]]

_RELEASED_KEYS = ("epoch", "batches", "seed", "batch_size", "world_size", "samples", "shuffle", "sampler")
_MOST_LOOKS = 100  # more are a loop that trains on next(iter(batches))


@dataclass
class _Position:
    epoch: int
    rows: int = 0  # that all ranks together have received; those that were only fetched ahead do not count
    ended: bool = False
    looks: int | None = None  # of a position that was loaded: the passes that stopped at its first batch
    first: int = 0  # the rows at the start of its pass
    is_read_ahead: bool = False


class Epochs:
    """Which rows a rank gets in each pass, and how far it has got. Datasets and Loader are built on it.

    `rows` are Samples or a SampleStream, or anything with a length. The `options`, such as `batch_size=` and
    `rank=`, replace theirs. `order(seed, epoch)` gives the rows in place of the usual shuffle; if it has a
    length, that counts. `framework` says whose process group `rank="auto"` asks. `sample="balanced"` reads
    `rows.labels`.
    """

    def __init__(
        self, rows: Any, *, order: Order | None = None, framework: str | None = None, **options: Any
    ) -> None:
        refuse_unknown(options, [*BatchOptions.__annotations__, "local"], "Epochs")
        own = batching_of(rows) if isinstance(rows, SampleStream) else None
        own = rows_in(rows).batching if isinstance(rows, Samples) else own
        if own is not None and not options:
            self._batching = own
        else:
            group = framework_of(resolvers_for(framework)).process_group
            self._batching = batching(options, group, bool(options.get("local")))
        if (sampling := self._batching.sampling) is not None or self._batching.shuffle == "length":
            if order is not None:
                raise ArgumentValueError("order= cannot be given with sample= or shuffle='length'.")
            if sampling and own and own.sampling and own.sampling.is_like(sampling):  # it has read the source
                self._batching = dataclasses.replace(self._batching, sampling=own.sampling)
            if isinstance(rows, SampleStream):
                check_for_chunks(self._batching)
            _rows_of(rows, self._batching).check(self._batching)
        self._rows, self._order = rows, order
        self._next, self._latest = _Position(0), _Position(0, ended=True)
        self._moves = 0  # by set_epoch and load_state_dict, after which an earlier pass sets no state

    @property
    def batch_count(self) -> int:
        """The number of this rank's batches in a whole epoch."""
        if isinstance(self._rows, SampleStream):
            raise ArgumentTypeError("a stream has no length.")
        return self._batching.settled().count(
            len(self._order if isinstance(self._order, Sized) else self._rows)
        )

    def _length(self) -> int | None:
        """The rows of an epoch, if they are known."""
        try:
            return self._batching.rows(len(self._order if isinstance(self._order, Sized) else self._rows))
        except TypeError:
            return None

    def begin(self, worker: int | None = None, workers: int = 1) -> Pass:
        """Start the next pass, or one `worker`'s part of it: `workers` of one rank each take a batch in turn.

        Of the result, `indices()` yields the row numbers of each batch, and `arrays(convert=None)` each batch
        of Samples or a SampleStream. `counted(items)` yields the items, and counts each as a batch in the
        state, so wrap what the user receives, not what is fetched ahead. Its `epoch`, `seed`, `rank`,
        `world_size`, `worker` and `workers` say which pass it is, and `start` how many rows came before it.
        """
        check_share(worker or 0, workers)
        start, length = self._next, self._length()
        batching = self._batching.of_pass(length and max(length - start.rows, 0))
        if (start.looks or 0) >= _MOST_LOOKS and (length is None or length > batching.step):
            raise ArgumentValueError(
                f"{start.looks} passes since load_state_dict() have stopped at their first batch. A loaded "
                "position holds until a pass goes further, so all got the same batch. Keep one iterator, in "
                "place of next(iter(batches)), or choose each pass with set_epoch()."
            )
        # New Positions, so that a shallow copy of this object counts by itself.
        is_read_ahead = worker is None and accelerate_processes() > 0
        self._latest = _Position(start.epoch, start.rows, first=start.rows, is_read_ahead=is_read_ahead)
        self._next = _Position(start.epoch + 1)
        return Pass(self, batching, start, worker, workers)

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass that of `epoch`. A position in it that `load_state_dict` has set is kept."""
        if isinstance(epoch, bool) or not hasattr(epoch, "__index__") or epoch < 0:
            raise ArgumentValueError(
                f"set_epoch() takes a whole number from 0 up, since epochs count from 0, not {epoch!r}."
            )
        self._move_to(self._next if epoch == self._next.epoch else _Position(int(epoch)))

    def __crossdock_next_epoch__(self) -> int:
        """The epoch of the next pass. A Follower starts the batches of a newer version there."""
        return self._next.epoch

    def __crossdock_follows__(self, earlier: Any) -> None:
        """A Follower calls this on the batches of a newer version."""
        self.set_epoch(earlier.__crossdock_next_epoch__())

    def _move_to(self, position: _Position) -> None:
        self._next, self._latest = position, _Position(0, ended=True)
        self._moves += 1

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was handed over, in plain values."""
        now, settings = self._next if self._latest.ended else self._latest, self._settings()
        if now.is_read_ahead and not accelerate_processes():
            raise ArgumentValueError(
                "Accelerate has read these batches ahead of your loop, through a dataset that hides it from "
                "them. Give that dataset a set_epoch() that calls theirs."
            )
        batching, rows = self._batching.now(), now.rows
        size, ranks = batching.size or 1, batching.world_size
        if self._length() is None and batching.size and is_lightning_calling():
            rows = max(rows - size * ranks, now.first if now is self._latest else rows)  # it is a batch ahead
        if settings["samples"] is not None and not settings["sampler"]:
            rows = min(rows, batching.rows(settings["samples"]))
        position = {"epoch": now.epoch, "rows": rows, "batches": -(-rows // (size * ranks))}
        return position | {"seed": batching.seed, "batch_size": size, "world_size": ranks} | settings

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from `state`, with its seed. The ranks and batch size may be others."""
        if not isinstance(state, Mapping):
            raise ArgumentTypeError(f"load_state_dict() takes what state_dict() gave, not {state!r:.80}.")
        if missing := [key for key in _RELEASED_KEYS if key not in state]:
            raise ArgumentValueError(
                f"this is not the state of a Loader or of batches: it lacks {', '.join(missing)}."
            )
        epoch, batches, seed = (
            whole(f"state[{key!r}]", state[key], 0) for key in ("epoch", "batches", "seed")
        )
        step = whole("state['batch_size']", state["batch_size"], 1) * whole(
            "state['world_size']", state["world_size"], 1
        )
        rows = whole("state['rows']", state.get("rows", 0), 0)
        rows = rows if -(-rows // step) == batches else batches * step  # a released state counts batches
        if state["shuffle"] == "device":
            left = whole("state['samples']", state["samples"], 0) - rows
            if rows and left >= (step if self._batching.drop_last else 1):
                raise ArgumentValueError(
                    "the state is from the middle of a shuffle on the device, whose order cannot be made "
                    "again. Pass seed= or rank= to the get whose state you save, so that the host shuffles."
                )
            state = {**state, "shuffle": True}
        for name, value in self._settings().items():
            if rows and state.get(name, value) != value:
                raise ArgumentValueError(
                    f"the state is from the middle of an epoch with {name}={state[name]!r}, but this loader "
                    f"has {name}={value!r}. Make them alike, or start the epoch again with set_epoch()."
                )
        if rows and isinstance(self._rows, SampleStream) and self._rows.bounded:
            raise ArgumentValueError(
                "a bounded stream drops what has been read, so it resumes only at the start of an epoch."
            )
        self._batching = dataclasses.replace(self._batching, seed=seed, is_seed_drawn=False)
        self._move_to(_Position(epoch, rows, looks=0))

    def _settings(self) -> dict[str, Any]:
        """What a count of rows depends on."""
        return {
            "samples": None if isinstance(self._rows, SampleStream) else len(self._rows),
            "shuffle": self._batching.shuffle,
            "sampler": isinstance(self._order, Sized),
            "fields": self._fields,
            "order": self._kind_of_order(),
        }

    @once
    def _fields(self) -> str | None:
        if not isinstance(self._rows, Samples):
            return None
        layout, coding = layout_of(self._rows), self._rows.coding
        names = "" if coding is None else repr(coding.features)
        return f"{layout:.200} #{zlib.crc32(ascii(names + layout).encode()):08x}"

    @once
    def _block_rows(self) -> int:
        return block_rows(_rows_of(self._rows, self._batching).arrays)

    def _kind_of_order(self) -> str:
        if self._batching.shuffle == "blocks" and not isinstance(self._rows, SampleStream):
            return f"blocks of {self._block_rows} rows"
        if self._batching.shuffle == "length":
            return f"lengths, in steps of batch_size * world_size = {self._batching.now().step}"
        if self._batching.sampling is not None:
            return str(self._batching.sampling)
        # A Loader shuffles in its own way, which its seeds keep.
        return "own" if self._batching.shuffle and self._order is not None else "usual"


def _rows_of(rows: Any, batching: Batching) -> Rows:
    if isinstance(rows, Samples):
        return rows_in(rows)
    if batching.sampling and batching.sampling.kind == "balanced" and hasattr(rows, "labels"):
        return Rows((range(len(rows)), rows.labels), batching)
    return Rows(rows if isinstance(rows, np.ndarray) else range(len(rows)), batching)


class Pass:
    """One worker's part of one epoch."""

    def __init__(
        self, epochs: Epochs, batching: Batching, start: _Position, worker: int | None, workers: int
    ) -> None:
        self._epochs, self._moves, self._position = epochs, epochs._moves, epochs._latest
        self._rows, self._own, self._batching, self._from = epochs._rows, epochs._order, batching, start
        self.worker, self.workers, self._is_alone = worker or 0, workers, worker is None
        self.rank, self.world_size = batching.rank, batching.world_size
        self.epoch, self.seed, self.start = start.epoch, batching.seed, start.rows
        """`start` is the number of the epoch's rows that were received before this pass."""

    def indices(self) -> Iterator[Array]:
        """The rows of each batch."""
        if self._own is not None:
            batches = order.batches(self._own(self.seed, self.epoch), self._batching, self.start)
        else:
            rows = _rows_of(self._rows, self._batching)
            batches = rows.indices(
                self._batching, self.epoch, self.start, self._is_alone and isinstance(self._rows, Samples)
            )
        yield from itertools.islice(batches, self.worker, None, self.workers)

    def arrays(self, convert: Callable[[Array], Any] | None = None) -> Iterator[Any]:
        """Each batch of Samples or a SampleStream, with `convert` applied to its arrays."""
        rows, place = self._rows, (self._batching, self.epoch, self.start)
        if not isinstance(rows, Samples):
            batches = batches_of(rows, *place, self.worker, self.workers)
            return (batch if convert is None else map_fields(convert, batch) for batch in batches)
        if self._own is not None:
            return map(gatherer(rows_in(rows).fields, convert), self.indices())
        return rows_in(rows).batches(*place, None if self._is_alone else self.worker, self.workers, convert)

    def counted(self, items: Iterator[T], rows_in: Callable[[T], int] | None = None) -> Iterator[T]:
        """Hand `items` over, and count each as a batch or, without a batch size, as a row."""
        epochs, position = self._epochs, self._position
        step = (self._batching.size or 1) * self._batching.world_size * self.workers

        def count(item: T) -> T:  # a function, so that no variable refers to a batch that the user drops
            position.rows += step if rows_in is None else rows_in(item)
            if epochs._latest is not position and epochs._moves == self._moves:  # as after a look at a batch
                epochs._latest = position
            return item

        if (looks := self._from.looks) is not None and self._is_alone and epochs._moves == self._moves:
            epochs._next = dataclasses.replace(self._from, looks=looks + 1)
        try:
            counted = map(count, items)
            yield from itertools.islice(counted, 1)
            is_held = (epochs._next.epoch, epochs._next.rows) == (self.epoch, self.start)
            if is_held or (epochs._moves != self._moves and is_lightning_calling()):  # it is more than a look
                epochs._next, epochs._latest = _Position(epochs._next.epoch + 1), position
                self._moves = epochs._moves
            yield from counted
        finally:
            getattr(items, "close", bool)()
        position.ended = self._is_alone  # a worker stays in its epoch, whose end only its loader knows


class Batches(Epochs):
    """The batches of a table, tensor, dataset or stream, with `convert` applied to each array.

    Each pass is the next epoch. Those of a stream have no length.
    """

    batch_sampler = None  # Lightning reads it wherever it finds a sampler

    def __init__(self, rows: Samples | SampleStream, convert: Callable[[Array], Any] | None = None) -> None:
        super().__init__(rows)
        self._convert = convert

    @property
    def coding(self) -> Any:
        """How the table, or its chunks so far, became numbers, for `like=`. None if it was no table."""
        return self._rows.coding

    @property
    def sampler(self) -> Batches:
        """Where Lightning looks for `set_epoch`: the batches themselves."""
        return self

    def __iter__(self) -> Iterator[Any]:
        """A pass starts with its first batch: a trainer may choose the epoch after it has an iterator."""
        this = self.begin()
        if self._batching.size is not None:
            yield from this.counted(this.arrays(self._convert))
        else:
            chunks = this.counted(this.arrays(), lambda chunk: len(next(leaves(chunk))))
            yield from (map_fields(self._convert or np.asarray, chunk) for chunk in chunks)

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lstrip('_').removeprefix('Sized')} of {repr(self._rows)[1:]}"

    def _repr_html_(self) -> str | None:
        return self._rows._repr_html_() if isinstance(self._rows, Samples) else None


class SizedBatches(Batches):
    def __len__(self) -> int:
        return self.batch_count
