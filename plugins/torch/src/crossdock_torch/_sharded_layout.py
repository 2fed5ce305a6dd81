"""What StoreWriter and StoreReader agree on."""

from __future__ import annotations

from typing import Any, TypeVar

from torch.futures import Future

import crossdock as cd

T = TypeVar("T")

SHARDED, SHARDS = "crossdock::Sharded", "crossdock::Shards"
LEAF = "saved_as"  # in the meta of a value that torch saved whole: the framework in which it is loaded


def check_store(store: object) -> cd.Store:
    if not isinstance(store, cd.Store | None):
        raise cd.ArgumentTypeError(f"store= takes what crossdock.connect() returns, not {store!r:.80}.")
    return store or cd.connect()


def need_default_planner(planner: object, attribute: str) -> Any:
    """The interface of planners hands over values that are no tensors only as pickles."""
    if not (hasattr(planner, attribute) and hasattr(planner, "mappings")):
        raise cd.ArgumentTypeError(
            f"a {type(planner).__name__} gives and takes values only as pickles. Derive it from torch's "
            "DefaultSavePlanner or DefaultLoadPlanner."
        )
    return planner


def done(result: T) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(result)
    return future
