"""Where a loader is in its epochs."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Position:
    epoch: int
    batches: int = 0  # handed to the user; those that were only prefetched do not count
    ended: bool = False


class Progress:
    def __init__(self) -> None:
        self._next = Position(0)
        self._latest: Position | None = None

    def begin(self) -> Position:
        """The position at which a new pass starts, and which that pass then moves on."""
        self._latest, self._next = self._next, Position(self._next.epoch + 1)
        return self._latest

    def set_epoch(self, epoch: int) -> None:
        # A training loop that resumes calls this too, and must not lose the position that it has loaded.
        self.move_to(self._next if epoch == self._next.epoch else Position(epoch))

    def move_to(self, position: Position) -> None:
        self._latest, self._next = None, position

    def now(self) -> Position:
        return self._next if self._latest is None or self._latest.ended else self._latest
