import json
import random
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import crossdock as cd
from support.processes import is_mapped, run

X = np.random.default_rng(0).normal(size=(8, 4)).astype(np.float32)
Y = X[:, :2] * 2


def sequential(last=2, dtype=None):
    hidden = [layers.Dense(4), layers.BatchNormalization(), layers.Dropout(0.5)]
    return keras.Sequential([keras.Input((4,)), *hidden, layers.Dense(last, dtype=dtype)])


@keras.saving.register_keras_serializable("tests")
class Net(keras.Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.first, self.norm = layers.Dense(4), layers.BatchNormalization()
        self.noise, self.last = layers.GaussianNoise(1.0), layers.Dense(2)

    def build(self, shape):
        self.scale = self.add_weight(shape=(), initializer="ones")
        for layer in (self.first, self.norm, self.last):
            layer.build(shape)

    def call(self, x, training=False):
        return (
            self.last(self.noise(self.norm(self.first(x), training=training), training=training)) * self.scale
        )


@keras.saving.register_keras_serializable("tests")
class Reverse(layers.Layer):
    """A projection by the transposed table of an embedding."""

    def __init__(self, embedding, **options):
        super().__init__(**options)
        self.embedding = embedding

    def call(self, x):
        return x @ keras.ops.transpose(self.embedding.embeddings)

    def get_config(self):
        return super().get_config() | {"embedding": keras.saving.serialize_keras_object(self.embedding)}

    @classmethod
    def from_config(cls, config):
        return cls(keras.saving.deserialize_keras_object(config.pop("embedding")), **config)


def subclassed():
    model = Net()
    model(X)
    return model


def partly_frozen():
    model = subclassed()
    model.norm.trainable = False
    model.first.bias.trainable = False
    return model


def mixed_precision():
    keras.config.set_dtype_policy("mixed_float16")
    try:
        return subclassed()
    finally:
        keras.config.set_dtype_policy("float32")


def stateful():
    rnn = layers.SimpleRNN(2, stateful=True, dropout=0.5)
    return keras.Sequential([keras.Input((4,), batch_size=8), layers.Reshape((2, 2)), rnn])


def sparing_biases():
    optimizer = keras.optimizers.AdamW(0.1, weight_decay=0.5)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    return optimizer


def scheduled():
    rate = keras.optimizers.schedules.ExponentialDecay(0.1, 1, 0.5)
    return keras.optimizers.SGD(rate, momentum=0.9, use_ema=True, gradient_accumulation_steps=3)


def compiled(model, optimizer="adam"):
    model.compile(
        optimizer, "mse", metrics=["mae"], run_eagerly=True
    )  # tracing takes longer than these steps
    return model


def train(model, steps=2):
    for _ in range(steps):
        model.train_on_batch(X, Y)
    return model


def state(model):
    optimizer = getattr(model, "optimizer", None)
    variables = [*model.variables, *(optimizer.variables if optimizer else ())]
    return [(variable.dtype, np.asarray(variable.value).tobytes()) for variable in variables]


def weights(model):
    return [weight.tobytes() for weight in model.get_weights()]


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(
    ("make", "optimizer", "steps"),
    [
        (sequential, keras.optimizers.Adam, 2),
        (sequential, sparing_biases, 0),
        (sequential, sparing_biases, 2),
        (subclassed, scheduled, 2),
        (partly_frozen, keras.optimizers.Nadam, 2),
        (mixed_precision, keras.optimizers.RMSprop, 2),
        (stateful, keras.optimizers.Adam, 2),
    ],
)
def test_resumed_training_takes_the_steps_of_an_unbroken_run(store, get, make, optimizer, steps, in_place):
    model = train(compiled(make(), optimizer()), steps)
    oid, before = store.put(model), weights(model)
    resumed = get(oid, into=compiled(make(), optimizer())) if in_place else store.get(oid)
    assert type(resumed) is type(model)
    assert state(train(resumed)) == state(train(model))
    assert weights(model) != before


def test_fit_resumes_exactly_in_another_process(store, get, run_tensorflow):
    store.put(tf.data.Dataset.from_tensor_slices((X, Y)), name="rows")
    model, batches = sequential(), get("rows", batch_size=3, shuffle=True, seed=1)
    model.compile("adam", "mse")
    model.fit(batches, epochs=2, shuffle=False, verbose=0)
    store.put(model, name="model")
    model.fit(batches, epochs=2, shuffle=False, verbose=0)
    run_tensorflow("""
        model = cd.get("model")
        batches = cd.get("rows", framework="tensorflow", batch_size=3, shuffle=True, seed=1)
        batches.set_epoch(2)
        model.fit(batches, epochs=2, shuffle=False, verbose=0)
        cd.put(model, name="model")
    """)
    assert state(store.get("model")) == state(model)


def test_a_put_draws_no_random_numbers(store):
    model = sequential()
    before = random.getstate()
    store.put(model)
    assert random.getstate() == before


def test_a_graph_of_ops_with_several_inputs_and_outputs(store):
    b, a = (keras.Input((4,), name=name) for name in "ba")
    late, early = layers.Dense(4), layers.Dense(4, activation="gelu", kernel_regularizer="l2")
    outputs = {"z": late(keras.ops.sin(early(a)) + b), "c": layers.Dense(4)(early(b))[:, 1:]}
    model = keras.Model({"b": b, "a": a}, outputs)
    expected, found = (each({"a": X, "b": -X}) for each in (model, store.get(store.put(model))))
    for name in "zc":
        np.testing.assert_array_equal(found[name], expected[name], strict=True)


def tied_by_a_layer():
    embedding = layers.Embedding(1000, 64)
    tokens = keras.Input((2,), dtype="int32")
    return keras.Model(tokens, Reverse(embedding)(embedding(tokens)))


def tied_across_models():
    shared = layers.Embedding(1000, 64)
    left, right = (keras.Sequential([keras.Input((2,), dtype="int32"), shared]) for _ in range(2))
    tokens = keras.Input((2,), dtype="int32")
    return keras.Model(tokens, left(tokens) + right(tokens + 1))


def tied_across_graphs():
    shared = layers.Embedding(1000, 64)
    first, second, tokens = (keras.Input((2,), dtype="int32") for _ in range(3))
    encoder, decoder = (
        keras.Model(first, shared(first) - shared(first + 1)),
        keras.Model(second, shared(second)),
    )
    return keras.Model(tokens, encoder(tokens) + decoder(tokens + 2) * shared(tokens + 3))


@pytest.mark.parametrize("make", [tied_by_a_layer, tied_across_models, tied_across_graphs])
def test_tied_weights_are_stored_once_and_stay_tied(store, make):
    model, tokens = make(), np.int32([[1, 2]])
    expected = model(tokens)
    found = store.get(store.put(model))
    assert store.ls()[0].nbytes < 1.5 * 1000 * 64 * 4
    assert len(found.weights) == 1
    np.testing.assert_array_equal(found(tokens), expected)


def test_a_tie_that_keras_cannot_make_again_is_refused_whole_but_loads_in_place(store, get):
    def untied():
        return keras.Sequential([keras.Input((4,)), layers.Dense(4), layers.Dense(4, use_bias=False)])

    def make():
        model = untied()
        first, second = model.layers
        second._tracker.unlock()
        second._kernel = first._kernel
        return model

    model = make()
    with pytest.raises(cd.ConversionError, match="weights_only=True"):
        store.put(model)
    oid = store.put(model, weights_only=True)
    np.testing.assert_array_equal(get(oid, into=make())(X), model(X))
    with pytest.raises(cd.ConversionError, match=r"tied to 'dense\.kernel'"):
        get(oid, into=untied())


def test_weights_are_not_copied_until_they_change(store):
    oid = store.put(keras.Sequential([keras.Input((512,)), layers.Dense(512, kernel_initializer="ones")]))
    model = store.get(oid)
    model(np.ones((1, 512)))
    kernel = model.weights[0]
    assert is_mapped(np.asarray(kernel.value.value()).ctypes.data)
    kernel.assign_add(np.ones((512, 512), np.float32))
    assert kernel.numpy().min() == 2
    assert store.get(oid, weights_only=True)["dense.kernel"].max() == 1


def test_weights_are_a_dict_under_keys_that_do_not_depend_on_the_process(store, get):
    model = keras.Sequential(
        [keras.Input((4,)), layers.Dense(3), layers.Dense(2), layers.Dense(1, name="out")]
    )
    oid = store.put(model, weights_only=True)
    assert store.node(oid).typename == "crossdock::Dict"
    arrays = store.get(oid)
    assert list(arrays) == [f"{a}.{b}" for a in ("dense", "dense_1", "out") for b in ("kernel", "bias")]
    assert [array.tobytes() for array in arrays.values()] == weights(model)
    assert isinstance(get(oid)["out.bias"], tf.Tensor)


@pytest.mark.parametrize("make", [sequential, subclassed])
@pytest.mark.parametrize("form", ["model", "weights", "paths"])
def test_into_loads_in_place(store, get, make, form):
    model, target = train(compiled(make())), make()
    if form == "paths":
        oid = store.put({weight.path: weight for weight in model.weights})
    else:
        oid = store.put(model, weights_only=form == "weights")
    assert get(oid, into=target) is target
    assert weights(target) == weights(model)


def test_paths_that_could_mean_either_layer_are_refused(store, get):
    first, second, third, fourth = (layers.Dense(4) for _ in range(4))
    model, target = (
        keras.Sequential([keras.Input((4,)), *two]) for two in ((first, second), (fourth, third))
    )
    with pytest.raises(cd.ConversionError, match="no place for"):
        get(store.put({weight.path: weight for weight in model.weights}), into=target)


def test_convert_does_not_leave_a_model_with_the_callers_memory(store):
    arrays = store.get(store.put(sequential(), weights_only=True))
    model = cd.convert(arrays, framework="tensorflow", into=sequential())
    before = weights(model)
    for array in arrays.values():
        array += 1
    assert weights(model) == before


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: sequential(last=3), r"'dense_1.kernel'.*\(4, 2\).*\(4, 3\)"),
        (lambda: sequential(dtype="float64"), r"'dense_1.kernel'.*float32.*float64"),
        (lambda: keras.Sequential([keras.Input((4,)), layers.Dense(4)]), "no place for 'batch_normalization"),
        (
            lambda: keras.Sequential([keras.Input((4,)), *sequential().layers, layers.Dense(1)]),
            "for 'dense_2",
        ),
        (lambda: keras.Sequential([layers.Dense(4)]), "Build it"),
        (lambda: compiled(sequential(), "sgd"), r"'optimizer'.*Adam.*SGD"),
        (lambda: compiled(sequential(), keras.optimizers.Adam(amsgrad=True)), "state of 'optimizer'"),
    ],
)
def test_a_model_that_does_not_fit_is_left_unchanged(store, get, make, words):
    oid, target = store.put(train(compiled(sequential()), 1)), make()
    before = state(target)
    with pytest.raises(cd.ConversionError, match=words):
        get(oid, into=target)
    assert state(target) == before


