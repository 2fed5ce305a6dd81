import mxnet as mx
import numpy as np
import pytest
from mxnet import gluon, nd
from mxnet.gluon import nn

import crossdock as cd
from support.processes import run

X = np.random.default_rng(0).normal(size=(8, 4)).astype("f4")


def network(state="ready", ctx=None, widths=(4, 4, 4)):
    """Its layers have the same shape, so that only their names tell them apart."""
    net = nn.HybridSequential()
    net.add(*(nn.Dense(width, activation="tanh") for width in widths), nn.BatchNorm(scale=False))
    if state != "new":
        net.initialize(mx.init.Normal(0.5), ctx)
    if state == "ready":
        net(batch())
    return net


def batch():
    return cd.convert(X, framework="mxnet")


def values(net):
    return {
        key: None if parameter._data is None else parameter.list_data()[0].asnumpy().tolist()
        for key, parameter in net._collect_params_with_prefix().items()
    }


def test_the_names_are_those_of_save_parameters_and_need_no_mxnet(store, tmp_path):
    net = network()
    store.put(net, name="net")
    net.save_parameters(str(tmp_path / "net"))
    saved = {key: array.asnumpy().tolist() for key, array in nd.load(str(tmp_path / "net")).items()}
    assert {
        key: array.asnumpy().tolist() for key, array in store.get("net", framework="mxnet").items()
    } == saved
    code = "print(cd.get('net')['0.weight'].tolist(), 'mxnet' in sys.modules)"
    assert run(code) == f"{saved['0.weight']} False"


@pytest.mark.parametrize("state", ["new", "deferred", "ready", "hybridized"])
@pytest.mark.parametrize("mode", ["classic", "numpy"])
def test_a_network_loads_however_far_it_is_initialized(get, request, mode, state):
    if mode == "numpy":
        request.getfixturevalue("numpy_mode")
    source, net = network(), network(state)
    if state == "hybridized":
        net.hybridize(static_alloc=True)
        net(batch())
    assert get(source, into=net) is net
    assert values(net) == values(source)
    np.testing.assert_allclose(net(batch()).asnumpy(), source(batch()).asnumpy(), atol=1e-6)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: gluon.rnn.LSTM(3, 2, bidirectional=True), (2, 2, 3)),
        (lambda: nn.Conv2D(16, 3), (1, 16, 5, 5)),
    ],
    ids=["lstm", "conv"],
)
def test_other_layers_load(get, make, shape):
    source, used, x = make(), make(), nd.random.normal(shape=shape)
    for net in (source, used):
        net.initialize()
        net(x).wait_to_read()
    for net in (make(), used):
        assert get(source, into=net)(x).asnumpy().tolist() == source(x).asnumpy().tolist()


def sharing(shared=True):
    net, first = nn.Sequential(), nn.Dense(256, in_units=256)
    net.add(first, nn.Dense(256, in_units=256, params=first.params if shared else None))
    net.initialize()
    return net


def test_shared_parameters_are_stored_once_and_stay_shared(store, get):
    source = sharing()
    store.put(source)
    assert store.ls()[0].nbytes < 1.1 * 256 * 256 * 4
    net, apart = get(source, into=sharing()), get(source, into=sharing(False))
    assert net[0].weight is net[1].weight
    assert values(net) == values(apart) == values(source)
    apart[0].weight.data()[:] = 0
    assert values(apart)["1.weight"] == values(source)["1.weight"]
    with pytest.raises(cd.ConversionError, match=r"'0\.weight' and '1\.weight' are one parameter"):
        get(apart, into=net)


@pytest.mark.parametrize("state", ["new", "deferred", "ready"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"2.bias": None}, r"lack '2\.bias'"),
        ({"other": np.ones(1)}, "the model has no 'other'"),
        ({"2.bias": np.ones(1, "f4")}, r"'2\.bias' .* shape \(1,\), but has \(4,\)"),
        ({"2.bias": np.ones((4, 1), "f4")}, r"'2\.bias' .* shape \(4, 1\)"),
        ({"2.bias": np.ones(4)}, r"'2\.bias' .*float64, but has float32"),
        ({"2.bias": 1.0}, r"'2\.bias' is stored as a float"),
    ],
)
def test_parameters_that_do_not_fit_leave_the_network_unchanged(get, change, message, state):
    stored, net = cd.convert(network()) | change, network(state)
    before = values(net), repr(net)
    with pytest.raises(cd.ConversionError, match=message):
        get({key: value for key, value in stored.items() if value is not None}, into=net)
    assert (values(net), repr(net)) == before


class Hiding(gluon.Block):
    def __init__(self):
        super().__init__()
        self.scales = [self.params.get("scale", shape=1)]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: network("deferred"), r"'0\.weight' has no values yet"),
        (lambda: network().collect_params(), "Put the block itself"),
        (Hiding, r"'hiding\d+_scale' would be left out"),
        (lambda: gluon.contrib.nn.SparseEmbedding(3, 2), "'weight' is a sparse parameter"),
        (lambda: gluon.Trainer(network().collect_params(), "sgd", kvstore="dist_sync"), "distributed"),
    ],
)
def test_what_cannot_come_back_is_refused(store, make, message):
    with pytest.raises(cd.ConversionError, match=message):
        store.put(make())


