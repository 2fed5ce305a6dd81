"""Which rank of how many this process is."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from typing import Any

from crossdock._errors import ArgumentValueError

ProcessGroup = Callable[[], "tuple[int, int] | None"]


def with_rank(options: dict[str, Any], process_group: ProcessGroup | None, *, warns: bool) -> dict[str, Any]:
    """`options` with `rank="auto"` looked up, and with the seed that several ranks share by default."""
    rank, world_size = options.get("rank"), options.get("world_size")
    if isinstance(rank, str) and rank == "auto":
        if options.get("local") or world_size is not None:
            raise ArgumentValueError(
                "rank='auto' finds world_size= itself, so that cannot be given with it."
                if world_size is not None
                else "with local=True each host has other rows already, so rank='auto' would leave some out. "
                "Give the rank= and world_size= among the processes of this host."
            )
        rank, world_size = _found(process_group)
        options = options | {"rank": rank, "world_size": world_size}
    elif warns and rank is None and world_size is None and not options.get("local"):
        _warn_in_group(process_group)
    # Ranks that drew their own would shuffle differently, and their shares would overlap.
    return options | {"seed": 0} if world_size not in (None, 1) and options.get("seed") is None else options


def _found(process_group: ProcessGroup | None) -> tuple[int, int]:
    if group := process_group and process_group():
        return group
    given = os.environ.get("RANK"), os.environ.get("WORLD_SIZE")
    if given == (None, None):
        return 0, 1
    if not all(text and text.isdecimal() for text in given):
        raise ArgumentValueError(
            f"rank='auto' needs whole numbers in both RANK and WORLD_SIZE, which hold {given[0]!r} and "
            f"{given[1]!r}."
        )
    return int(given[0] or 0), int(given[1] or 0)


def _warn_in_group(process_group: ProcessGroup | None) -> None:
    try:
        world_size = _found(process_group)[1]
    except ArgumentValueError:  # the variables are not a launcher's
        return
    if world_size > 1:
        warnings.warn(
            f"this process is one of {world_size} ranks, but gets all rows, as every other rank does. Pass "
            "rank='auto' with batch_size= to share the rows out, or rank=0 to keep them all.",
            stacklevel=2,
        )
