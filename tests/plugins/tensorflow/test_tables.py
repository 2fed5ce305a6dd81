import gc

import keras
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf

import crossdock as cd
from support.processes import bytes_in, private_bytes


@pytest.fixture(params=[pd.DataFrame, pa.table, pa.record_batch])
def table(request, store):
    columns = {
        "size": np.arange(5) + 0.1,
        "id": np.arange(5) + 2**60,
        "city": ["b", "é", "a", "b", "a"],
        "w": np.arange(5.0),
        "y": ["no", "yes", "no", "no", "yes"],
    }
    return store.put(request.param(columns))


def plain(element):
    return tf.nest.map_structure(lambda tensor: np.asarray(tensor).tolist(), element)


def epoch(dataset):
    return np.concatenate([batch["n"] for batch in dataset]).tolist()


def counting(rows):
    return pd.DataFrame({"n": np.arange(rows)})


def test_rows_are_a_dict_of_columns_and_a_label(get, table):
    dataset = get(table, label="y", weight="w")
    assert isinstance(dataset, tf.data.Dataset)
    assert len(dataset) == len(list(dataset)) == 5
    features = {"size": tf.float64, "id": tf.int64, "city": tf.string}
    dtypes = (features, tf.int64, tf.float32)
    assert dataset.element_spec == tf.nest.map_structure(lambda dtype: tf.TensorSpec((), dtype), dtypes)
    assert list(dataset.element_spec[0]) == list(features)
    assert plain(list(dataset)[1]) == ({"size": 1.1, "id": 2**60 + 1, "city": "é".encode()}, 1, 1.0)
    assert dataset.coding.classes == ["no", "yes"]


def test_stacked_batches_have_the_numbers_of_the_core(store, get, table):
    options = {"label": "y", "exclude": "id", "stack": True, "batch_size": 2, "shuffle": True, "seed": 3}
    dataset = get(table, **options)
    samples = cd.tabular.samples(store.node(table), cd.default_resolver_context, **options)
    assert dataset.element_spec == (tf.TensorSpec((None, 3), tf.float32), tf.TensorSpec((None,), tf.int64))
    for number in range(3):
        assert plain(list(dataset)) == plain(list(samples.batches(number)))


def test_without_a_label_rows_are_dicts(get, table):
    assert plain(next(iter(get(table, features=["city", "w"])))) == {"city": b"b", "w": 0.0}


