import copy
from collections import Counter

import pandas as pd
import pytest
import torch
from torch import nn, optim
from torch.optim import lr_scheduler as schedules
from torch.testing import assert_close

import crossdock as cd
from support.processes import is_mapped, run

# In torch 2.6, SequentialLR warns about its own call.
pytestmark = pytest.mark.filterwarnings("ignore:The epoch parameter in")

OPTIMIZERS = {
    "sgd": lambda parameters: optim.SGD(parameters, 0.1, momentum=0.9),
    "adamw": lambda parameters: optim.AdamW(parameters, amsgrad=True),
    "fused": lambda parameters: optim.Adam(parameters, fused=True),
    "nadam": optim.NAdam,
    "adagrad": optim.Adagrad,
    "adafactor": optim.Adafactor,
    "asgd": optim.ASGD,
}
SCHEDULERS = {
    "multistep": lambda optimizer: schedules.MultiStepLR(optimizer, [2, 4, 4]),
    "lambda": lambda optimizer: schedules.LambdaLR(optimizer, lambda epoch: 0.9**epoch),
    "onecycle": lambda optimizer: schedules.OneCycleLR(optimizer, 0.1, total_steps=10),
    "sequential": lambda optimizer: schedules.SequentialLR(
        optimizer, [schedules.LinearLR(optimizer), schedules.CosineAnnealingLR(optimizer, 5)], [4]
    ),
}


def start(optimizer="adamw", scheduler="multistep", *, device="cpu", width=4, **how):
    with torch.device(device):
        layers = (
            nn.Conv2d(3, width, 2),
            nn.BatchNorm2d(width),
            nn.Dropout(),
            nn.Flatten(),
            nn.Linear(4 * width, 1),
        )
    model = nn.Sequential(*layers).to(**how)
    made = OPTIMIZERS[optimizer](model.parameters())
    return {
        "model": model,
        "optimizer": made,
        "scheduler": SCHEDULERS[scheduler](made),
        "rng": {"data": torch.Generator(), "dropout": torch.default_generator},
    }


def train(job, steps):
    for _ in range(steps):
        x = torch.randn(8, 3, 3, 3, generator=job["rng"]["data"]).to(job["model"][0].weight.dtype)
        job["optimizer"].zero_grad()
        job["model"](x).square().mean().backward()
        job["optimizer"].step()
        job["scheduler"].step()
    return state_of(job)


def state_of(job):
    optimizer = job["optimizer"].state_dict()
    rates = [group["lr"] for group in optimizer["param_groups"]]
    draws = job["rng"]["data"].get_state()
    return copy.deepcopy(
        [job["model"].state_dict(), optimizer["state"], rates, job["scheduler"].last_epoch, draws]
    )


def assert_same(first, second):
    assert_close(first, second, rtol=0, atol=0)


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    "how",
    [
        *({"optimizer": name} for name in OPTIMIZERS),
        *({"scheduler": name} for name in SCHEDULERS),
        {"optimizer": "nadam", "dtype": torch.bfloat16},
        {"optimizer": "nadam", "dtype": torch.float64},
        {"optimizer": "fused", "memory_format": torch.channels_last},
    ],
    ids=str,
)
def test_resumed_training_takes_the_steps_of_an_unbroken_run(store, how, device):
    unbroken = start(**how)
    train(unbroken, 3)
    store.put(unbroken | {"step": 3}, name="checkpoint")
    expected = train(unbroken, 3)
    resumed = start(**how, device=device)
    got = store.get("checkpoint", framework="torch", into=resumed)
    assert got == resumed | {"step": 3}
    assert_same(train(resumed, 3), expected)


@pytest.mark.parametrize("how", [{}, {"optimizer": "fused", "memory_format": torch.channels_last}], ids=str)
def test_a_checkpoint_of_state_dicts_resumes_in_the_usual_way(store, how):
    unbroken, resumed, parts = start(**how), start(**how), ("model", "optimizer", "scheduler")
    train(unbroken, 3)
    states = {part: unbroken[part].state_dict() for part in parts}
    store.put(states | {"data": unbroken["rng"]["data"], "dropout": torch.get_rng_state()}, name="checkpoint")
    expected = train(unbroken, 3)
    got = store.get("checkpoint", framework="torch")
    assert list(got["optimizer"]["state"]) == [0, 1, 2, 3, 4, 5]
    assert type(got["scheduler"]["milestones"]) is Counter
    for part in parts:
        resumed[part].load_state_dict(got[part])
    resumed["rng"]["data"] = got["data"]
    torch.set_rng_state(got["dropout"])
    assert_same(train(resumed, 3), expected)


def test_another_process_resumes(store):
    code = """
        import warnings
        import torch
        warnings.filterwarnings("ignore", "Implicitly cleaning up")  # a folder of torch 2.6's own
        model = torch.nn.Linear(4, 1)
        optimizer = torch.optim.Adam(model.parameters())
        job = {"model": model, "optimizer": optimizer, "rng": torch.default_generator}
        cd.get("checkpoint", framework="torch", into=job)
        model(torch.randn(8, 4)).square().sum().backward()
        optimizer.step()
        print(model.weight.tolist())
    """
    model = nn.Linear(4, 1)
    optimizer = optim.Adam(model.parameters())
    for _ in range(3):
        store.put({"model": model, "optimizer": optimizer, "rng": torch.get_rng_state()}, name="checkpoint")
        optimizer.zero_grad()
        model(torch.randn(8, 4)).square().sum().backward()
        optimizer.step()
    assert run(code) == str(model.weight.tolist())


