"""What a batch is made of, and whose memory it is."""

import array
import collections
import dataclasses
import gc

import numpy as np
import pytest

import crossdock as cd
from crossdock_loader import Loader

LARGE = 20_000  # float32 values: a block of their own


def one_batch(samples, **how):
    with Loader(samples, len(samples), **how) as loader:
        (batch,) = loader
    return batch


def test_samples_keep_their_structure(way):
    Pair = collections.namedtuple("Pair", "left right")

    @dataclasses.dataclass(frozen=True)
    class Box:
        corner: list

    def sample(n):
        return {
            "image": np.full((2, 3), n, np.uint8).T,
            "pair": Pair(n, (n / 2, n == 1)),
            "box": Box([n, n + 0.5]),
            "mixed": [np.float16(n), f"name {n}", b"\0" * n, None],
            "buffer": array.array("h", [n, -n]),
            "time": np.datetime64(f"2020-01-0{n + 1}"),
            "empty": np.empty((0, 4)),
            "swapped": np.array([n], ">i4"),
        }

    batch = one_batch([sample(0), sample(1)], **way)
    assert (type(batch["pair"]), type(batch["box"]), type(batch["mixed"])) == (Pair, Box, list)
    assert batch["mixed"][1:] == [["name 0", "name 1"], [b"", b"\0"], [None, None]]
    for found, values, dtype in [
        (batch["image"], [np.zeros((3, 2)), np.ones((3, 2))], "uint8"),
        (batch["pair"].left, [0, 1], "int64"),
        (batch["pair"].right[0], [0, 0.5], "float64"),
        (batch["pair"].right[1], [False, True], "bool"),
        (batch["box"].corner, [[0, 0.5], [1, 1.5]], "float64"),
        (batch["mixed"][0], [0, 1], "float16"),
        (batch["buffer"], [[0, 0], [1, -1]], "int16"),
        (batch["time"], ["2020-01-01", "2020-01-02"], "datetime64[D]"),
        (batch["swapped"], [[0], [1]], "int32"),
    ]:
        np.testing.assert_array_equal(found, np.array(values, dtype), strict=True)
        assert (found.ctypes.data % 64, found.flags.writeable, found.flags.c_contiguous) == (0, True, True)
    assert batch["empty"].shape == (2, 0, 4)


@pytest.mark.parametrize("dtype", ["float32", "datetime64[s]", "U3", [("a", "i2"), ("b", "f8")]])
@pytest.mark.parametrize("shape", [(2, 3), (60, 70)])
def test_samples_of_any_layout_in_memory_keep_their_values(dtype, shape):
    rows = np.arange(6 * np.prod(shape)).reshape(6, *shape).astype(dtype)
    backwards, with_gaps = rows[3, ::-1].copy()[::-1], rows[4].repeat(2, axis=1)[:, ::2]
    samples = [rows[0], rows[1], np.asfortranarray(rows[2]), backwards, with_gaps, rows[5]]
    np.testing.assert_array_equal(one_batch(samples), rows, strict=True)


@pytest.mark.parametrize(
    "samples",
    [[0, 0.5], [True, 2], [np.uint8(1), 300], [np.float32(1), 0.1], [[0, 1], [0.5, 2]], [2**62, 1], [1, 2j]],
)
def test_numbers_of_mixed_types_keep_their_values(samples):
    assert one_batch(samples).tolist() == samples


@pytest.mark.parametrize(
    "samples", [[0.5, 2**53 + 1], [1, 2**63], [1, 2**70], [[1.5], [2**53 + 1]], [-1, np.uint64(2**63 + 1)]]
)
def test_an_integer_that_would_change_is_refused(samples):
    with pytest.raises(cd.ConversionError, match="of sample 1 does not fit"):
        one_batch(samples)