def test_weights_only_leaves_the_optimizer_alone(store, get):
    model, target = train(compiled(sequential())), compiled(sequential(), "sgd")
    get(store.put(model), into=target, weights_only=True)
    assert weights(target) == weights(model)
    assert int(target.optimizer.iterations) == 0


def test_a_checkpoint_loads_all_of_its_models_or_none(store, get):
    model, target = sequential(), sequential()
    oid, before = store.put({"a": model, "b": model, "epoch": 3}), weights(target)
    for into, words in [
        ({"a": target, "b": sequential(last=3)}, "shape"),
        ({"a": target, "c": target}, "key 'c'"),
        ({"a": target, "epoch": target}, "Scalar"),
        (target, "into={'a': model}"),
        ("model", "into is a str. It takes a Keras model"),
    ]:
        with pytest.raises(cd.ConversionError, match=words):
            get(oid, into=into)
        assert weights(target) == before
    found = get(oid, into={"a": target})
    assert (found["a"], found["epoch"]) == (target, 3)
    assert weights(target) == weights(found["b"]) == weights(model)


WORDS = tf.constant(["a b", "b c\nd", "b é"])


@pytest.mark.parametrize(
    ("make", "data", "other"),
    [
        (layers.Normalization, X, X + 5),
        (lambda: layers.Discretization(num_bins=3), X, X + 5),
        (layers.StringLookup, WORDS, WORDS + "x"),
        (layers.IntegerLookup, np.int64([5, 7, 7]), np.int64([1, 1, 5])),
        (lambda: layers.TextVectorization(output_mode="tf_idf"), WORDS, tf.constant(["v w x y z"])),
    ],
)
def test_what_preprocessing_layers_learned_travels_too(store, get, make, data, other):
    def adapted(to):
        layer, spec = make(), tf.convert_to_tensor(to)
        layer.adapt(to)
        return keras.Sequential([keras.Input(spec.shape[1:], dtype=spec.dtype.name), layer])

    model, target, data = adapted(data), adapted(other), tf.convert_to_tensor(data)
    oid, expected = store.put(model), model(data).numpy()
    assert target.predict_on_batch(data).tolist() != expected.tolist()
    np.testing.assert_array_equal(store.get(oid)(data), expected)
    np.testing.assert_array_equal(get(oid, into=target).predict_on_batch(data), expected)


