"""Doing a plan on other processes, which read the source and write the pieces themselves."""

from __future__ import annotations

import concurrent.futures
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

import crossdock as cd
from crossdock_map._outputs import Seen, described
from crossdock_map._pieces import Run
from crossdock_map._planning import Plan

_THREADS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
# loky would take the pages of the source that a worker has mapped for a leak, and start another.
_NEVER_REPLACED = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}

_own: list[Any] = []  # in a process of loky: its Worker and Source


def on_processes(plan: Plan, count: int) -> None:
    import loky

    count = min(count, sum(map(len, plan.todo)))
    threads = str(max(1, loky.cpu_count() // count))  # or each would start a thread for every core
    pool = loky.ProcessPoolExecutor(
        count,
        initializer=_start,
        initargs=(os.getpid(), pickle.dumps((plan.worker, plan.source))),
        env={name: threads for name in _THREADS if name not in os.environ} | _NEVER_REPLACED,
    )
    try:
        drive(plan, count, lambda *task: pool.submit(_work, *task), loky.BrokenProcessPool)
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    pool.shutdown()


def drive(
    plan: Plan,
    count: int,
    submit: Callable[[range, Seen | None], concurrent.futures.Future[list[Run]]],
    death: type[Exception],
    check: Callable[[], None] = lambda: None,
) -> None:
    """`death` is what `check` or a future raises for a lost worker."""
    portions = plan.portions(count)
    running: dict[concurrent.futures.Future[list[Run]], range] = {}
    try:
        while True:
            while len(running) < 2 * count and (numbers := next(portions, None)):
                running[submit(numbers, plan.seen)] = plan.source.rows_of(numbers)
            if not running:
                return
            done, _ = concurrent.futures.wait(running, 0.5, concurrent.futures.FIRST_COMPLETED)
            for future in [each for each in running if each in done]:
                plan.add(future.result())
                plan.advance(len(running.pop(future)))
            check()
    except death as error:
        starts, stops = zip(
            *((rows.start, rows.stop) for rows in running.values() or [range(0)]), strict=True
        )
        raise died(error, f" while {described(range(min(starts), max(stops)))} were in work") from error


def died(error: Exception, when: str = "") -> cd.CrossdockError:
    return cd.CrossdockError(
        f"a worker died{when}. With name= and key=, the same call goes on from what is finished. "
        + " ".join(str(error).split())
    )


def _start(caller: int, pickled: bytes) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the caller ends it
    threading.Thread(target=_end_with, args=(caller,), daemon=True).start()
    _own[:] = pickle.loads(pickled)
    _own[0].is_wanted = True


def _end_with(caller: int) -> None:
    while os.getppid() == caller:
        time.sleep(0.1)
    os._exit(1)


def _work(numbers: range, seen: Seen | None) -> list[Run]:
    worker, source = _own
    runs: list[Run] = worker.work(source, numbers, seen)
    return runs
