"""Real processes, and real signals."""

import os
import signal
import sys
import threading
import time

import numpy as np
import psutil
import pytest

import crossdock as cd
from support.processes import eventually, started

# Each worker prints its batches, and stops for good at its first from row 60 on.
STALLING = """
    import time
    def stall(batch):
        os.write(1, f"{os.getpid()} {batch['n'][0]}\\n".encode())
        time.sleep(600 if batch["n"][0] >= 60 else 0.3 * (batch["n"][0] == 50))  # which ends a piece
        return {"square": batch["n"] ** 2}
    os.setsid()
    try:
        cd.map("numbers", stall, batch_size=2, name="squares", key=1, workers=int(sys.argv[1]))
    except (KeyboardInterrupt, cd.CrossdockError) as error:
        print(repr(error), flush=True)
        input()
"""


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_each_worker_makes_the_class_once_and_rows_keep_their_order(store, numbers):
    class Model:
        def __init__(self):
            self.lock, self.made = threading.Lock(), os.urandom(8)  # a lock cannot be pickled

        def __call__(self, batch):
            if batch["n"][0] == 20:  # loky looks once a second, and would replace a worker that grows so
                self.grown = np.ones(320_000_000, "u1")
            time.sleep(0.025)
            same = np.ones(len(batch["n"]), int)
            return {"copy": batch["text"], "pid": same * os.getpid(), "made": [self.made] * len(same)}

    table = cd.get(cd.map(numbers, Model, batch_size=1, workers=2)).to_pydict()
    assert table["copy"] == table["text"]
    assert len(set(table["made"])) == len(set(table["pid"]) - {os.getpid()}) <= 2
    assert all(map(has_ended, set(table["pid"])))
    assert [entry.name for entry in store.ls()] == [numbers]
    with pytest.raises(cd.ArgumentTypeError, match=r"cannot be sent to workers.*Pass a class"):
        cd.map(numbers, Model(), workers=2)


@pytest.mark.parametrize(
    ("workers", "blow"), [(0, "the caller"), (2, "the caller"), (2, "a worker"), (2, "Ctrl-C")]
)
def test_a_rerun_after_a_blow_gives_the_result_of_an_unbroken_run(store, numbers, workers, blow):
    with started(STALLING, workers) as caller:
        stalled = set()
        while len(stalled) < max(1, workers):
            pid, row = map(int, caller.stdout.readline().split())
            stalled |= {pid} if row >= 60 else set()
        if blow == "Ctrl-C":
            os.killpg(caller.pid, signal.SIGINT)
            assert caller.stdout.readline() == "KeyboardInterrupt()\n"
        elif blow == "a worker":
            os.kill(pid, signal.SIGKILL)
            assert "a worker died while rows 6" in caller.stdout.readline()
        else:
            caller.kill()
        eventually(lambda: all(map(has_ended, stalled)))
    again = []

    def square(batch):
        again.extend(batch["n"])
        return {"square": batch["n"] ** 2}

    result = cd.map(numbers, square, batch_size=2, name="squares", key=1)
    assert cd.get(result)["square"].to_pylist() == [n * n for n in range(100)]
    assert again[-40:] == [*range(60, 100)]
    assert len(again) <= 40 + 60 // 4
    assert [entry.name for entry in store.ls()] == [numbers, "squares"]


def test_a_worker_on_a_stored_arrow_table_needs_no_pandas(numbers):
    def function(batch):
        return {"ids": [[n] for n in batch["n"].tolist()], "has": batch["n"] * ("pandas" in sys.modules)}

    assert not any(
        cd.get(cd.map(numbers, function, batch_size=9, name="result", key=1, workers=1))["has"].to_pylist()
    )


def test_a_mended_function_goes_on_although_workers_had_stored_wrong_types(numbers):
    def wrong(batch):
        return {"y": batch["n"] if batch["n"][0] < 10 else batch["text"]}

    options = {"batch_size": 10, "name": "result", "key": 1}
    with pytest.raises(cd.ConversionError, match=r"rows \d+ to \d+.*'y' as"):
        cd.map(numbers, wrong, workers=2, **options)
    result = cd.map(numbers, lambda batch: {"y": batch["n"]}, **options)
    assert cd.get(result)["y"].to_pylist() == [*range(100)]