def start(
    optimizer="adam", *, first=0, state="deferred", ctx=None, widths=(4, 4, 4), on_kvstore=None, **settings
):
    """`first` is the number in the name of the first layer."""
    with mx.name.NameManager():
        for _ in range(first):
            nn.Dense(1)
        net = network(state, ctx, widths)
    settings = {"lr_scheduler": mx.lr_scheduler.FactorScheduler(2, 0.5, base_lr=0.1), **settings}
    return {
        "net": net,
        "trainer": gluon.Trainer(net.collect_params(), optimizer, settings, update_on_kvstore=on_kvstore),
    }


def train(job, steps, x=None):
    for _ in range(steps):
        with mx.autograd.record():
            inputs = [(batch() if x is None else x).copyto(ctx) for ctx in job["trainer"]._contexts]
            losses = [((job["net"](each) - 1) ** 2).sum() / 10 for each in inputs]
        mx.autograd.backward(losses)
        job["trainer"].step(8)
    return values(job["net"])


def assert_resumes(store, unbroken, resumed, x=None):
    train(unbroken, 3, x)
    store.put(unbroken | {"step": 3}, name="checkpoint")
    before, expected = values(unbroken["net"]), train(unbroken, 3, x)
    assert store.get("checkpoint", framework="mxnet", into=resumed) == resumed | {"step": 3}
    assert train(resumed, 3, x) == expected != before


@pytest.mark.parametrize(
    "optimizer",
    [
        "sgd",
        "nag",
        "signum",
        "ftml",
        "dcasgd",
        "adam",
        "adagrad",
        "rmsprop",
        "adadelta",
        "ftrl",
        "adamax",
        "nadam",
        "lamb",
    ],
)
def test_resumed_training_takes_the_steps_of_an_unbroken_run(store, optimizer):
    settings = {"momentum": 0.9} if optimizer in ("sgd", "nag") else {}
    assert_resumes(store, start(optimizer, **settings), start(optimizer, first=8, **settings))


def test_a_trainer_that_has_run_can_go_back(store):
    job = start()
    assert_resumes(store, job, job)


def test_resuming_in_numpy_mode(store, numpy_mode):
    assert_resumes(store, start(), start(first=9))


@pytest.mark.parametrize("on_kvstore", [False, True])
def test_resuming_on_several_devices(store, on_kvstore):
    how = {"ctx": [mx.cpu(0), mx.cpu(1)], "on_kvstore": on_kvstore}
    unbroken = start(**how)
    assert_resumes(store, unbroken, start(**how))
    assert_resumes(store, unbroken, unbroken)


def test_resuming_with_sparse_gradients(store):
    def make():
        net = nn.Embedding(5, 2, sparse_grad=True)
        net.initialize()
        return {"net": net, "trainer": gluon.Trainer(net.collect_params(), "adam")}

    assert_resumes(store, make(), make(), nd.array([1, 3]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: start("sgd")["trainer"], "stored optimizer is SGD, but this Trainer's is Adam"),
        (lambda: start(lr_scheduler=None)["trainer"], "stored scheduler is None"),
        (lambda: start(widths=(4,))["trainer"], "has 6 parameters, but this one has 10"),
        (lambda: start(widths=(4, 5, 4), state="ready")["trainer"], r"'dense1_bias' .* shape \(5,\)"),
        (dict, "not the state of a Trainer"),
        (lambda: 1, "cannot load the stored int"),
    ],
)
def test_a_checkpoint_loads_whole_or_not_at_all(get, change, message):
    job = start(state="ready")
    before = values(job["net"])
    with pytest.raises(cd.ConversionError, match=rf"into\['trainer'\].*{message}"):
        get({"net": network(), "trainer": change()}, into=job)
    assert values(job["net"]) == before


@pytest.mark.parametrize(
    ("into", "message"),
    [
        (lambda job: job["net"], r"Pass into=\{'net': net\}"),
        (lambda job: {"model": job["net"]}, "has the key 'model'"),
        (lambda job: {"trainer": job["trainer"]}, "Load its block too"),
        (lambda job: job["net"].collect_params(), "It takes a gluon Block"),
    ],
)
def test_a_wrong_target_gets_advice(get, into, message):
    with pytest.raises(cd.ConversionError, match=message):
        get(start(state="ready"), into=into(start()))


def test_a_stateful_value_is_loaded_with_the_network_or_not_at_all(get):
    class Steps:
        def __init__(self, count):
            self.count = count

        def state_dict(self):
            return {"count": self.count}

        def load_state_dict(self, state):
            self.count = state["count"]

    source = {"steps": Steps(5), "net": network()}
    fits, too_wide = ({"steps": Steps(0), "net": network(widths=(4, 4, last))} for last in (4, 5))
    assert get(source, into=fits) == fits
    with pytest.raises(cd.ConversionError, match="shape"):
        get(source, into=too_wide)
    assert (fits["steps"].count, too_wide["steps"].count) == (5, 0)
    assert values(fits["net"]) == values(source["net"])