def test_a_feature_space_travels(store):
    columns = {"size": tf.constant([1.0, 2.0, 4.0]), "town": tf.constant(["b", "a", "b"])}
    space = keras.utils.FeatureSpace({"size": "float_normalized", "town": "string_categorical"})
    space.adapt(tf.data.Dataset.from_tensor_slices(columns))
    expected = space(columns)
    np.testing.assert_array_equal(store.get(store.put(space))(columns), expected)


@pytest.mark.parametrize(
    ("options", "words"), [({"rate": 0.9}, "rate=0.1, not 0.9"), ({"gain": 3}, "gain=1")]
)
def test_a_config_that_forgets_an_argument_is_refused(store, options, words):
    class Forgetful(layers.Layer):
        def __init__(self, rate=0.1, gain=1):
            super().__init__()
            self.dropout, self.gain = layers.Dropout(rate), gain

        def get_config(self):
            return {}

    with pytest.raises(cd.ConversionError, match=words):
        store.put(Forgetful(**options))


def test_a_model_with_two_optimizers_resumes_both(store):
    class Pair(Net):
        def compile(self, early, late):
            super().compile()
            self.early, self.late = early, late

        def get_compile_config(self):
            return keras.saving.serialize_keras_object({"early": self.early, "late": self.late})

        def compile_from_config(self, config):
            self.compile(**keras.saving.deserialize_keras_object(config))

        def step(self):
            for optimizer, layer in ((self.early, self.first), (self.late, self.last)):
                optimizer.apply([weight * 2 for weight in layer.weights], layer.weights)
            return self

    model = Pair()
    model(X)
    model.compile(keras.optimizers.Adam(0.1), keras.optimizers.SGD(0.1, momentum=0.5))
    with keras.saving.custom_object_scope({"Pair": Pair}):
        resumed = store.get(store.put(model.step()))
    assert weights(resumed.step()) == weights(model.step())


