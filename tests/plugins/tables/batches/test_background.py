"""Threads make the next epoch's order and read blocks ahead, and nothing but the speed shows it."""

import _thread
import copy
import gc
import itertools
import pickle
import sys
import threading
import traceback
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import crossdock as cd
from crossdock_tables._batches import background, block_shuffle, draws, order, rows
from support.processes import calls_of, eventually, run

ROWS = 70_000
HOW = {"framework": "numpy", "batch_size": 500, "shuffle": True, "seed": 1}
# Each row holds its number.
IN_A_CHILD = """
import crossdock_tables._batches.rows
crossdock_tables._batches.rows.cores = lambda: 2
rows = np.arange(70_000, dtype="f4").repeat(128).reshape(-1, 128)
batches = cd.get(cd.put(rows), framework="numpy", batch_size=500, shuffle=True, seed=1)
def numbers(batches): return [row for batch in batches for row in batch[:, -1].tolist()]
"""


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(rows, "cores", lambda: 2)
    gc.collect()  # which closes the passes that other tests left in cycles


@pytest.fixture
def tensor(store):
    return store.put(np.arange(ROWS, dtype="f4").repeat(16).reshape(ROWS, 16))


def helpers():
    """How many threads are at work."""
    frames = map(traceback.walk_stack, sys._current_frames().values())
    return sum(any(frame.f_code is background._run.__code__ for frame, _ in each) for each in frames)


def numbers(batches, most=None):
    return [row for batch in itertools.islice(batches, most) for row in batch[:, -1].tolist()]


def order_of(epoch, seed=1):
    return np.random.default_rng([seed, epoch]).permutation(ROWS).tolist()


def on_helpers(monkeypatch, owner, name):
    """The arguments of each call of a function that a helper makes."""
    calls, real = [], getattr(owner, name)

    def noted(*arguments):
        if threading.get_ident() != threading.main_thread().ident:
            calls.append(arguments)
        return real(*arguments)

    monkeypatch.setattr(owner, name, noted)
    return calls


def table(store):
    at = np.arange(ROWS)
    lists = pa.ListArray.from_arrays(np.append(0, (at % 5).cumsum()), np.arange((at % 5).sum()))
    return store.put(pa.table({"a": at / 2, "y": at, "text": at.astype(str), "ids": lists}))


def halves(store):
    return store.assemble([store.put(half) for half in np.arange(ROWS * 16).reshape(2, -1, 16)])


SOURCES = {
    "matrix": lambda store: (table(store), {"label": "y", "features": ["a"], "keep": ["text"]}),
    "padded": lambda store: (table(store), {"label": "y", "features": ["a", "ids"], "pad": -1}),
    "part": lambda store: (store.split(table(store), [0.95, 0.05])[0], {"label": "y", "features": ["a"]}),
    "cast": lambda store: (store.put(np.arange(ROWS * 16).reshape(ROWS, 4, 4)), {"dtype": "float32"}),
    "columns first": lambda store: (store.put(np.arange(ROWS * 16).reshape(16, ROWS).T), {}),
    "windows": lambda store: (store.view(store.put(np.arange(ROWS)), window=8, step=1), {}),
    "partitions": lambda store: (halves(store), {}),
}
WAYS = [{}, {"rank": 1, "world_size": 3, "batch_size": 13_000}]


@pytest.mark.parametrize("kind", SOURCES)
def test_the_batches_are_those_that_a_worker_makes_without_threads(store, monkeypatch, kind):
    source, options = SOURCES[kind](store)
    shuffles = on_helpers(monkeypatch, order, "shuffled")
    for way in WAYS:
        ours, plain = (store.get(source, **HOW | options | way) for _ in range(2))
        shuffles.clear()
        expected = [list(plain.begin(0, 1).arrays()) for _ in range(2)]
        assert not shuffles
        found = [list(ours) for _ in range(2)]
        assert len(shuffles) == 2
        for (_, one), (_, other) in zip(*map(cd.tabular.named_fields, (found, expected)), strict=True):
            assert (one.dtype, one.flags.writeable) == (other.dtype, True)
            assert np.array_equal(one, other)


