"""`save(wait=False)` writes the value as it was at the call, and loses no failure."""

import concurrent.futures
import os
import signal
import subprocess
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import crossdock as cd
from crossdock._client import background
from crossdock._store import saved
from support.processes import command, environment, eventually, started
from support.sameness import assert_same


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    eventually(lambda: not background._open)


@pytest.fixture
def disk(monkeypatch):
    """No background save writes until this is set."""
    ready, write = threading.Event(), saved.write

    def held_back(*arguments):
        assert threading.current_thread().name != "crossdock-save" or ready.wait(60)
        write(*arguments)

    monkeypatch.setattr(saved, "write", held_back)
    yield ready
    ready.set()
    concurrent.futures.wait(background._open.copy())


def soon(event):
    threading.Timer(0.1, event.set).start()


def ended(code):
    done = subprocess.run(command(code, ()), capture_output=True, text=True, env=environment(), timeout=120)
    return done.returncode, done.stdout, done.stderr


def checkpoint():
    weights = np.arange(1_000_000.0).reshape(1000, 1000)
    return {
        "weights": weights,
        "tied": weights,
        "strided": weights[::3, ::2],
        "table": pd.DataFrame({"x": weights[0], "text": "a"}, copy=False),
        "bytes": bytearray(100),
        "history": [1, 2],
    }


def test_the_file_has_the_value_of_the_call(disk, tmp_path):
    value = checkpoint()
    cd.save(value, "waited")
    saving = cd.save(value, "file", wait=False)
    value["weights"][:], value["bytes"][0] = -1, 1
    value["history"].append(3)
    os.chdir("/")
    assert (saving.cancel(), saving.done(), (tmp_path / "file").exists()) == (False, False, False)
    disk.set()
    assert saving.result() is None
    assert_same(cd.load(tmp_path / "file"), checkpoint())
    assert (tmp_path / "file").stat().st_size == (tmp_path / "waited").stat().st_size


@pytest.mark.parametrize("wait", [True, False])
def test_a_save_waits_for_the_earlier_one_to_that_file(disk, wait):
    os.symlink("file", "link")
    earlier = cd.save(1, "file", wait=False)
    cd.save(0, "another")
    assert not earlier.done()
    soon(disk)
    cd.save(2, "link", wait=wait)
    assert (earlier.done(), cd.load("file")) == (True, 2)


def test_a_load_waits_for_it_too(disk):
    cd.save(1, "file")
    cd.save(2, "file", wait=False)
    soon(disk)
    assert cd.load("file") == 2


def test_only_a_few_copies_wait_for_a_slow_disk(disk):
    saves = [cd.save(step, f"step {step}", wait=False) for step in range(4)]
    assert not any(save.done() for save in saves)
    soon(disk)
    cd.save(4, "step 4", wait=False)
    assert any(save.done() for save in saves)


def test_a_failure_is_raised_by_the_future_or_else_by_the_next_save():
    with pytest.raises(FileNotFoundError, match="folder/file"):
        cd.save(1, "folder/file", wait=False).result()
    concurrent.futures.wait([cd.save(2, "folder/file", wait=False)])
    os.mkdir("folder")
    with pytest.raises(FileNotFoundError, match="from an earlier save"):
        cd.save(3, "folder/file")
    assert os.listdir("folder") == []
    cd.save(4, "folder/file")
    assert cd.load("folder/file") == 4


def test_what_cannot_be_stored_is_refused_at_once():
    with pytest.raises(cd.ConversionError, match="cannot be stored"):
        cd.save(object(), "file", wait=False)
    with pytest.raises(cd.ArgumentTypeError, match="wait= takes True or False"):
        cd.save(1, "file", wait="no")


@pytest.mark.parametrize("path", ["file", "folder/file"])
def test_the_copy_is_freed_while_the_future_lives(path, no_cycle_collector):
    weights = np.ones(1 << 20)
    tracemalloc.start()
    (saving := cd.save(weights, path, wait=False)).exception()
    left, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (left < weights.nbytes / 2, weights.nbytes < most < 2 * weights.nbytes) == (True, True), saving


SLOW = """
import atexit, multiprocessing, resource, signal, time
from crossdock._store import saved
write = saved.write
saved.write = lambda *arguments: time.sleep(0.2) or write(*arguments)
def save():
    cd.save(np.ones(100_000), "file", wait=False)
def fill_the_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
def in_a_child():
    child = multiprocessing.get_context("fork").Process(target=save)
    child.start()
    child.join()
    sys.exit(child.exitcode)
"""
ENDINGS = ["save()", "save(); sys.exit(0)", "atexit.register(save)", "in_a_child()"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_exit_waits(ending):
    assert ended(SLOW + ending) == (0, "", "")
    assert cd.load("file").sum() == 100_000


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_failure_that_nobody_saw_fails_the_process_and_keeps_the_old_file(ending):
    cd.save("old", "file")
    status, output, errors = ended(f"{SLOW}atexit.register(print, 'tidied'); fill_the_disk(); {ending}")
    assert (status, output, cd.load("file"), os.listdir()) == (1, "tidied\n", "old", ["file"])
    assert "file' has failed" in errors
    assert "StoreFull" in errors


def test_the_exit_waits_for_the_callbacks_of_a_future():
    code = (
        """cd.save(1, "file", wait=False).add_done_callback(lambda _: time.sleep(0.2) or print("uploaded"))"""
    )
    assert ended(SLOW + code) == (0, "uploaded\n", "")


def test_a_stored_object_is_saved_without_a_copy_though_it_is_replaced(store, disk):
    store.put(weights := np.ones(1 << 20), name="weights")
    tracemalloc.start()
    cd.save(store.handle("weights"), "file", wait=False)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    store.put(0, name="weights")
    disk.set()
    assert (most < weights.nbytes / 2, cd.load("file").sum()) == (True, 1 << 20)


def test_neither_a_failure_that_was_seen_nor_the_parents_save_fails_a_process():
    code = """
    import warnings
    warnings.simplefilter("ignore")  # of a fork beside a thread
    saving = cd.save(1, "folder/file", wait=False)
    if not (child := os.fork()):
        sys.exit()
    print(os.waitpid(child, 0)[1], type(saving.exception()).__name__)
    """
    assert ended(code) == (0, "0 FileNotFoundError\n", "")


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 1), (signal.SIGKILL, -signal.SIGKILL)])
def test_an_exit_that_is_cut_short_is_a_failure_and_keeps_the_old_file(sent, status):
    cd.save("old", "file")
    code = """
    import threading, time
    from crossdock._client import background
    from crossdock._store import system
    def sync(_):
        while not background._is_ending:
            time.sleep(0.01)
        time.sleep(0.1)
        print("written", flush=True)
        time.sleep(100)
    system.sync = sync
    cd.save("new", "file", wait=False)
    """
    with started(code) as saver:
        assert saver.stdout.readline() == "written\n"
        saver.send_signal(sent)
        assert (saver.wait(60), cd.load("file"), os.listdir()) == (status, "old", ["file"])