def test_a_layer_with_state_of_its_own_is_refused(store):
    class Secretive(layers.Layer):
        def save_assets(self, folder):
            pass

    with pytest.raises(cd.ConversionError, match=r"'secretive'.*save_assets"):
        store.put(keras.Sequential([Secretive()]))


def test_a_plain_tf_variable_in_a_layer_is_not_lost(store):
    model = subclassed()
    model.seen = tf.Variable(7)
    assert store.get(store.put(model, weights_only=True))["seen"] == 7


def test_a_compile_that_cannot_be_repeated_is_refused(store):
    class Pair(Net):
        def compile(self, first, second):
            super().compile()
            self.first_optimizer, self.second_optimizer = first, second

    model = Pair()
    model(X)
    model.compile(keras.optimizers.Adam(), keras.optimizers.SGD())
    with pytest.raises(cd.ConversionError, match="compile_from_config"):
        store.put(model)


def test_an_unregistered_class_is_used_only_when_the_reader_supplies_it(store):
    class Doubled(layers.Dense):
        def call(self, x):
            return 2 * super().call(x)

    model = keras.Sequential([keras.Input((4,)), Doubled(2)])
    oid = store.put(model)
    with pytest.raises(cd.ConversionError, match=r"'Doubled'.*register"):
        store.get(oid)
    with keras.saving.custom_object_scope({"Doubled": Doubled}):
        np.testing.assert_array_equal(store.get(oid)(X), model(X))


