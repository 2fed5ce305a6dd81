"""Threads and processes: their errors, their deaths, and what they leave behind."""

import gc
import os
import signal
import threading
import time
import traceback
from pathlib import Path

import numpy as np
import pytest

import crossdock as cd
from crossdock_loader import Loader, WorkerError
from support.processes import eventually, mapping_of, run, run_as_on_windows, started

PROCESSES = {"num_workers": 2, "mode": "process"}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def blocks(pid="self"):
    return [line for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if "crossdock-loader" in line]


def resources():
    children = [
        pid for task in Path("/proc/self/task").glob("*/children") for pid in task.read_text().split()
    ]
    return set(threading.enumerate()), set(os.listdir("/proc/self/fd")), set(children), blocks()


def test_an_error_keeps_its_type_attributes_cause_and_traceback(source, way):
    class Custom(Exception):
        def __init__(self, code, *, reason):
            super().__init__(f"code {code}")
            self.reason = reason

    class Locked(Exception):
        def __init__(self):
            self.lock = threading.Lock()  # which cannot be pickled

        def __str__(self):
            return f"locked: {self.lock.locked()}"

    def make_error(index):
        return [
            Custom(7, reason="why"),
            Locked(),
            KeyError("k"),
            FileNotFoundError(2, "gone", "name"),
            UnicodeDecodeError("ascii", b"\xff", 0, 1, "bad"),
            np.exceptions.AxisError(3, 2),
        ][index]

    def deep_inside(index):
        raise make_error(index) from ZeroDivisionError("the cause")

    order, errors = [0], []
    with Loader(source(deep_inside, 6), sampler=order, **way) as loader:
        for order[0] in range(6):
            expected = make_error(order[0])
            with pytest.raises(type(expected)) as caught:
                list(loader)
            errors.append(caught.value)
            assert str(caught.value) == str(expected)
            assert caught.value.__notes__ == [f"Raised while loading sample {order[0]}."]
            assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "deep_inside"
    assert (type(errors[0]), errors[0].reason, str(errors[0].__cause__)) == (Custom, "why", "the cause")
    assert errors[3].filename == "name"


def test_batches_before_a_bad_sample_arrive_and_the_state_stops_there(source, way):
    with Loader(source(lambda index: np.zeros(2 + (index == 5)), 9), 2, **way) as loader:
        batches = iter(loader)
        assert [next(batches).shape for _ in range(2)] == [(2, 2)] * 2
        with pytest.raises(cd.ConversionError, match=r"^sample 5: .*\(3,\)"):
            next(batches)
        assert loader.state_dict()["batches"] == 2


def test_stop_iteration_in_a_sample_does_not_end_the_epoch_quietly(source):
    with pytest.raises(RuntimeError, match=r"loading sample 1\.") as caught:
        list(Loader(source(lambda index: next(iter([0][index:])), 2), 2, num_workers=1))
    assert type(caught.value.__cause__) is StopIteration


def test_prefetch_is_bounded(source):
    loaded = []
    batches = iter(Loader(source(lambda index: loaded.append(index), 1000), 2, num_workers=2, prefetch=3))
    next(batches)
    eventually(lambda: len(loaded) >= 14)
    time.sleep(0.1)
    assert len(loaded) == 2 * (1 + 2 * 3)


def test_leaving_early_leaks_nothing(source, way):
    gc.collect()
    before = resources()
    loader = Loader(source(lambda index: np.zeros(20_000), 1000), 2, **way)
    for _ in range(30):
        for _ in loader:
            break
        assert set(threading.enumerate()) <= before[0]
    assert len(blocks()) <= 12
    del loader, _
    assert resources() == before


def test_close_ends_an_epoch_with_an_error_and_the_loader_still_works(way):
    loader = Loader(range(50), **way)
    batches = iter(loader)
    first = next(batches)
    loader.close()
    with pytest.raises(WorkerError, match="closed"):
        list(batches)
    assert (first.tolist(), len(list(loader))) == ([0], 50)
    loader.close()


def test_processes_persist_and_write_into_shared_memory(source):
    with Loader(source(lambda index: (np.zeros(3), os.getpid()), 4), **PROCESSES) as loader:
        epochs = [list(loader), list(loader)]
        first, second = ({pid.item() for _, pid in epoch} for epoch in epochs)
        assert first == second
        assert len(first - {os.getpid()}) == 2
    assert not any(map(is_running, first))
    assert all("crossdock-loader" in mapping_of(x.ctypes.data) for x, _ in epochs[0])


