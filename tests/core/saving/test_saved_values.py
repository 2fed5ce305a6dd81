"""What save writes, load gives back as get would."""

import os
import pickle
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import example, given, settings
from hypothesis import strategies as st

import crossdock as cd
from crossdock._store import checksum
from support.corpus import corpus
from support.forgery import ObjectFile
from support.processes import files_in, mapping_of, run
from support.sameness import assert_same

LARGE = np.arange(700_000)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "value.crossdock"


def test_every_value_comes_back_exactly(memory_path):
    for name, value in corpus().items():
        cd.save(value, f"{memory_path}/value")
        assert_same({name: cd.load(f"{memory_path}/value")}, {name: value})
    assert os.listdir(memory_path) == ["value"]  # and no store was made


def test_a_loaded_value_stays_as_it_is_when_its_file_is_written_over(path):
    cd.save({"x": LARGE}, path)
    loaded = cd.load(path)
    path.write_bytes(bytes(path.stat().st_size))
    assert_same(loaded, {"x": LARGE})
    path.write_bytes(b"")
    loaded["x"] += 1
    assert loaded["x"][-1] == len(LARGE)
    with pytest.raises(cd.ArgumentTypeError, match="mmap= takes True or False"):
        cd.load(path, mmap="r")


def test_with_mmap_an_array_is_a_private_mapping_that_outlasts_its_file(path):
    cd.save(LARGE, path)
    changed, kept = cd.load(path, mmap=True), cd.load(path, mmap=True)
    assert str(path) in mapping_of(kept.ctypes.data, kept.nbytes)
    changed[:] = 0
    assert_same(cd.load(path), LARGE)
    cd.save(changed, path)  # over the file that it lies in
    assert not cd.load(path).any()
    path.unlink()
    assert_same(kept, LARGE)


def test_loaded_values_keep_no_descriptor(path):
    cd.save(LARGE[:20_000], path)
    before = len(os.listdir("/proc/self/fd"))
    held = [cd.load(path, mmap=True) for _ in range(20)]
    assert (len(held), len(os.listdir("/proc/self/fd"))) == (20, before)


def test_load_takes_a_framework_and_the_options_of_its_resolver(path):
    class Summing:
        @cd.hookimpl
        def crossdock_register_resolvers(self, resolvers):
            def resolve(node, resolvers, *, start=0):
                return start + resolvers.default(node).sum(), resolvers.store, resolvers.borrowed

            resolvers.register("crossdock::Tensor", resolve)

    cd.register_plugin(Summing(), "summing")
    cd.save({"a": np.arange(4)}, path)
    assert cd.load(path, framework="summing", start=10) == {"a": (16, None, False)}
    with cd.for_framework("summing"):
        assert cd.load(path) == {"a": (6, None, False)}
        assert cd.convert(np.arange(4)) == (6, None, True)
        assert cd.get(cd.put(np.arange(4)))[2] is False
    with pytest.raises(cd.ArgumentTypeError, match=r"value\.crossdock'.*start"):
        cd.load(path, start=10)


def test_a_handle_is_saved_with_all_that_it_links(store, path):
    frame = pd.DataFrame({"x": [1.5, 2.5], "kind": pd.Categorical(["a", "b"])})
    table = store.handle(store.assemble([store.stage(frame), store.stage(frame.set_axis([2, 3]))]))
    large = store.stage(LARGE)
    inner = store.stage(cd.Node("crossdock::List", members={"0": large, "1": table}))
    whole = store.stage(cd.Node("crossdock::Dict", members={"inner": inner, "again": large}))
    expected = pickle.loads(pickle.dumps(store.get(whole)))
    cd.save(whole, path)
    del table, large, inner, whole
    store.delete(store.ls()[0])
    assert files_in(store.path) == []
    assert_same(cd.load(path), expected)
    assert path.stat().st_size < 1.01 * LARGE.nbytes  # what is linked twice is written once


def test_the_handle_of_a_member_is_saved_without_its_parent(store, path):
    cd.save(store.node(store.put({"large": LARGE, "small": LARGE[:3] + 1})).members["small"].handle, path)
    assert (cd.load(path).tolist(), path.stat().st_size < 1000) == ([1, 2, 3], True)


def test_what_a_file_cannot_hold_whole_is_refused(store, path):
    with store.stream("stream") as writer:
        writer.write(np.ones(3))
    stream = store.handle("stream")
    for value in (stream, {"a": stream}, store.handle(store.assemble([stream]))):
        with pytest.raises(cd.ConversionError, match="a stream cannot be saved"):
            cd.save(value, path)
    halved = store.node(store.assemble([store.stage(np.ones(3)), store.stage(np.ones(3))]))
    del halved.members["1"]
    with pytest.raises(cd.ConversionError, match="would lack the partitions 1, which are stored on"):
        cd.save([halved], path)
    assert not path.exists()
    cd.save(list(store.get("stream")), path)
    assert_same(cd.load(path), [np.ones(3)])