@pytest.mark.parametrize("make", [pd.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("options", "row"),
    [
        ({}, ({"a": 1, "b": 2}, 3)),
        ({"weight": "b"}, ({"a": 1}, 3, 2.0)),
        ({"stack": True}, ([1.0, 2.0], 3)),
        ({"label": "a"}, ({"b": 2, "label": 3}, 1)),
        ({"label": None}, {"a": 1, "b": 2, "label": 3}),
        ({"exclude": "label"}, {"a": 1, "b": 2}),
        ({"features": ["a", "label"]}, {"a": 1, "label": 3}),
        ({"like": cd.tabular.Coding(features=["label"])}, {"label": 3}),
    ],
)
def test_a_column_named_label_is_the_label_unless_it_has_another_role(make, options, row):
    dataset = cd.convert(make({"a": [1], "b": [2], "label": [3]}), framework="tensorflow", **options)
    assert plain(list(dataset)) == [row]


def test_data_keeps_its_shape_also_through_like(store, get):
    images = np.arange(24, dtype=np.float32).reshape(4, 2, 3)
    oid = store.put(pd.DataFrame({"image": list(images), "y": range(4)}))
    dataset = get(oid, data="image", label="y", batch_size=4, drop_last=True)
    assert dataset.element_spec[0].shape == (4, 2, 3)
    store.put(dataset.coding, name="coding")
    for same in (
        dataset,
        *(get(oid, label="y", like=like, batch_size=4) for like in ("coding", dataset.coding)),
    ):
        assert plain(list(same)) == [(images.tolist(), [0, 1, 2, 3])]


@pytest.mark.parametrize(
    ("rows", "drop_last", "sizes"),
    [(7, False, [3, 3, 1]), (7, True, [3, 3]), (2, False, [2]), (2, True, []), (0, False, [])],
)
def test_the_cardinality_is_the_number_of_batches(store, get, rows, drop_last, sizes):
    dataset = get(store.put(counting(rows)), batch_size=3, drop_last=drop_last)
    assert [len(batch["n"]) for batch in dataset] == sizes
    assert len(dataset) == len(sizes)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_table_of_several_blocks_has_each_row_once_in_full_batches(store, get, shuffle):
    rows = 2_400_001
    batches = list(get(store.put(counting(rows)), batch_size=9999, shuffle=shuffle))
    assert [len(batch["n"]) for batch in batches] == [9999] * 240 + [241]
    found = np.concatenate([batch["n"] for batch in batches])
    np.testing.assert_array_equal(np.sort(found), np.arange(rows))
    assert (np.diff(found) < 0).any() == shuffle


def test_each_epoch_is_newly_shuffled_and_can_be_replayed(store, get):
    dataset = get(store.put(counting(50)), batch_size=8, shuffle=True)
    first, second = epoch(dataset), epoch(dataset)
    assert first != second
    dataset.set_epoch(0)
    assert epoch(dataset.repeat(2)) == first + second


def test_the_global_seed_applies(store, get):
    oid, orders = store.put(counting(50)), []
    for seed in (1, 1, 2):
        keras.utils.set_random_seed(seed)
        orders.append(epoch(get(oid, batch_size=8, shuffle=True)))
    assert orders[0] == orders[1] != orders[2]


def test_two_passes_at_once_do_not_disturb_each_other(store, get):
    dataset = get(store.put(counting(50)), batch_size=8, shuffle=True)
    for batches in zip(*zip(dataset, dataset, strict=True), strict=True):
        assert sorted(epoch(batches)) == list(range(50))


def test_null_text_is_an_error_or_on_request_empty(store, get):
    oid = store.put(pa.table({"note": ["a", None]}))
    with pytest.raises(cd.ConversionError, match=r"'note'.*missing="):
        get(oid)
    assert plain(list(get(oid, missing="nan"))) == [{"note": b"a"}, {"note": b""}]


def test_unusable_columns_fail_at_the_get(store, get):
    with pytest.raises(cd.ConversionError, match=r"'when'.*exclude="):
        get(store.put(pd.DataFrame({"when": pd.to_datetime(["2020"])})))
    with pytest.raises(cd.ConversionError, match=r"'long'.*no dtype"):
        get(store.put(pd.DataFrame({"long": np.ones(2, np.longdouble)})))
    with pytest.raises(cd.ConversionError, match="Rename"):
        get(store.put(pd.DataFrame({1: [1], "a": [2]})))


@pytest.mark.parametrize("form", ["dict", "stacked", "rows"])
def test_keras_learns_from_it(store, get, form):
    x = np.random.default_rng(0).normal(size=(256, 2))
    oid = store.put(pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "w": 1.0, "label": x @ [2, -3]}))
    if form == "stacked":
        inputs = joined = keras.Input((2,))
    else:
        inputs = {name: keras.Input((1,), name=name) for name in "ab"}
        joined = keras.layers.concatenate(list(inputs.values()))
    model = keras.Model(inputs, keras.layers.Dense(1)(joined))
    model.compile(keras.optimizers.SGD(0.1), "mse")
    if form == "rows":
        dataset = get(oid, weight="w").batch(16)
    else:
        dataset = get(oid, weight="w", stack=form == "stacked", batch_size=16, shuffle=True)
    model.fit(dataset, epochs=3, shuffle=False, verbose=0)
    np.testing.assert_allclose(model.get_weights()[0].ravel(), [2, -3], atol=0.01)


def test_a_pipeline_holds_its_object_as_long_as_it_lives(store, get):
    oid = store.put(counting(100_000))
    pipeline = get(oid).take(10).batch(4).prefetch(1)
    store.delete(oid)
    gc.collect()
    assert epoch(pipeline) == list(range(10))
    del pipeline
    gc.collect()
    store.gc()
    assert bytes_in(store.path) == 0


def test_an_epoch_does_not_copy_the_table(store, get):
    rows, width = 100_000, 1024
    values = np.ones(rows * width, np.float32)
    oid = store.put(pa.table({"x": pa.FixedSizeListArray.from_arrays(values, width), "y": np.arange(rows)}))
    before = peak = private_bytes()
    total = 0
    for _, y in get(oid, data="x", label="y", batch_size=512, shuffle=True).prefetch(2):
        total, peak = total + int(np.sum(y)), max(peak, private_bytes())
    assert total == sum(range(rows))
    assert peak - before < values.nbytes / 2