def test_thousands_of_kept_batches_hold_no_descriptors_and_are_freed(source):
    with Loader(
        source(lambda index: np.array([index, os.getpid()]), 4500), prefetch=8, **PROCESSES
    ) as loader:
        pid = next(iter(loader))[0, 1]
        descriptors = resources()[1]
        kept = list(loader)
        assert [batch[0, 0] for batch in kept] == list(range(4500))
        assert resources()[1] == descriptors
        assert 4000 < len(blocks()) < 4200
        del kept
        assert len(blocks()) < 60
        eventually(lambda: len(blocks(pid)) < 30)


def test_workers_share_the_arrays_of_a_source_but_not_their_edits():
    class Editing:
        def __init__(self):
            self.values = np.zeros(10_000)

        def __len__(self):
            return 2

        def __getitem__(self, index):
            self.values[index] = 1
            return self.values.sum(), "crossdock-loader" in mapping_of(self.values.ctypes.data)

    with Loader(Editing(), **PROCESSES) as loader:
        assert [(total.item(), shared.item()) for total, shared in loader] == [(1, True)] * 2


def test_workers_are_replaced_when_the_source_grows():
    samples = [1]
    with Loader(samples, 5, num_workers=1, mode="process") as loader:
        list(loader)
        samples.append(2)
        assert [batch.tolist() for batch in loader] == [[1, 2]]


def test_workers_are_replaced_when_a_setting_of_the_source_or_transform_changes():
    class Scaled:
        def __init__(self):
            self.options = {"scale": 1}

        def __len__(self):
            return 1

        def __getitem__(self, index):
            return self.options["scale"], os.getpid()

    def epoch():
        [(value, process)] = loader
        return value.item(), process.item()

    source, shift = Scaled(), 0
    how = {"num_workers": 1, "mode": "process"}
    with Loader(source, transform=lambda _, item: (item[0] + shift, item[1]), **how) as loader:
        assert epoch() == epoch()
        source.options["scale"] = 2
        assert epoch()[0] == 2
        shift = 10
        assert epoch()[0] == 12


def test_workers_are_replaced_when_data_is_written_in_place():
    class Labelled:
        def __init__(self):
            self.x, self.records = np.zeros((200, 2), order="F"), [{"label": 0} for _ in range(200)]

        def __len__(self):
            return 200

        def __getitem__(self, index):
            return self.x[index, 1] + self.records[index]["label"] + shifts[index], os.getpid()

    def epoch():
        [(values, processes)] = loader
        return values.sum(), processes[0]

    source, shifts = Labelled(), np.zeros(200)
    with Loader(source, 200, num_workers=1, mode="process") as loader:
        assert epoch() == epoch()
        source.x[150, 1] = 1
        assert epoch()[0] == 1
        source.records[150]["label"] = 10
        assert epoch()[0] == 11
        shifts[150] = 100
        assert epoch()[0] == 111


def test_large_orders_and_large_replies_do_not_block_each_other(source):
    with Loader(source(lambda index: f"{index:8}", 160_000), 40_000, num_workers=1, mode="process") as loader:
        assert [int(batch[-1]) for batch in loader] == [39_999, 79_999, 119_999, 159_999]


def test_a_killed_worker_raises_even_while_another_hangs(source, tmp_path):
    def sample(index):
        if not (tmp_path / "mended").exists():
            if index == 1:
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(600)
        return index

    with Loader(source(sample, 4), **PROCESSES) as loader:
        children = resources()[2]
        with pytest.raises(WorkerError, match=r"killed by SIGKILL before it delivered .* samples 1\."):
            list(loader)
        assert resources()[2] == children
        (tmp_path / "mended").touch()
        assert [batch.item() for batch in loader] == [0, 1, 2, 3]


