"""Doing the work on Dask's workers, on the hosts that have the rows."""

from __future__ import annotations

import contextlib
import functools
import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import crossdock as cd
from crossdock import extend
from crossdock_map import _pools
from crossdock_map._inputs import Source
from crossdock_map._outputs import Seen
from crossdock_map._pieces import Run
from crossdock_map._planning import Plan
from crossdock_map._working import Worker, by_token


class Lost(Exception):
    pass


def client_for(workers: int) -> Any:
    """The current client, under `for_dask()`."""
    if extend.resolvers_for(None).framework != "dask":
        return None
    import distributed

    try:
        client = distributed.get_client()
    except ValueError:
        return None
    if workers:
        raise cd.ArgumentValueError("under for_dask(), the client's workers do the work. Leave out workers=.")
    return client


def on_workers(client: Any, plan: Plan) -> None:
    """For a source in the client's store: on the workers that can open that."""
    able = client.run(_can_open, pickle.dumps(plan.source.view))
    threads = {address: count for address, count in client.nthreads().items() if able.get(address)}
    if not threads:
        raise cd.ObjectNotFound(
            f"no Dask worker can open the store {plan.source.store.path!r}, which has the source. Put the "
            "source as a Dask collection, so that it lies on their hosts, or call map outside for_dask()."
        )
    with sent(client, plan.worker, list(threads)):
        executor = client.get_executor(workers=list(threads), pure=False)
        submit = functools.partial(executor.submit, _work, plan.worker.token, plan.source)
        try:
            _pools.drive(plan, sum(threads.values()), submit, Lost, functools.partial(check, client, threads))
        finally:
            executor.shutdown(wait=False)


def _work(token: str, source: Source, numbers: range, seen: Seen | None) -> list[Run]:
    return by_token[token].work(source, numbers, seen)


def _can_open(pickled: bytes) -> bool:
    try:
        pickle.loads(pickled).open()
    except (cd.CrossdockError, OSError):
        return False
    return True


class _Holder:
    """An actor, since Dask would spill or drop any other copy of a Worker, with its model and pieces."""

    def __init__(self, pickled: bytes) -> None:
        worker = pickle.loads(pickled)
        worker.is_wanted = True
        weakref.finalize(self, worker.release)


@contextlib.contextmanager
def sent(client: Any, worker: Worker, addresses: list[str]) -> Iterator[None]:
    """Each of these processes keeps its Worker until the block ends, or the client does."""
    pickled = pickle.dumps(worker)
    holders = [client.submit(_Holder, pickled, workers=[each], actor=True, pure=False) for each in addresses]
    try:
        results(client, holders, addresses, gather=False)
        yield
    finally:
        client.cancel(holders)


def results(
    client: Any,
    futures: Sequence[Any],
    addresses: list[str],
    advance: Callable[[int], None] = lambda count: None,
    gather: bool = True,
) -> list[Any]:
    """It raises at the first failure, and as soon as one of these workers is lost."""
    import distributed

    running = set(futures)
    try:
        while running:
            with contextlib.suppress(TimeoutError):
                distributed.wait(running, 0.5, "FIRST_COMPLETED")
            check(client, addresses)
            done = {each for each in running if each.done()}
            client.gather([each for each in done if each.status != "finished"])
            running -= done
            advance(len(done))
    except BaseException as error:
        client.cancel(futures)
        if isinstance(error, Lost):
            raise _pools.died(error) from None
        raise
    return list(client.gather(futures)) if gather else []


def check(client: Any, addresses: Iterable[str]) -> None:
    """Dask would wait for another worker, for ever if none comes."""
    if lost := sorted(set(addresses) - set(client.nthreads())):
        raise Lost(f"Dask has lost {cd.shortlist(lost)}.")
