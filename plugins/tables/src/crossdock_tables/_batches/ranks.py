"""Which rank of how many gets the batches. That is settled late, since a get may come before its group."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from crossdock import ArgumentValueError
from crossdock_tables._batches import groups
from crossdock_tables._batches.groups import ALONE, Answer
from crossdock_tables._batches.trainers import accelerate_processes
from crossdock_tables._codings.framework import ProcessGroup

_CHOICE = "Pass rank='auto' to share the rows out, or rank=0 to keep them all, as when one rank evaluates."


@dataclass(eq=False)
class World:
    """The options as they were given, and what has been found out since."""

    rank: Any
    size: Any
    local: bool
    process_group: ProcessGroup | None
    _found: Answer | None = None
    _by_group: bool = False
    _in_accelerate: bool = False  # for a worker that is spawned, and so has another stack

    def __getstate__(self) -> dict[str, Any]:
        """A loader's worker has no process group, so it is told. Without an answer, a copy finds its own."""
        found, in_accelerate = self._found, self._is_shared_out
        if self.rank is None:
            found = self._group()
        elif self.rank == "auto" and not in_accelerate and self.peek()[1] > 1:
            found = self._settled()
        return vars(self) | {"process_group": None, "_found": found, "_in_accelerate": in_accelerate}

    @property
    def _is_shared_out(self) -> bool:
        return self._in_accelerate or accelerate_processes() > 1

    @property
    def needs_common_seed(self) -> bool:
        """Also where each process gets all rows, of which Accelerate or tf.distribute then keeps a share."""
        return self.peek()[1] > 1 or self._is_shared_out or groups.has_tensorflow_cluster()

    def peek(self) -> tuple[int, int]:
        """The rank and the number of ranks as things stand. It settles nothing, and never raises."""
        if self._is_shared_out:
            return 0, 1
        if self.rank != "auto":
            return self.rank or 0, self.size or 1
        return (self._found or groups.initialised(self.process_group) or groups.launched() or ALONE)[:2]

    def settle(self) -> None:
        if self.rank == "auto" and not self._is_shared_out:
            self._settled()

    def _settled(self) -> Answer:
        group = groups.initialised(self.process_group)
        # Variables know less than a group, which is absent in a worker, and once it has been destroyed.
        now = group or (None if self._by_group else groups.launched())
        if self._found is None:
            if now is None:
                groups.refuse_half_a_launcher()
            self._found = now or ALONE
        elif now is not None and now[:2] != self._found[:2]:
            raise ArgumentValueError(
                f"rank='auto' found {self._found} when these batches were first used, but this process is "
                f"now {now}. Get them once the process group exists, or give rank= and world_size=."
            )
        self._by_group |= group is not None
        return self._found

    def _group(self) -> Answer | None:
        return groups.initialised(self.process_group) or self._found or groups.announced()

    def check(self) -> None:
        """Before a pass: refuse to give several ranks the same rows unasked, or to leave rows to nobody."""
        if self._is_shared_out:
            if self.local:
                raise ArgumentValueError(
                    "with local=True each host has other rows already, and Accelerate would leave some out. "
                    "Iterate over the batches themselves, with the rank= and world_size= of this host."
                )
        elif self.rank is None and self.size not in (None, 1):
            raise ArgumentValueError(
                f"world_size={self.size} without rank= would make every process rank 0. Give this process's "
                f"rank=, or leave world_size= out. {_CHOICE}"
            )
        elif self.rank is None and self.size is None and (group := self._group()) and group.size > 1:
            if not self.local:
                raise ArgumentValueError(
                    f"this process is {group}, and without rank= every rank would get all rows. {_CHOICE}"
                )
            if (here := groups.on_this_host()) > 1:
                raise ArgumentValueError(
                    f"with local=True and no rank=, each of the {here} ranks of this host would get all its "
                    "rows. Give the rank= and world_size= among them, or rank=0 to keep them all."
                )
