"""Libraries that cannot be installed together still share memory."""

import numpy as np
import pandas as pd
import pytest
import torch
import xgboost

import crossdock as cd

VERSIONS = "import pandas; print(np.__version__[0], pandas.__version__[0])"


@pytest.mark.parametrize(("writer", "reader"), [("core", "oldest"), ("oldest", "core")])
def test_the_oldest_and_newest_libraries_read_each_other(run_in, store, writer, reader):
    assert (run_in("oldest", VERSIONS), run_in("core", VERSIONS)) == ("1 2", "2 3")
    run_in(writer, "from support import exchange; exchange.write(sys.argv[1])", store.path)
    code = (
        "from support import corpus, exchange; print(exchange.check(sys.argv[1]) == corpus.corpus().keys())"
    )
    assert run_in(reader, code, store.path) == "True"


IN_MXNET = """
    import mxnet as mx, pandas as pd
    with cd.for_mxnet():
        train = cd.get("train", label="side", batch_size=50, shuffle=True, seed=0)
        x, y = cd.get("valid", label="side", like="train").arrays
    mx.random.seed(0)
    net, loss = mx.gluon.nn.Dense(2), mx.gluon.loss.SoftmaxCrossEntropyLoss()
    net.initialize()
    trainer = mx.gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.1})
    for _ in range(20):
        for features, labels in train:
            with mx.autograd.record():
                error = loss(net(features), labels)
            error.backward()
            trainer.step(len(labels))
    guesses = np.array(train.coding.classes)[net(x).asnumpy().argmax(1)]
    cd.put(cd.get("valid").assign(guess=guesses), name="scored")
    cd.put(net, name="net")
"""


def test_a_table_is_trained_on_in_the_mxnet_environment_and_comes_back(run_in, store):
    assert (run_in("mxnet", VERSIONS), run_in(None, VERSIONS)) == ("1 2", "2 3")
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=500), "shift": random.choice(["down", "up"], 500)})
    table["side"] = np.where(table["x"] + (table["shift"] == "up") > 0.5, "right", "left")
    store.put(table[:400], name="train")
    store.put(table[400:], name="valid")
    run_in("mxnet", IN_MXNET)

    scored = store.get("scored")
    assert (scored["guess"] == table["side"][400:]).mean() > 0.9
    with cd.for_torch():
        model = store.get("net", into=torch.nn.Linear(2, 2))
        x, guesses = store.get("scored", label="guess", exclude="side").tensors
    assert torch.equal(model(x).argmax(1), guesses)
    matrix = store.get("scored", framework="xgboost", label="guess", exclude="side")
    booster = xgboost.train({"objective": "binary:hinge"}, matrix)
    assert (booster.predict(matrix) == guesses.numpy()).mean() > 0.9


def test_frameworks_nest_without_mixing(store):
    store.put((np.ones((1, 1)), pd.Series([1])), name="pair")
    with cd.for_torch():
        with cd.for_xgboost():
            assert [type(part).__name__ for part in store.get("pair")] == ["DMatrix", "Series"]
        with cd.for_tensorflow():
            assert [type(part).__name__ for part in store.get("pair")] == ["EagerTensor"] * 2
        assert [type(part) for part in store.get("pair")] == [torch.Tensor] * 2
