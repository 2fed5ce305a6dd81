"""The orders of `sample=`. Any stretch of an epoch is computed alone, so ranks and resumes agree at once."""

from __future__ import annotations

import abc
import copy
from collections.abc import Sequence

import numpy as np

from crossdock_tables._batches.mixing import Mixture
from crossdock_tables._frames.basics import Array

_BLOCK = 1 << 15  # rows at a time
_ROWS_BY_DECK = 1 << 10  # in a block, at least, since each deck costs a call


class Drawn(abc.ABC):
    """The `count` rows of one epoch."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, span: slice) -> Array:
        start, stop, _ = span.indices(self._count)
        return self._between(start, stop) if start < stop else np.empty(0, np.intp)

    @abc.abstractmethod
    def _between(self, start: int, stop: int) -> Array: ...


class WithReplacement(Drawn):
    """Of so many `rows`, all alike or by what `alias_table` has made of their weights."""

    def __init__(self, count: int, rows: int, aliases: Array | None, seed: int, epoch: int) -> None:
        super().__init__(count)
        self._rows, self._aliases, self._entropy = rows, aliases, [seed, epoch, 3]

    def _between(self, start: int, stop: int) -> Array:
        # Each float takes one step of the generator, which can jump.
        points = np.random.Generator(np.random.PCG64(self._entropy).advance(start)).random(stop - start)
        points *= self._rows
        rows = points.astype(np.intp)
        if self._aliases is None:
            return rows
        points -= rows
        cells = self._aliases.take(rows)
        return np.where(points < cells["own"], rows, cells["other"])


def alias_table(weights: Array) -> Array:
    """Walker's: a cell for each row, of which the row has its `own` part, and one `other` row the rest."""
    sizes = weights / weights.max()
    sizes *= len(sizes) / sizes.cumsum()[-1]  # the rounding of `sum` depends on the processor
    is_heavy = sizes >= min(sizes.max(), 1)
    light, heavy = np.flatnonzero(~is_heavy), np.flatnonzero(is_heavy)
    # What the light rows lack lies end to end, and is cut where each heavy row has given all it can spare.
    lacks, spares = np.append(0, (1 - sizes[light]).cumsum()), np.maximum(sizes[heavy] - 1, 0).cumsum()
    cells = np.empty(len(sizes), [("own", "<f4"), ("other", "<u4" if len(sizes) < 2**32 else "<i8")])
    cells["own"][light] = sizes[light]
    cells["other"][light] = heavy.take(spares.searchsorted(lacks[:-1], "right"), mode="clip")
    # A heavy row fills its last light cell whole, and the next heavy row makes up for that.
    cells["own"][heavy] = 1 - (lacks.take(lacks.searchsorted(spares), mode="clip") - spares)
    cells["other"][heavy] = np.append(heavy[1:], heavy[-1])
    return cells


