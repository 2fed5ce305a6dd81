"""Readers see every chunk while it is written, and learn of every way in which a writer can end."""

import gc
import os
import pickle
import resource
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from crossdock._types.streams import writer as writing
from support.pieces import streamed
from support.processes import bytes_in, files_in, is_mapped, run, started
from support.sameness import assert_same


@pytest.mark.parametrize(
    "chunks",
    [
        [],
        [b"one", b"", bytearray(b"three")],
        [np.ones((2, 3), "i1"), np.zeros((0, 3), "i1")],
        [pa.record_batch({"a": [1]}), pa.table({"a": [2, None]})],
        [pd.DataFrame({"c": pd.Categorical(values), "n": 1}) for values in (["a"], ["b", "c"])],
    ],
)
def test_chunks_come_back_exactly_and_can_be_replayed(any_store, chunks):
    oid = streamed(chunks)
    stream = any_store.get("stream")
    assert_same([list(stream), list(stream), list(any_store.get(oid))], [chunks] * 3)
    assert [entry.typename for entry in any_store.ls()] == ["crossdock::Stream"]
    assert (any_store.gc(), any_store.verify()) == (0, [])
    any_store.delete("stream")
    assert_same(list(stream), chunks)
    del stream
    assert files_in(any_store.path) == []


def test_readers_in_other_processes_follow_the_writer_each_at_its_own_pace(any_store):
    code = "for chunk in cd.get('stream', timeout=60): print(chunk[0], flush=True)\nprint('end')"
    with started(code) as early, any_store.stream("stream") as writer:
        writer.write(np.array([0]))
        assert early.stdout.readline() == "0\n"
        with started(code) as late:
            writer.write(np.array([1]))
            assert [early.stdout.readline(), late.stdout.readline(), late.stdout.readline()] == [
                "1\n",
                "0\n",
                "1\n",
            ]
            writer.close()
            assert early.stdout.read() == late.stdout.read() == "end\n"


def test_a_waiting_reader_sleeps_in_the_kernel(store):
    def wakeups():
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
        assert list(stream) == []
        return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before

    with ThreadPoolExecutor() as pool:
        with store.stream("stream"):
            stream = store.get("stream")
            waiting = pool.submit(wakeups)
            time.sleep(0.7)
        assert waiting.result() < 20


def test_a_large_chunk_is_not_copied(store):
    streamed([np.ones(100_000)])
    assert [is_mapped(chunk.ctypes.data) for chunk in store.get("stream")] == [True]


def test_a_writer_that_fails_tells_its_readers_why_after_its_last_chunk(store):
    def fail():
        yield b"good"
        raise ZeroDivisionError("no luck " + "\udc80" * 5000)

    with pytest.raises(ZeroDivisionError):
        streamed(fail())
    chunks = iter(store.get("stream"))
    assert next(chunks) == b"good"
    with pytest.raises(cd.StreamError, match="failed after 1 chunks: ZeroDivisionError: no luck"):
        next(chunks)


def test_a_killed_writer_is_an_error_though_its_forked_child_lives(any_store):
    code = """
    import time
    with cd.connect().stream("stream") as writer:
        writer.write(b"only")
        if not os.fork():
            sys.stdin.read()
            os._exit(0)
        time.sleep(100)
    """
    with started(code) as process:
        chunks = iter(any_store.get("stream", timeout=60))
        assert next(chunks) == b"only"
        threading.Timer(0.3, process.kill).start()
        with pytest.raises(cd.StreamError, match="died"):
            next(chunks)


def test_a_forked_child_neither_ends_the_stream_nor_writes_to_it(store):
    code = """
    import pytest
    with cd.connect().stream("stream") as writer:
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
            writer.write(b"parent")
        else:
            pytest.raises(ValueError, writer.write, b"child")
    """
    run(code, prelude="import os, warnings, crossdock as cd; warnings.simplefilter('ignore')\n")
    assert list(store.get("stream")) == [b"parent"]


def test_a_writer_that_is_dropped_unclosed_is_an_error(store):
    store.stream("stream").write(b"x")
    gc.collect()
    with pytest.raises(cd.StreamError, match="never closed"):
        list(store.get("stream"))


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (np.ones((1, 2)), np.ones((1, 3)), r"rows have the shape \(3,\), not \(2,\)"),
        (np.ones(1), np.ones(1, int), "its type is int64, not float64"),
        (b"x", np.ones(1), "it is a Tensor, not a Bytes"),
        (b"x", {"a": 1}, "not this dict"),
        (pa.table({"a": [1]}), pa.table({"a": [1.0]}), "the column 'a' is double, not int64"),
        (pd.DataFrame({"a": [1]}), pd.DataFrame({"a": [1], "b": 2}), "an extra column 'b'"),
        (pd.DataFrame({"a": [1]}), pd.DataFrame({"a": pd.array([1])}), "nullable int64, not int64"),
    ],
)
def test_a_changed_schema_is_refused_and_the_stream_goes_on(store, first, second, message):
    with store.stream("stream") as writer:
        writer.write(first)
        with pytest.raises(cd.ConversionError, match=message):
            writer.write(second)
        writer.write(first)
    with pytest.raises(ValueError, match="closed"):
        writer.write(first)
    assert_same(list(store.get("stream")), [first, first])


@pytest.mark.parametrize("limit", ["1MB", "1GB"])
def test_much_flows_through_a_small_store_to_two_readers(memory_path, limit):
    store = cd.connect(f"{memory_path}/small", limit="2MB")
    code = "print(sum(int(chunk[-1]) for chunk in cd.connect(sys.argv[1]).get('stream', timeout=60)))"
    with started(code, store.path) as one, started(code, store.path) as two:
        streamed((np.full(25_000, number) for number in range(300)), store=store, limit=limit, readers=2)
        assert one.stdout.read() == two.stdout.read() == f"{sum(range(300))}\n"
    assert bytes_in(store.path) < (1_010_000 if limit == "1MB" else 2_000_000)
    with pytest.raises(cd.StreamError, match="read and dropped"):
        list(store.get("stream"))