def test_a_node_that_holds_itself_is_refused(path):
    node = cd.Node("crossdock::List")
    node.members.update({"0": node, "1": node})
    with pytest.raises(cd.ConversionError, match="128 levels"):
        cd.save(node, path)


def test_what_load_would_refuse_does_not_replace_a_good_file(path):
    matrix = scipy.sparse.eye(50_000, format="csr")
    matrix.indices[7] = 60_000
    text = pa.array([b"\xff" * 100_000]).view(pa.string())
    cd.save("good", path)
    for value in (matrix, text):
        with pytest.raises(cd.ConversionError, match="could not be loaded again, so it was not saved"):
            cd.save({"bad": value}, path)
    assert cd.load(path) == "good"


def test_pickle_needs_the_consent_of_both_sides(path):
    with pytest.raises(cd.ConversionError, match="allow_pickle=True"):
        cd.save(slice(3), path)
    cd.save(slice(3), path, allow_pickle=True)
    with pytest.raises(cd.ConversionError, match=r"value\.crossdock'.*unpickling can run any code"):
        cd.load(path)
    with pytest.raises(cd.ArgumentTypeError, match="True or False"):
        cd.load(path, allow_pickle="false")
    assert cd.load(path, allow_pickle=True) == slice(3)


def test_save_holds_no_copy_of_the_value(path):
    code = """
        import tracemalloc
        value = np.ones((2000, 4000))[:, ::2]
        cd.save(value[:1], sys.argv[1])
        tracemalloc.start()
        cd.save(value, sys.argv[1])
        assert cd.load(sys.argv[1], mmap=True).shape == value.shape
        print(tracemalloc.get_traced_memory()[1] / value.nbytes)
    """
    assert float(run(code, path)) < 0.25


@pytest.mark.parametrize("size", [0, 1000, 700_000])
def test_the_file_is_as_the_format_describes_it(memory_path, path, size):
    for each in (path, Path(memory_path, "value")):
        cd.save(LARGE[:size], each)
        file, content = ObjectFile(path=each), each.read_bytes()
        assert (file.label, file.data) == (
            b'{"name":null,"type":"crossdock::Tensor"}',
            LARGE[:size].tobytes(),
        )
        assert (content[12], int.from_bytes(content[60:64], "little")) == (1, zlib.crc32(file.data))


NOISE = np.random.default_rng(0).bytes(3_000_000)
FIRST_FOLDED = 2 * checksum._BLOCK + checksum._SHIFT


@settings(max_examples=30)
@given(st.integers(0, len(NOISE)).map(lambda less: len(NOISE) - less))
@example(0)
@example(FIRST_FOLDED - 1)
@example(FIRST_FOLDED)
@example(FIRST_FOLDED + checksum._BLOCK - 1)
@example(FIRST_FOLDED + checksum._BLOCK)
def test_the_quick_checksum_is_zlibs(size):
    assert checksum.crc32(size, lambda start, stop: NOISE[start:stop]) == zlib.crc32(NOISE[:size])


@pytest.mark.parametrize("more", [0, 1, 2, 1_234_567])
def test_the_checksum_of_two_threads_is_zlibs(more):
    data = memoryview(NOISE * 7)[: checksum._SHARE + more]
    assert checksum.crc32(len(data), lambda start, stop: data[start:stop]) == zlib.crc32(data)


def test_a_view_is_saved_without_what_it_left_out_wherever_it_stands(store, path):
    table = pd.DataFrame({"id": [1, 2, 3], "note": ["shown", "secret", "shown"], "key": ["secret"] * 3})
    view = store.view(store.stage(table), rows=[0, 2], columns=["id", "note"])
    linking = cd.Node("crossdock::List", members={"0": view})
    for value in (
        [view],
        linking,
        store.stage(linking),
        cd.Node("crossdock::List", members={"0": view.open()}),
    ):
        cd.save(value, path)
        assert_same(cd.load(path), [store.get(view)])
        assert b"secret" not in path.read_bytes()


def test_the_name_or_id_of_a_stored_object_is_not_saved_in_its_place(store, path):
    cd.save("weights", path)  # which names nothing yet
    for reference in (store.put(np.ones(3), name="weights"), "weights"):
        with pytest.raises(
            cd.ArgumentValueError, match=r"only the text .* Pass crossdock.connect\(\).handle"
        ):
            cd.save(reference, path)
    assert cd.load(path) == "weights"