def test_sparse_gradients_and_closures_resume(store):
    def make(kind):
        model = nn.Embedding(5, 2, sparse=kind is not optim.LBFGS)
        extra = {"momentum": 0.9} if kind is optim.SGD else {}
        return {"model": model, "optimizer": kind(model.parameters(), lr=0.01, **extra)}

    def step(job, rows):
        def closure():
            job["optimizer"].zero_grad()
            loss = job["model"](torch.tensor(rows)).pow(4).sum()
            loss.backward()
            return loss

        with torch.sparse.check_sparse_tensor_invariants():
            job["optimizer"].step(closure)
        return job["model"].weight

    for kind in (optim.SGD, optim.SparseAdam, optim.LBFGS):
        unbroken = make(kind)
        step(unbroken, [1, 1, 3])
        resumed = store.get(store.put(unbroken), framework="torch", into=make(kind))
        assert_same(step(resumed, [0, 1]), step(unbroken, [0, 1]))


def test_the_state_of_an_optimizer_is_not_copied(store):
    job = start(width=1024)
    train(job, 1)
    got = store.get(store.put(job), framework="torch", into=start(width=1024))
    assert is_mapped(got["optimizer"].state[got["model"][0].weight]["exp_avg"].data_ptr())


def test_what_into_does_not_name_comes_as_usual(store):
    source, model = nn.Linear(2, 2), nn.Linear(2, 2)
    store.put({"nets": {0: source}, "table": pd.DataFrame({"x": [1.0], "y": [2]})}, name="all")
    with pytest.raises(TypeError, match="unknown option 'lable'"):
        store.get("all", framework="torch", into={"nets": {0: model}}, lable="y")
    assert not torch.equal(model.weight, source.weight)
    got = store.get("all", framework="torch", into={"nets": {0: model}}, label="y")
    assert (got["nets"], got["table"][0][1]) == ({0: model}, 2)
    assert torch.equal(model.weight, source.weight)


def test_anything_with_a_state_dict_loads(store):
    scaler = torch.amp.GradScaler("cpu", init_scale=8.0)
    assert store.get(store.put(scaler), framework="torch", into=torch.amp.GradScaler("cpu")).get_scale() == 8


def trained(part, **how):
    job = start(**how)
    train(job, 1)
    return {part: job[part]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda: trained("optimizer", width=5),
            r"into\['optimizer'\].*'exp_avg' of parameter 0.*\(5, 3, 2, 2\)",
        ),
        (lambda: trained("optimizer", dtype=torch.float64), r"'exp_avg' of parameter 0 .*float64"),
        (lambda: trained("optimizer", optimizer="adagrad"), "is no AdamW: it lacks the settings .*'betas'"),
        (lambda: trained("optimizer", optimizer="sgd"), r"into\['optimizer'\] was not loaded"),
        (lambda: {"optimizer": optim.AdamW(nn.Linear(1, 1).parameters())}, "doesn't match the size"),
        (lambda: {"optimizer": {}}, "not the state of an optimizer"),
        (lambda: trained("scheduler", scheduler="lambda"), "no MultiStepLR: it lacks .*'milestones'"),
        (
            lambda: {"rng": {"data": torch.Generator(), "dropout": torch.ones(3)}},
            r"into\['rng'\]\['dropout'\]",
        ),
        (lambda: {"rng": {}}, r"into\['rng'\] has the key 'data'"),
        (lambda: {"rng": 1}, r"into\['rng'\] is a dict, which cannot load the stored int"),
    ],
)
def test_a_checkpoint_loads_whole_or_not_at_all(store, change, message):
    source, job = start(), start()
    train(source, 3)
    before = train(job, 1)
    store.put(source | change(), name="checkpoint")
    with pytest.raises(cd.ConversionError, match=message):
        store.get("checkpoint", framework="torch", into=job)
    assert_same(state_of(job), before)


def test_a_wrong_target_gets_advice(store):
    store.put(start(), name="checkpoint")
    with pytest.raises(cd.ConversionError, match=r"Pass into=\{'model': model\}"):
        store.get("checkpoint", framework="torch", into=start()["model"])
    for target in ("model", nn.Linear):
        with pytest.raises(cd.ConversionError, match="It takes a module"):
            store.get("checkpoint", framework="torch", into=target)


@pytest.mark.parametrize("framework", ["torch", "default"])
def test_small_values_keep_their_types(store, framework):
    values = [torch.Size([2, 3]), torch.Size(), torch.bfloat16, torch.device("cuda:1"), Counter("aab")]
    values.append(Counter(range(2000)))
    got = store.get(store.put(values), framework=framework)
    assert (got, list(map(type, got))) == (values, list(map(type, values)))


def test_what_this_torch_lacks_is_named():
    state = cd.default_builder_context(torch.Generator().get_state())
    with pytest.raises(cd.ConversionError, match="no dtype 'load'"):
        cd.convert(cd.Node("torch::DType", {"name": "load"}))
    with pytest.raises(cd.ConversionError, match="generator for the device 'abacus:99'"):
        cd.convert(cd.Node("torch::Generator", {"device": "abacus:99"}, members={"state": state}))


def test_a_list_of_models_is_not_loaded_into_one(store):
    model = nn.Linear(2, 2)
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(cd.ConversionError, match="2 of its members"):
        store.get(store.put([nn.Linear(2, 2), nn.Linear(2, 2)]), framework="torch", into=model)
    assert_close(model.state_dict(), before)


@pytest.mark.parametrize("count", [1, 2000])
def test_the_version_of_torch_still_compares_as_a_version(store, count):
    got = store.get(store.put({"torch": [torch.__version__] * count}))["torch"][-1]
    assert (type(got), str(got)) == (type(torch.__version__), str(torch.__version__))
