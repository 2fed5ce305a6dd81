import collections

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import crossdock as cd

Dataset = tf.data.Dataset
X, Y = np.arange(20.0).reshape(10, 2), np.arange(10, dtype=np.int32)
step = tf.autograph.experimental.do_not_convert


def pairs():
    return Dataset.from_tensor_slices((X, Y))


def generated(elements, shape):
    return Dataset.from_generator(lambda: elements, output_signature=tf.TensorSpec(shape, tf.float64))


def plain(dataset):
    return tf.nest.map_structure(lambda tensor: np.asarray(tensor).tolist(), list(dataset))


ROWS = {
    "one tensor": lambda: Dataset.range(10),
    "nested": lambda: Dataset.from_tensor_slices(({"z": X, "a": (Y, Y > 3)}, [b"\xff\0"] * 10)),
    "bfloat16": lambda: Dataset.from_tensor_slices(tf.constant(X, tf.bfloat16)),
    "unknown cardinality": lambda: pairs().filter(step(lambda x, y: y % 3 == 0)),
    "generated": lambda: generated(X, (2,)),
    "batched and unbatched": lambda: pairs().batch(4).unbatch(),
    "windows": lambda: Dataset.range(9).window(3).flat_map(step(lambda w: w.batch(3, drop_remainder=True))),
    "cut from an infinite one": lambda: pairs().repeat().filter(step(lambda x, y: y > 0)).take(12),
    "zipped with an infinite one": lambda: Dataset.zip(generated(X, (2,)), Dataset.counter()),
    "empty": lambda: pairs().take(0),
}
BATCHES = {
    "short last batch": lambda: pairs().batch(4),
    "fixed size": lambda: pairs().batch(4, drop_remainder=True),
    "one batch": lambda: pairs().batch(64),
    "more steps": lambda: pairs().batch(4).map(step(lambda x, y: {"x": -x, "y": y})).cache().prefetch(1),
    "rebatched": lambda: pairs().batch(4).rebatch(3),
    "uneven": lambda: pairs().batch(4).repeat(2),
    "zipped": lambda: Dataset.zip(pairs().batch(4), Dataset.range(10).batch(4)),
    "padded": lambda: Dataset.range(5).map(step(lambda n: tf.range(n))).padded_batch(2, [4]),
    "no batches": lambda: pairs().batch(4).take(0),
}


@pytest.mark.parametrize("make", (ROWS | BATCHES).values(), ids=ROWS | BATCHES)
def test_a_dataset_comes_back_element_for_element(store, get, make):
    dataset = make()
    expected, found = plain(dataset), get(store.put(dataset))
    assert found.element_spec == dataset.element_spec
    assert len(found) == len(expected)
    assert plain(found) == expected
    assert plain(get(store.put(found))) == expected


