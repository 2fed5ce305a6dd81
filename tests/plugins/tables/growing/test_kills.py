"""Racing and killed appenders lose, double and tear nothing. `tox -e campaign` is the full size."""

import ast
import os
import subprocess
import threading

import numpy as np
import pytest

import crossdock as cd
from support.processes import command, environment, run, started

KILLS = int(os.environ.get("TEST_KILLS", "150")) // 5  # in each mode. An append takes longer than a put

STORM = """
from support import append_storm
print(append_storm.main(int(sys.argv[1]), sys.argv[2]))
"""


def storm(kills, spill, fault=""):
    settings = environment({"OPENBLAS_NUM_THREADS": "1"})
    return subprocess.run(
        command(fault + STORM, [kills, spill]), capture_output=True, text=True, env=settings
    )


def test_a_storm_of_kills(any_store, tmp_path):
    done = storm(KILLS, tmp_path / "spill")
    assert (done.returncode, done.stderr) == (0, "")
    appends, refused = ast.literal_eval(done.stdout)
    print(f"\n{KILLS:,} kills, {appends:,} appends, and {refused:,} that a full store refused")
    assert appends > KILLS / 4


FAULTS = {
    "no turns and no check of the version": """
import contextlib
from crossdock._client import updating
from crossdock._store import changes, names
updating.only_builder, real = contextlib.nullcontext, changes.swap
changes.swap = lambda at, image, _: real(at, image, names.linked_id(at.name_path(image.name)))
""",
    "keys that are not looked at": """
from crossdock_tables._views.concat import keys
keys.has_taken = lambda *_: False
""",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_storm_catches_a_broken_append(tmp_path, fault):
    done = storm(3000, tmp_path / "spill", FAULTS[fault])  # it stops at the first fault that it finds
    assert done.returncode == 1
    assert "lost" in done.stderr, done.stderr


EACH_STEP = """
import itertools, signal, warnings
from support.processes import files_in
warnings.simplefilter("ignore", DeprecationWarning)
store, before = cd.connect(), int(sys.argv[1])

def die_at(step, steps=itertools.count()):
    def guard(real):
        return lambda *a, **k: os.kill(os.getpid(), signal.SIGKILL) if next(steps) == step else real(*a, **k)
    for name in ("link", "symlink", "rename", "unlink", "mkdir", "rmdir", "pwrite", "pwritev"):
        setattr(os, name, guard(getattr(os, name)))

store.delete(store.append("t", np.arange(1)))
outcomes = set()
for step in itertools.count():
    for at in range(before):
        store.append("t", np.array([at]), key=at)
    if not (child := os.fork()):
        die_at(step)
        store.append("t", np.array([before]), key=before)
        os._exit(0)
    status = os.waitpid(child, 0)[1]
    found = store.get("t").tolist() if store.exists("t") else []
    assert found in (list(range(before)), list(range(before + 1))), (step, found)
    assert store.get(store.append("t", np.array([before]), key=before)).tolist() == list(range(before + 1))
    store.delete("t")
    store.gc()
    assert files_in(store.path) == [], step
    if not status:
        break
    outcomes.add(len(found) - before)
print(sorted(outcomes))
"""


@pytest.mark.parametrize("before", [0, 7], ids=["the first", "one that merges"])
def test_an_append_that_is_killed_at_any_step_is_there_once_after_a_retry(before):
    assert run(EACH_STEP, before) == "[0, 1]"


def test_threads_lose_no_append():
    def work(thread):
        for number in range(25):
            cd.append("t", [{"thread": thread, "number": number}])

    threads = [threading.Thread(target=work, args=(at,)) for at in range(4)]
    for act in (threading.Thread.start, threading.Thread.join):
        list(map(act, threads))
    rows = cd.get("t").to_pandas()
    assert rows.groupby("thread")["number"].agg(list).tolist() == [list(range(25))] * 4


def test_a_writer_that_is_stuck_holds_up_no_reader_and_no_other_name():
    cd.append("t", np.arange(3))
    stuck = "cd.extend.update(cd.connect(), 't', lambda _: (print('in turn', flush=True), input()))"
    with started(stuck) as writer:
        assert writer.stdout.readline() == "in turn\n"
        assert cd.get(cd.view("t", rows=[2])).tolist() == [2]
        assert cd.get(cd.append("other", "t")).tolist() == [0, 1, 2]
    assert cd.get(cd.append("t", np.arange(1))).tolist() == [0, 1, 2, 0]