def test_the_next_order_is_made_ahead_and_used_only_for_its_seed_and_epoch(store, tensor, monkeypatch):
    batches, shuffles = store.get(tensor, **HOW), calls_of(monkeypatch, order, "shuffled")
    made_ahead = on_helpers(monkeypatch, order, "shuffled")
    assert [numbers(batches) for _ in range(2)] == [order_of(0), order_of(1)]
    assert (shuffles, made_ahead) == ([(ROWS, 1, epoch) for epoch in range(3)], shuffles[1:])
    batches.set_epoch(7)
    assert numbers(batches) == order_of(7)
    batches.load_state_dict(batches.state_dict() | {"seed": 2})
    assert numbers(batches) == order_of(8, seed=2)


@pytest.mark.parametrize("sample", ["uniform", "balanced", [0.7, 0.3]])
def test_draws_are_made_ahead_too_and_are_the_same(store, monkeypatch, sample):
    source = store.concat(
        [pa.table({"a": np.arange(at, at + 500), "y": np.arange(500) % 7}) for at in (0, 500)]
    )
    how = HOW | {"shuffle": False, "sample": sample, "draws": ROWS + 1, "label": "y"}
    ours, plain = (store.get(source, **how) for _ in range(2))
    made_ahead = on_helpers(monkeypatch, draws.Drawn, "__getitem__")
    for _ in range(3):
        assert numbers(x for x, _ in ours) == numbers(x for x, _ in plain.begin(0, 1).arrays())
    assert len(made_ahead) == 3


def test_the_state_counts_only_the_rows_that_were_received(store, tensor):
    batches, resumed = store.get(tensor, **HOW), store.get(tensor, **HOW | {"batch_size": 300})
    seen = numbers(going := iter(batches), 50)
    resumed.load_state_dict(batches.state_dict())
    assert seen + numbers(resumed) == seen + numbers(going) == order_of(0)


def test_the_rows_of_a_part_are_not_mistaken_for_those_in_its_base(store):
    part = store.split(table(store), [0.95, 0.05])[0]
    how = HOW | {"label": "y", "features": ["a"]}
    mixed, plain = store.get(part, **how), store.get(part, **how)
    list(mixed)
    plain.set_epoch(1)
    assert np.array_equal(*(np.concatenate(list(each.begin().indices())) for each in (mixed, plain)))


def test_a_copy_or_pickle_takes_neither_threads_nor_an_order_along(store, tensor):
    batches = store.get(tensor, **HOW)
    numbers(batches)
    assert len(pickle.dumps(batches)) < 5000
    seen = numbers(going := iter(batches), 50)
    for twin in (pickle.loads(pickle.dumps(batches)), copy.deepcopy(batches), copy.copy(batches)):
        assert numbers(twin) == order_of(2)
    assert seen + numbers(going) == order_of(1)


def test_an_error_comes_at_its_own_batch(store):
    values = np.ones((ROWS, 16))
    values[order_of(0)[500 * 61 + 7]] = 1e300
    batches = store.get(store.put(values), dtype="float32", **HOW)
    going = iter(batches)
    assert len(numbers(going, 61)) == 500 * 61
    with pytest.raises(cd.ConversionError, match="float32"):
        next(going)
    assert batches.state_dict()["rows"] == 500 * 61
    eventually(lambda: not helpers())


@pytest.mark.parametrize("lend", [lambda samples: samples.arrays, lambda samples: samples.in_place])
def test_a_write_to_the_arrays_shows_in_the_very_next_batch(store, tensor, lend):
    samples = cd.tabular.samples(store.node(tensor), cd.default_resolver_context, batch_size=500)
    numbers(going := samples.batches(), 20)
    for step in range(1, 20):
        lend(samples)[:, -1] = -step
        assert set(numbers(going, 1)) == {-step}


@pytest.mark.parametrize("kind", ["tensor", "table", "reopened"])
def test_a_write_to_what_was_converted_shows_in_the_very_next_batch(kind):
    own = np.zeros((ROWS, 16), "f4")
    if kind == "tensor":
        batches = cd.convert(own, **HOW)
    elif kind == "table":
        table = pa.table({"x": pa.FixedSizeListArray.from_arrays(own.ravel(), 16)})
        batches = (batch["x"] for batch in cd.convert(table, **HOW))
    else:
        samples = cd.tabular.samples(
            cd.default_builder_context(own), cd.default_resolver_context, batch_size=500
        )
        batches = samples.reopened(cd.Handle.open).batches()
    for step, batch in enumerate(batches):
        assert (batch.min(), batch.max()) == (step, step)
        own += 1