SCRIPT = """
    import time
    from crossdock_loader import Loader

    class Hanging:
        def __len__(self): return 9
        def __getitem__(self, index): return os.getpid() if index < 2 else time.sleep(600)

    loader = Loader(Hanging(), num_workers=2, mode="process", start_method=sys.argv[1])
    batches = iter(loader)
    try:
        print(next(batches).item(), next(batches).item(), flush=True)
        next(batches)
    except KeyboardInterrupt:
        print("interrupted", next(iter(loader)).item() > 0, flush=True)
"""
QUIET = {"OPENBLAS_NUM_THREADS": "1"}  # or newer Pythons warn of threads at a fork


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_workers_end_with_a_killed_parent(method):
    with started(SCRIPT, method, env=QUIET) as parent:
        workers = parent.stdout.readline().split()
        assert [is_running(pid) for pid in workers] == [True, True]
        parent.kill()
        eventually(lambda: not any(map(is_running, workers)))


def test_ctrl_c_ends_the_workers_and_leaves_the_loader_usable():
    prelude = "    import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with started(prelude + SCRIPT, "spawn") as parent:
        workers = parent.stdout.readline().split()
        time.sleep(0.2)
        for pid in [*workers, parent.pid]:
            os.kill(int(pid), signal.SIGINT)
        assert parent.stdout.readline() == "interrupted True\n"
        assert not any(map(is_running, workers))
        assert parent.wait() == 0


def test_code_from_a_notebook_works_and_its_classes_are_left_as_they_are():
    code = """
        from crossdock_loader import Loader

        class Item:
            def scaled(self): return SCALE

        SCALE = 1
        for method in ("spawn", "fork"):
            loader = Loader(range(2), transform=lambda i, n: Item(), num_workers=1, mode="process",
                            start_method=method)
            item = next(iter(loader))[0]
            SCALE += 1
            print(type(item) is Item, item.scaled())
        running = iter(Loader(range(99), num_workers=2))  # neither this nor the processes hold up the exit
        next(running)
        print("torch" in sys.modules, "cv2" in sys.modules)
    """
    assert run(code, env=QUIET).split() == ["True", "2", "True", "3", "False", "False"]


def test_forked_workers_take_what_cannot_be_pickled():
    code = """
        import threading
        from crossdock_loader import Loader

        class Locked:
            lock = threading.Lock()
            def __len__(self): return 4
            async def __getitem__(self, index):
                with self.lock:
                    return index

        print(*Loader(Locked(), 2), *Loader(Locked(), 2, num_workers=2, mode="process", start_method="fork"))
    """
    assert run(code, env=QUIET) == "[0 1] [2 3] [0 1] [2 3]"


def test_a_forked_child_leaves_its_parents_workers_and_batches_alone():
    code = """
        from crossdock_loader import Loader

        loader = Loader(range(6), 2, num_workers=1, mode="process")
        batches = iter(loader)
        first = next(batches)
        if not os.fork():
            sys.exit(len(list(loader)) != 3)
        print(os.wait()[1], first, *batches)
    """
    assert run(code, env=QUIET) == "0 [0 1] [2 3] [4 5]"


def test_what_cannot_reach_a_process_is_explained(source, tmp_path, monkeypatch):
    lock = threading.Lock()
    with pytest.raises(WorkerError, match=r"cannot be sent to a process: .*lock.*start_method='fork'"):
        list(Loader(source(lambda index: lock.locked(), 2), **PROCESSES))
    with (
        Loader(
            range(2), collate_fn=lambda samples: threading.Lock(), num_workers=1, mode="process"
        ) as loader,
        pytest.raises(WorkerError, match="the batch cannot be sent"),
    ):
        list(loader)
    (tmp_path / "loads_on_import.py").write_text(
        "from crossdock_loader import Loader\n"
        "def same(index, item): return item\n"
        "with Loader(range(2), transform=same, num_workers=1, mode='process') as loader: list(loader)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(WorkerError, match="iterates over a Loader at its top level"):
        __import__("loads_on_import")


def test_code_from_a_file_that_is_not_on_the_import_path_reaches_the_workers(tmp_path):
    (tmp_path / "apart.py").write_text("def triple(index, item): return 3 * item")
    code = """
        import importlib.util
        from crossdock_loader import Loader

        spec = importlib.util.spec_from_file_location("apart", sys.argv[1])
        sys.modules["apart"] = apart = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(apart)
        print(*Loader(range(3), 3, transform=apart.triple, num_workers=1, mode="process"))
    """
    assert run(code, tmp_path / "apart.py") == "[0 3 6]"


def test_threads_need_no_fork_as_on_windows():
    code = "from crossdock_loader import Loader; print(*Loader(np.arange(4), 2, num_workers=2))"
    assert run_as_on_windows("numpy", code) == "[0 1] [2 3]"