def test_times_of_several_units_keep_their_values_or_are_refused():
    tick, day, nothing = np.datetime64(1, "ns"), np.datetime64("2020-01-02"), np.datetime64("NaT", "D")
    assert one_batch([tick, day, nothing]).astype(str).tolist() == [
        "1970-01-01T00:00:00.000000001",
        "2020-01-02T00:00:00.000000000",
        "NaT",
    ]
    for samples in (
        [tick, np.datetime64("3000-01-01")],
        [np.datetime64(5, "W"), np.datetime64("2020-02")],
        [np.timedelta64(1, "ns"), np.timedelta64(10**6, "D")],
        [[np.timedelta64(1, "ns")], [np.timedelta64(10**6, "D")]],
    ):
        with pytest.raises(cd.ConversionError, match=r"the time .* of sample 1 does not fit"):
            one_batch(samples)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (np.zeros(3), np.zeros(1), r"it is an array of float64 with shape \(1,\), but in sample 0 .* \(3,\)"),
        (np.zeros(3, int), np.full(3, 0.5), "float64"),
        (np.zeros((2, 3)), np.zeros((3, 2)), r"\(3, 2\)"),
        (np.zeros((2, 1)), np.zeros(2), r"\(2,\)"),
        (np.zeros(LARGE), np.zeros(1), r"\(1,\)"),
        (np.zeros(3), 1.0, "of type float"),
        (np.array(["a"]), np.array(["abc"]), "<U3"),
        (np.zeros(1), np.ma.masked_all(1), "no mask"),
        ((1, np.zeros(2)), (1, np.zeros(3)), r"its member \[1\] is"),
        ((1, 2), (1, 2, 3), "a tuple of 3"),
        ({"a": 1}, {"a": 1, "b": 2}, r"keys \['a', 'b'\]"),
        ([1, 2], [1], "a list of 1 numbers"),
        (1, None, "it is None"),
        (None, np.zeros(2), "in sample 0 it is None"),
        (1, "1", "of type str"),
        (1, np.timedelta64(1, "s"), "timedelta64"),
    ],
)
def test_a_sample_that_is_unlike_the_first_is_named(first, second, message):
    with pytest.raises(cd.ConversionError, match=f"^sample 1: .*{message}"):
        one_batch([first, second])


def test_a_source_may_fill_the_same_buffer_for_every_sample(source):
    buffer, numbers = np.zeros(2), [0]

    def refill(index):
        buffer[:] = numbers[0] = index
        return buffer, numbers

    assert [field.tolist() for field in one_batch(source(refill, 2))] == [[[0, 0], [1, 1]], [[0], [1]]]


def test_collate_fn_gets_the_transformed_samples(way):
    def pad(samples):
        padded = np.zeros((3, len(samples)), int).T  # not in C order
        for row, sample in zip(padded, samples, strict=True):
            row[: len(sample)] = sample
        return {"padded": padded, "text": ["word " * 9000], "type": type(samples).__name__}

    batch = one_batch([[1], [2, 3]], transform=lambda index, item: [*item, index + 7], collate_fn=pad, **way)
    assert batch.pop("padded").tolist() == [[1, 7, 0], [2, 3, 8]]
    assert batch == {"text": ["word " * 9000], "type": "list"}


def test_the_mapping_of_a_collate_fn_keeps_its_class_and_attributes():
    class Encoding(collections.UserDict):
        pass

    def encode(samples):
        encoding = Encoding(ids=np.array(samples))
        encoding.words = "kept"
        return encoding

    batch = one_batch([1, 2], collate_fn=encode)
    assert (type(batch), batch["ids"].tolist(), batch.words) == (Encoding, [1, 2], "kept")


def test_batches_are_converted_in_the_context_in_which_the_loader_was_made():
    class Lists:
        @cd.hookimpl
        def crossdock_register_resolvers(self, resolvers):
            resolvers.register("crossdock::Tensor", lambda node, resolvers: resolvers.default(node).tolist())

    cd.register_plugin(Lists(), "lists")
    samples = [(1, "a", np.array(["x"])), (2, "b", np.array(["y"]))]
    plain = Loader(samples, 2)
    with cd.for_framework("lists"):
        inside, opted_out = Loader(samples, 2, num_workers=1), Loader(samples, 2, framework="default")
    cd.use("lists")
    used = Loader(samples, 2)
    assert [type(next(iter(loader))[0]) for loader in (plain, opted_out)] == [np.ndarray] * 2
    cd.use(None)
    for loader in (inside, used, Loader(samples, 2, framework="lists")):
        ((numbers, text, text_array),) = loader
        assert (type(numbers), numbers, text, type(text_array)) == (list, [1, 2], ["a", "b"], np.ndarray)


def test_kept_batches_and_views_are_never_overwritten(source, way):
    rows = source(lambda index: (np.full(LARGE, index, np.float32), index), 60)
    kept = []
    with Loader(rows, 2, shuffle=True, seed=0, **way) as loader:
        for _ in range(3):
            for step, (x, y) in enumerate(loader):
                if step % 3 == 0:
                    view = [x, x[:, 5:9], np.asarray(memoryview(x)), np.from_dlpack(x)][step % 4]
                    kept.append((view, y, y.tolist()))
    del loader
    gc.collect()
    for x, y, indices in kept:
        assert y.tolist() == x.min(1).tolist() == x.max(1).tolist() == indices


def test_memory_is_used_again_even_if_the_labels_are_kept(source, way, no_cycle_collector):
    rows = source(lambda index: (np.full(LARGE, index, np.float32), np.array([index])), 200)
    with Loader(rows, 2, **way) as loader:
        seen = [(x.ctypes.data, y) for x, y in loader]
    assert len({address for address, _ in seen}) <= 12
    assert np.concatenate([y for _, y in seen]).ravel().tolist() == list(range(200))