def test_a_lambda_is_refused_at_the_put(store):
    model = keras.Sequential([keras.Input((4,)), layers.Lambda(lambda x: x + 1)])
    with pytest.raises(cd.ConversionError, match="lambda"):
        store.put(model)
    assert store.ls() == []


def with_function(store, function):
    """A stored model whose Lambda layer has this config for its function."""
    node = store.node(store.put(keras.Sequential([keras.Input((4,)), layers.Lambda(keras.ops.relu)])))
    config = json.loads(bytes(node.buffers["config"]))
    config["architecture"]["config"]["layers"][1]["config"]["function"] = function
    edited = cd.Node(node.typename, node.meta, {"config": json.dumps(config).encode()}, node.members)
    return store.put(edited)


@pytest.mark.parametrize(
    "function",
    [
        {"module": "keras_hub", "class_name": "function", "config": "anything"},
        {"module": "keras_hub", "class_name": "Anything", "config": {}},
        {"module": "keras.utils", "class_name": "function", "config": "set_random_seed"},
        {"module": "keras.utils", "class_name": "set_random_seed", "config": {}},
        {"class_name": "__lambda__", "config": {"code": "", "defaults": None, "closure": None}},
    ],
)
def test_code_that_a_stored_model_names_is_neither_imported_nor_run(store, tmp_path, monkeypatch, function):
    (tmp_path / "keras_hub.py").write_text("")  # a package that Keras itself would import
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(cd.ConversionError, match=r"neither a part of Keras|never stored or run"):
        store.get(with_function(store, function))
    assert "keras_hub" not in sys.modules


def test_a_model_of_a_strategy_resumes_whether_or_not_the_get_is_in_its_scope():
    code = """
        import contextlib, tensorflow as tf
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
        import keras
        strategy, x = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]), np.ones((4, 1), "float32")

        def network():
            with strategy.scope():
                model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
                model.compile(keras.optimizers.Adam(0.1), "mse")
            return model

        def train(model):
            model.fit(x, 5 * x, verbose=0)
            return [each.numpy().tolist() for each in (*model.weights, *model.optimizer.variables)]

        train(unbroken := network())
        cd.put(unbroken, name="model")
        expected = train(unbroken)
        for scope in (contextlib.nullcontext(), strategy.scope()):
            model = network()
            with scope:
                cd.get("model", framework="tensorflow", into=model)
            print(train(model) == expected)
    """
    assert run(code).split() == ["True", "True"]