def test_a_bounded_writer_waits_for_its_slowest_reader(store):
    with ThreadPoolExecutor() as pool, store.stream("stream", limit=1, readers=2) as writer:
        writer.write(b"0")
        fast, slow = iter(store.get("stream")), iter(store.get("stream"))
        assert next(fast) == b"0"
        second = pool.submit(writer.write, b"1")
        time.sleep(0.2)
        assert not second.done()
        assert next(slow) == b"0"
        second.result()
        assert next(fast) == next(slow) == b"1"


@pytest.mark.parametrize("read", [1, 3])
def test_a_bounded_writer_whose_readers_have_died_raises(store, monkeypatch, read):
    monkeypatch.setattr(writing, "GRACE", 0.2)
    code = f"chunks = iter(cd.get('stream', timeout=60)); [next(chunks) for _ in range({read})]; os._exit(0)"
    with started(code) as reader:
        with pytest.raises(cd.StreamError, match="all its readers have stopped"):
            streamed([b"x"] * 100, limit=1)
        assert reader.wait() == 0


def test_a_bounded_writer_whose_stream_is_deleted_unread_raises(store):
    with store.stream("stream", limit=1) as writer:
        writer.write(b"x")
        store.delete("stream")
        with pytest.raises(cd.StreamError, match="deleted or replaced"):
            writer.write(b"y")


def test_a_full_store_fails_the_write_and_reaches_the_readers(memory_path):
    store = cd.connect(f"{memory_path}/small", limit="1MB")
    with pytest.raises(cd.StoreFull):
        streamed([np.ones(50_000)] * 3, store=store)
    with pytest.raises(cd.StreamError, match="after 2 chunks: StoreFull"):
        list(store.get("stream"))


def test_a_lost_chunk_is_never_taken_for_the_end(store):
    oid = streamed([b"0", b"1"])
    os.unlink(f"{store.path}/kids/{oid}/chunk.1")
    with pytest.raises(cd.CorruptObject, match="chunk 1 of this stream is gone"):
        list(store.get("stream"))


def test_a_stream_survives_a_copy_of_its_store_but_is_not_copied_alone(store, tmp_path):
    streamed([b"0", b"1"])
    copy = cd.connect(shutil.copytree(store.path, tmp_path / "copy", symlinks=True))
    assert list(copy.get("stream")) == [b"0", b"1"]
    with pytest.raises(cd.CorruptObject, match="not in this store"):
        list(copy.get(copy.publish(store.node("stream"))))
    with pytest.raises(cd.ConversionError, match="does not hold its chunks"):
        copy.put(store.node("stream"))


def test_a_stream_can_be_sent_to_another_process(store):
    streamed([b"0", b"1"])
    sent = pickle.dumps(store.get("stream")).hex()
    assert run("import pickle; print(list(pickle.loads(bytes.fromhex(sys.argv[1]))))", sent) == "[b'0', b'1']"


def test_a_parallel_stream_is_the_list_of_its_streams_while_they_are_written(store):
    with store.stream() as one, store.stream() as two:
        store.assemble([one.id, two.id], name="both")
        streams = store.get("both")
        one.write(b"a")
        two.write(b"b")
    assert [list(stream) for stream in streams] == [[b"a"], [b"b"]]


@pytest.mark.parametrize("how", [{"limit": "much"}, {"readers": 0}, {"readers": True}])
def test_bad_settings_start_nothing(store, how):
    with pytest.raises(ValueError, match=f"{next(iter(how))}= takes"):
        store.stream("stream", **how)
    assert files_in(store.path) == []


def test_a_write_that_is_cut_short_as_it_appends_fails_the_stream(store, monkeypatch):
    def interrupted(*_):
        monkeypatch.setattr(os, "rename", rename)
        raise KeyboardInterrupt

    rename = os.rename
    with store.stream("stream") as writer:
        monkeypatch.setattr(os, "rename", interrupted)
        with pytest.raises(KeyboardInterrupt):
            writer.write(b"0")
        with pytest.raises(cd.StreamError, match="cannot go on"):
            writer.write(b"0")
    with pytest.raises(cd.StreamError, match="cut short"):
        list(store.get("stream"))


@pytest.mark.parametrize("limit", [None, 50_000])
def test_writers_killed_at_any_moment_leave_whole_chunks_an_error_and_nothing_else(any_store, limit):
    code = f"""
    import itertools, signal, warnings
    warnings.simplefilter("ignore")
    store = cd.connect()
    store.stream().close()
    for name in sys.stdin:
        if not (child := os.fork()):
            with store.stream(name.strip(), limit={limit}) as writer:
                writer.write(np.zeros(1000, int))
                signal.setitimer(signal.ITIMER_REAL, 0.002 + int(name) * 97e-6)  # which ends the process
                for number in itertools.count(1):
                    writer.write(np.full(1000, number))
        os.waitpid(child, 0)
    """
    with started(code) as killer:
        for name in map(str, range(8)):
            print(name, file=killer.stdin)
            seen = []
            with pytest.raises(cd.StreamError, match="died"):
                seen.extend(set(chunk.tolist()) for chunk in any_store.get(name, timeout=60))
            assert seen == [{number} for number in range(max(len(seen), 1))]
        killer.stdin.close()
        assert killer.wait() == 0
    for entry in any_store.ls():
        any_store.delete(entry.id)
    gc.collect()
    any_store.gc()
    assert files_in(any_store.path) == []
