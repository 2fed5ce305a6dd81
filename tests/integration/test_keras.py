"""A Loader in Keras's fit, evaluate and predict."""

import copy
import pickle

import keras
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

import crossdock as cd
from crossdock_loader import Loader
from support.epochs import put_numbered
from support.jobs import run_on_two

X = np.arange(10, dtype=np.float32)[:, None]
Y = np.arange(10) % 2


class Recorder(keras.Model):
    """Notes what each step of training is given."""

    def __init__(self):
        super().__init__()
        self.note = (given := []).append
        self.given = lambda: given
        self.compile(loss="mse", run_eagerly=True)

    def call(self, x):
        return x

    def train_step(self, batch):
        self.note(keras.tree.map_structure(lambda field: field.numpy().tolist(), batch))
        return {}


def loader(source=(X, Y), **how):
    return Loader(source, 4, **{"shuffle": True, "seed": 3, "framework": "tensorflow"} | how)


def epochs(count, skip=0):
    plain = loader(framework="default")
    plain.set_epoch(skip)
    return [(x.tolist(), y.tolist()) for _ in range(count) for x, y in plain]


@pytest.mark.parametrize(
    "how", [{}, {"num_workers": 2}, {"num_workers": 1, "mode": "process"}], ids=["none", "threads", "process"]
)
def test_fit_gets_the_loaders_own_epochs(how):
    model = Recorder()
    with loader(**how) as train:
        model.fit(train, epochs=2, validation_data=loader(), verbose=0)
        model.fit(train, shuffle=False, verbose=0)
        assert train.state_dict()["epoch"] == 3
    assert model.given() == epochs(3)


def test_a_pass_goes_on_through_epochs_of_a_few_steps():
    model = Recorder()
    model.fit(loader(), epochs=6, steps_per_epoch=1, verbose=0)
    assert model.given() == epochs(2)


def test_fit_resumes_at_the_start_of_an_epoch_only():
    running, resumed, model = loader(), loader(seed=9), Recorder()
    list(running)
    cd.get(cd.put(running), into=resumed)
    model.fit(resumed, verbose=0)
    assert model.given() == epochs(1, skip=1)
    next(iter(running))
    cd.get(cd.put(running), into=resumed)
    with pytest.raises(tf.errors.InvalidArgumentError, match="resume only at the start of an epoch"):
        model.fit(resumed, verbose=0)


def test_class_weights_and_text_arrive():
    model, names = Recorder(), np.array(list("abcdefghij"))
    model.fit(loader(({"x": X, "name": names}, Y), shuffle=False), class_weight={0: 1, 1: 5}, verbose=0)
    assert model.given()[-1] == ({"x": [[8], [9]], "name": [b"i", b"j"]}, [0, 1], [1, 5])


def test_a_compiled_model_learns_evaluates_and_predicts_in_order():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    model.fit(loader(), epochs=2, verbose=0)
    assert int(model.optimizer.iterations) == 6
    assert model.evaluate(loader(), verbose=0) == pytest.approx(model.evaluate(X, Y, verbose=0), rel=1e-4)
    np.testing.assert_allclose(model.predict(loader(X, shuffle=False), verbose=0), model(X), rtol=1e-5)


def test_it_is_still_a_loader_that_pickles_and_has_no_batches_by_number():
    for twin in (pickle.loads(pickle.dumps(loader())), copy.deepcopy(loader())):
        assert isinstance(twin, Loader)
        assert isinstance(twin, keras.utils.PyDataset)
        assert [(x.numpy().tolist(), y.numpy().tolist()) for x, y in twin] == epochs(1)
        with pytest.raises(TypeError, match="no batches by number"):
            twin[2]


def padded(samples):
    ids = keras.utils.pad_sequences([ids for ids, _ in samples], dtype="int64", padding="post")
    return ids, np.array([y for _, y in samples])


@pytest.mark.parametrize("way", ["pad", "transform", "collate_fn"])
def test_lengths_may_vary_after_two_batches_that_are_equally_long(way):
    lists = [[1] * length for length in (8, 3, 8, 2, 8, 1, 8, 4, 5, 2)]
    if way == "collate_fn":
        source, how = [(ids, 0) for ids in lists], {"collate_fn": padded}
    else:
        source = cd.put(pa.table({"ids": lists, "y": [0] * 10}))
        how = {
            "data": "ids",
            "label": "y",
            "pad": 0,
            "transform": (lambda _, row: row) if way == "transform" else None,
        }
    model, train = Recorder(), Loader(source, 2, framework="tensorflow", **how)
    model.fit(train, class_weight={0: 2}, verbose=0)
    assert [len(x[0]) for x, _, _ in model.given()] == [8, 8, 8, 8, 5]
    assert (train[0][0].numpy().shape, train[1][0].numpy().shape) == ((2, 8), (2, 8))


DISTRIBUTED = """
    import jax
    jax.config.update("jax_cpu_collectives_implementation", None)  # gloo would listen beyond loopback
    jax.distributed.initialize(ADDRESSES[0], 2, RANK, coordinator_bind_address=ADDRESSES[0])
    import keras
    from keras.src.trainers.data_adapters import get_data_adapter
    from crossdock_loader import Loader

    def read(batches):
        (adapter := get_data_adapter(batches)).on_epoch_begin()
        return rows_of(adapter.get_numpy_iterator())

    how = {"framework": "tensorflow", "label": "y", "stack": True, "batch_size": 4, "drop_last": True}
    both = [Loader("table", rank="auto", **how), cd.get("table", rank="auto", **how)]
    keras.distribution.set_distribution(keras.distribution.DataParallel())
    refusals = [refusal(lambda: read(each)) for each in both]
    keras.distribution.set_distribution(keras.distribution.DataParallel(auto_shard_dataset=False))
    leave(refusals=refusals, rows=list(map(read, both)))
"""


def test_a_distribution_of_keras_does_not_share_out_the_rows_again(store):
    put_numbered(store, 48)
    found = run_on_two(DISTRIBUTED, {"KERAS_BACKEND": "jax"})
    for rank in range(2):
        assert ["auto_shard_dataset=False" in said for said in found["refusals"][rank]] == [True, True]
        assert found["rows"][rank] == [list(range(rank, 48, 2))] * 2
