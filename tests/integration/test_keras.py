"""A Loader in Keras's fit, evaluate and predict."""

import copy
import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf

import crossdock as cd
from crossdock_loader import Loader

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