class Deck:
    """Groups of equally many rows, one in each line of `rows`. Each is dealt out, and shuffled anew."""

    def __init__(self, rows: Array, *entropy: int, at_once: int) -> None:
        self._rows, self._entropy = rows, entropy
        self._deals = -(-at_once // rows.shape[1])  # in a lap, so that a small group needs few calls
        self._latest = -1, rows

    def between(self, start: int, stop: int) -> Array:
        """Those draws of each group, which are counted over all epochs."""
        size = self._deals * self._rows.shape[1]
        laps = range(start // size, (stop - 1) // size + 1)
        found = [self._lap(at)[:, max(start - at * size, 0) : stop - at * size] for at in laps]
        return found[0] if len(found) == 1 else np.concatenate(found, axis=1)

    def _lap(self, number: int) -> Array:
        if (latest := self._latest)[0] != number:
            deals = self._rows.repeat(self._deals, axis=0)
            np.random.default_rng([*self._entropy, number]).permuted(deals, axis=1, out=deals)
            self._latest = latest = number, deals.reshape(len(self._rows), -1)
        return latest[1]


class Classes:
    """The decks of a label's classes, which last from epoch to epoch. Classes of one size share a deck."""

    def __init__(self, codes: Array, seed: int) -> None:
        sizes = np.bincount(codes)
        narrow = np.min_scalar_type(len(sizes))  # which sorts much faster
        ranks = sizes.argsort(kind="stable").argsort().astype(narrow)
        rows = ranks[codes].argsort(kind="stable").astype("u4" if len(codes) < 2**32 else "i8")
        sizes, counts = np.unique(sizes, return_counts=True)
        self.count = len(ranks)
        self.rounds = max(max(_BLOCK, _ROWS_BY_DECK * len(sizes)) // self.count, 1)
        """In a block. A round has one row of each class."""
        groups = np.split(rows, (sizes * counts).cumsum()[:-1])
        self.decks = [
            Deck(group.reshape(-1, size), seed, 4, size, at_once=self.rounds)
            for group, size in zip(groups, sizes.tolist(), strict=True)
        ]
        self.turns = np.random.default_rng([seed, 5]).permutation(self.count)


class Balanced(Drawn):
    """Each round is shuffled. In fixed turns, two classes would each go to one of two ranks."""

    def __init__(self, count: int, classes: Classes, seed: int, epoch: int) -> None:
        super().__init__(count)
        self._decks, self._turns, self._before = _handed_on(classes), classes.turns, epoch * count
        rounds = np.arange(min(classes.rounds, count // classes.count + 1) * classes.count)
        # The blocks of an epoch share it, since a new one costs as much as a gather.
        random = np.random.default_rng([seed, epoch, 6])
        self._places = random.permuted(rounds.reshape(-1, classes.count), axis=1).ravel()

    def _between(self, start: int, stop: int) -> Array:
        size, classes, found = len(self._places), len(self._turns), []
        for block in range(start - start % size, stop, size):
            low, high = max(start - start % classes, block), min(stop + -stop % classes, block + size)
            places = self._places[low - block : high - block] - (low - block)
            if high > self._count:  # the last round lacks some classes, with which the next epoch begins
                places, high = places[places < self._count - low], self._count
            found.append(self._in_turn(self._before + low, self._before + high).take(places))
        return np.concatenate(found)[start % classes :][: stop - start]

    def _in_turn(self, start: int, stop: int) -> Array:
        """Those draws, counted over all epochs, when the classes take turns."""
        first, last = start // len(self._turns), (stop - 1) // len(self._turns)
        by_class = np.concatenate([deck.between(first, last + 1) for deck in self._decks])
        return by_class[self._turns].T.ravel()[start % len(self._turns) :][: stop - start]


class Sources:
    """The decks of a concat's sources, which last from epoch to epoch."""

    def __init__(self, sizes: Sequence[int], shares: Sequence[float], seed: int) -> None:
        starts, dtype = np.cumsum([0, *sizes]), "u4" if sum(sizes) < 2**32 else "i8"
        used = [at for at, share in enumerate(shares) if share]
        self.mixture = Mixture([shares[at] for at in used], seed)
        self.decks = [
            Deck(
                np.arange(*starts[at : at + 2], dtype=dtype)[None],
                seed,
                7,
                at,
                at_once=_BLOCK // len(used) + 1,
            )
            for at in used
        ]


class Mixed(Drawn):
    def __init__(self, count: int, sources: Sources, epoch: int) -> None:
        super().__init__(count)
        self._decks, self._mixture = _handed_on(sources), sources.mixture
        self._before, after = (self._mixture.in_epochs(each, count) for each in (epoch, epoch + 1))
        self._counts = tuple(late - early for early, late in zip(self._before, after, strict=True))
        self._last = max(count // self._mixture.size - 1, 0)  # of the blocks
        self._latest = -1, np.empty(0)

    def _between(self, start: int, stop: int) -> Array:
        size = self._mixture.size
        first, last = (min(each // size, self._last) for each in (start, stop - 1))
        found = [
            self._block(at)[max(start - at * size, 0) : stop - at * size] for at in range(first, last + 1)
        ]
        return found[0] if len(found) == 1 else np.concatenate(found)

    def _block(self, at: int) -> Array:
        if self._latest[0] != at:
            mixture = self._mixture
            lows = mixture.at_cut(at * mixture.size)
            highs = self._counts if at == self._last else mixture.at_cut((at + 1) * mixture.size)
            dealt = zip(self._decks, self._before, lows, highs, strict=True)
            rows = [deck.between(ago + low, ago + high)[0] for deck, ago, low, high in dealt if low < high]
            self._latest = at, np.concatenate(rows).take(mixture.order(lows, highs))
        return self._latest[1]


def _handed_on(owner: Classes | Sources) -> list[Deck]:
    """Decks for one epoch, which begin with the last one's laps. Two epochs at once do not swap theirs."""
    owner.decks = decks = list(map(copy.copy, owner.decks))
    return decks