@pytest.mark.parametrize("size", [None, 4, 5])
def test_what_is_stored_is_rows_however_it_was_batched(store, get, size):
    oid = store.put(pairs().batch(size, drop_remainder=size == 5) if size else pairs())
    for found, expected in zip(store.get(oid), (X, Y), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
    assert plain(get(oid, batch_size=None)) == plain(pairs())
    assert plain(get(oid, batch_size=3)) == plain(pairs().batch(3))


def test_stored_batches_can_be_reshuffled(store, get):
    batches = [y for _, y in plain(get(store.put(pairs().batch(4)), shuffle=True, seed=0))]
    assert list(map(len, batches)) == [4, 4, 2]
    assert sorted(np.concatenate(batches)) == Y.tolist() != np.concatenate(batches).tolist()


def test_many_rows_keep_their_order(store):
    np.testing.assert_array_equal(store.get(store.put(Dataset.range(10_000).batch(7))), np.arange(10_000))


def test_rows_from_a_table_can_be_put(store):
    dataset = cd.convert(pd.DataFrame({"a": [1.5, 2.5], "label": [0, 1]}), framework="tensorflow")
    x, y = store.get(store.put(dataset))
    assert (x["a"].tolist(), y.tolist()) == ([1.5, 2.5], [0, 1])


@pytest.mark.parametrize(
    "make",
    [
        lambda: generated([X[:5], X[5:]], (None, 2)),
        lambda: Dataset.zip(pairs().batch(5), Dataset.from_tensor_slices(X.reshape(2, 5, 2))),
        lambda: pairs().batch(5).map(step(lambda x, y: tf.transpose(x))),
        lambda: pairs().batch(5).map(step(lambda x, y: tf.reduce_sum(y))),
    ],
)
def test_where_elements_could_be_rows_or_batches_the_caller_must_say(store, make):
    with pytest.raises(cd.ConversionError, match=r"batched=True.*batched=False"):
        store.put(make())


def test_batched_settles_it(store, get):
    dataset = generated([X[:5], X[5:]], (None, 2))
    for batched, shape in ((True, (10, 2)), (False, (2, 5, 2))):
        oid = store.put(dataset, batched=batched)
        np.testing.assert_array_equal(store.get(oid), X.reshape(shape))
        assert plain(get(oid)) == plain(dataset)


@pytest.mark.parametrize(
    "make",
    [
        lambda: pairs().repeat(),
        lambda: pairs().repeat().filter(step(lambda x, y: y > 0)).batch(2),
        lambda: generated(X, (2,)).repeat(),
        lambda: Dataset.counter().flat_map(step(lambda n: Dataset.range(n))),
        lambda: Dataset.sample_from_datasets([pairs(), pairs().repeat()]),
    ],
)
@pytest.mark.timeout(20, method="thread")
def test_an_infinite_dataset_is_refused(store, make):
    with pytest.raises(cd.ConversionError, match=r"infinite.*take"):
        store.put(make())


def test_a_finite_mixture_is_not_taken_for_infinite(store):
    mixture = Dataset.sample_from_datasets([Dataset.range(3), Dataset.range(3, 6)])
    assert sorted(store.get(store.put(mixture))) == list(range(6))


@pytest.mark.parametrize(
    ("make", "batched", "words"),
    [
        (lambda: Dataset.range(4).map(step(lambda n: {"a": n, "b": tf.range(n)})), None, r"\['b'\] differs"),
        (lambda: generated([X[0]] * 256 + [X[:, 0]], (None,)), False, "differs in shape"),
        (lambda: generated([np.ones((1, 2, 3)), np.ones((1, 3, 2))], (None,) * 3), True, "differs in shape"),
        (lambda: generated([np.ones((2, 3)), np.ones((3, 2))], None), None, "differs in shape"),
        (lambda: pairs().batch(4).map(step(lambda x, y: (x, y[1:]))), None, "one length"),
        (lambda: Dataset.from_tensors((X, Y[1:])), True, "one length"),
        (pairs, True, r"element\[1\] is a scalar"),
        (lambda: Dataset.from_tensors({"s": tf.sparse.eye(2)}), None, r"\['s'\] is a SparseTensor"),
        (lambda: Dataset.range(4).window(2), None, "is a Dataset"),
        (lambda: Dataset.from_tensors(collections.namedtuple("Pair", "x y")(1, 2)), None, "_asdict"),
        (lambda: generated([], None), None, "no known shape"),
    ],
)
def test_what_cannot_be_arrays_is_refused(store, make, batched, words):
    with pytest.raises(cd.ConversionError, match=words):
        store.put(make(), batched=batched)
    assert store.ls() == []


def test_a_field_that_tensorflow_lacks_fails_at_the_get():
    class Fields:
        pass

    def build(value, builders):
        return cd.tabular.build_dataset({"note": np.array(["a", None], object)}, builders)

    with cd.builder_context({Fields: build}), pytest.raises(cd.ConversionError, match=r"'note'.*NoneType"):
        cd.convert(Fields(), framework="tensorflow")


@pytest.mark.parametrize("kind", [collections.UserDict, collections.OrderedDict])
def test_elements_of_any_mapping_are_stored_as_dicts_of_their_values(store, kind):
    dataset = Dataset.range(2).map(lambda row: kind(b=row, a=(row + 10, kind(z=row + 20, c=row + 30))))
    stored = cd.tabular.map_fields(np.ndarray.tolist, store.get(store.put(dataset), framework="default"))
    assert stored == {"b": [0, 1], "a": ([10, 11], {"z": [20, 21], "c": [30, 31]})}