@pytest.mark.parametrize("steps", [40, 100, None])
@pytest.mark.parametrize("shuffle", [True, "blocks"])
def test_no_thread_and_no_mapping_outlasts_a_pass(store, monkeypatch, shuffle, steps):
    monkeypatch.setattr(block_shuffle, "_BLOCK_BYTES", 2048)
    store.put(np.zeros((ROWS, 16)), name="rows")
    starts = calls_of(monkeypatch, _thread, "start_new_thread")
    gc.disable()
    try:
        going = iter(store.get("rows", **HOW | {"shuffle": shuffle}))
        assert str(store.path) + "/objects/" in Path("/proc/self/maps").read_text()
        numbers(going, steps)
        del going
        assert str(store.path) + "/objects/" not in Path("/proc/self/maps").read_text()
        assert starts
        eventually(lambda: not helpers())
    finally:
        gc.enable()


def test_a_small_table_a_first_batch_and_a_single_core_start_no_thread(store, tensor, monkeypatch):
    small, large = store.get(store.put(np.zeros((2000, 4))), **HOW), store.get(tensor, **HOW)
    starts = calls_of(monkeypatch, _thread, "start_new_thread")
    assert (len(numbers(small)), len(numbers(large, 1))) == (2000, 500)
    monkeypatch.setattr(rows, "cores", lambda: 1)
    assert (numbers(large), starts) == (order_of(1), [])


def test_a_process_that_can_start_no_thread_gets_its_batches(store, tensor, monkeypatch):
    def refuse(*_):
        raise RuntimeError("can't start new thread")

    batches = store.get(tensor, **HOW)
    monkeypatch.setattr(_thread, "start_new_thread", refuse)
    assert [numbers(batches) for _ in range(2)] == [order_of(0), order_of(1)]


def test_a_forked_child_goes_on_with_a_pass_that_its_parent_began():
    code = """
import itertools, warnings
warnings.simplefilter("ignore", DeprecationWarning)  # of a fork beside threads
expected = [np.random.default_rng([1, epoch]).permutation(70_000).tolist() for epoch in range(2)]
seen = numbers(itertools.islice(going := iter(batches), 37))
child = os.fork()
is_right = [seen + numbers(going), numbers(batches)] == expected
print(is_right, os.waitpid(child, 0)[1]) if child else os._exit(not is_right)
"""
    assert run(IN_A_CHILD + code).split() == ["True", "0"]


def test_the_interpreter_exits_in_the_middle_of_a_pass_and_makes_one_as_it_exits():
    code = """
import atexit, itertools
atexit.register(lambda: print(len(numbers(batches))))
numbers(itertools.islice(going := iter(batches), 37))
"""
    assert run(IN_A_CHILD + code).split() == ["70000"]


def test_ctrl_c_ends_a_pass_and_its_threads_at_any_moment():
    code = """
import _thread, signal, time
next(iter(batches))  # which imports numpy.random, where a Ctrl-C can be lost
interrupted = []
def interrupt(_, frame):
    interrupted.append(str(frame))
    raise KeyboardInterrupt
signal.signal(signal.SIGALRM, interrupt)
def passes():  # on Python 3.13, a signal at the jump back of a `while` can miss the `try` around that loop
    while not interrupted:
        for batch in batches:
            pass
for delay in range(1, 50):
    interrupted.clear()
    try:
        signal.setitimer(signal.ITIMER_REAL, delay / 2500)
        passes()
        sys.exit(f"it was lost in {interrupted}")
    except KeyboardInterrupt:
        pass
    deadline = time.monotonic() + 30
    while _thread._count():
        assert time.monotonic() < deadline
        time.sleep(0.001)
print(sorted(numbers(batches)) == list(range(70_000)))
"""
    assert run(IN_A_CHILD + code).split() == ["True"]
