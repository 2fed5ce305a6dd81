"""Devices other than the CPU and CUDA. torch's `lazy` stands in for them: its tensors have no address."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch._lazy import ts_backend
from torch.testing import assert_close

import crossdock as cd

ts_backend.init()
LAZY = torch.device("lazy:0")
SQUARE = torch.arange(9.0).reshape(3, 3)


def on_the_host(model):
    return {key: value.cpu().clone() for key, value in model.state_dict().items()}


def assert_loaded(model, source):
    assert_close(on_the_host(model), on_the_host(source), rtol=0, atol=0)


def network(device="cpu", tie=None):
    model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3), nn.BatchNorm1d(3)).to(device)
    if tie is not None:
        model[1].weight = tie(model[0].weight)
    return model


TIES = {
    "none": None,
    "same": lambda weight: weight,
    "twin": lambda weight: nn.Parameter(weight.detach()),
    "transposed": lambda weight: nn.Parameter(weight.detach().T),
}


def test_a_put_keeps_the_values_of_each_tensor_and_of_each_view(store):
    def values(square, other):
        return {
            "a": square,
            "b": other,
            "t": square.T,
            "first": square[0],
            "last": square[2],
            "c": square[:, 0],
        }

    got = store.get(store.put(values(SQUARE.to(LAZY), (SQUARE + 1).to(LAZY))), framework="torch")
    assert_close(got, values(SQUARE, SQUARE + 1), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_put_ties_what_is_tied_and_nothing_that_is_merely_equal(store, dtype):
    weight = SQUARE.to(LAZY, dtype)
    got = store.get(store.put({"a": weight, "tied": weight.detach(), "equal": SQUARE.to(LAZY, dtype)}))
    assert np.shares_memory(got["a"], got["tied"])
    assert not np.shares_memory(got["a"], got["equal"])
    assert got["a"].tolist() == got["equal"].tolist() == SQUARE.tolist()


def test_device_brings_tensors_there_with_their_ties(get):
    image = torch.rand(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    state = {
        "a": SQUARE,
        "tied": SQUARE,
        "t": SQUARE.T,
        "b": SQUARE + 1,
        "image": image,
        "n": torch.tensor(2),
    }
    got = get(state, device="lazy")
    assert {each.device for each in got.values()} == {LAZY}
    assert_close({key: each.cpu() for key, each in got.items()}, state, rtol=0, atol=0)
    got["a"].zero_()
    assert [bool(got[key].cpu().any()) for key in ("tied", "t", "b")] == [False, False, True]


@pytest.mark.parametrize("resident", [None, True])
def test_device_gives_every_row_of_a_table_once(get, resident):
    table = pd.DataFrame({"half": np.arange(10) / 2, "row": np.arange(10)})
    batches = list(get(table, label="row", batch_size=4, shuffle=True, device="lazy", resident=resident))
    assert {each.device for batch in batches for each in batch} == {LAZY}
    x, y = (torch.cat([each.cpu() for each in field]) for field in zip(*batches, strict=True))
    assert (sorted(y.tolist()), (2 * x[:, 0]).tolist()) == (list(range(10)), y.tolist())


@pytest.mark.parametrize("tie", TIES)
@pytest.mark.parametrize(("start", "device"), [(LAZY, None), (LAZY, LAZY), ("cpu", LAZY), ("meta", LAZY)])
def test_into_loads_each_weight_and_keeps_the_ties(get, tie, start, device):
    source, model = network(tie=TIES[tie]), network(start, TIES[tie])
    weight = model[0].weight
    get(source, into=model, device=device)
    assert model[0].weight is weight
    assert {each.device for each in model.state_dict().values()} == {LAZY}
    assert_loaded(model, source)
    weight.detach().zero_()
    assert model[1].weight.cpu().any() == (tie == "none")


@pytest.mark.parametrize("start", [LAZY, "cpu"])
def test_into_ties_nothing_that_the_model_keeps_apart(get, start):
    source = network(tie=TIES["same"])
    model = get(source, into=network(start), device=LAZY)
    model[0].weight.detach().zero_()
    assert torch.equal(model[1].weight.cpu(), source[1].weight)


@pytest.mark.parametrize("tie", ["same", "twin", "transposed"])
def test_a_tied_model_takes_only_equal_values_and_stays_whole(get, tie):
    model = network(LAZY, TIES[tie])
    before = on_the_host(model)
    with pytest.raises(cd.ConversionError, match=r"'0\.weight' and '1\.weight' share memory"):
        get(network(), into=model)
    assert_close(on_the_host(model), before, rtol=0, atol=0)


def test_into_brings_a_model_back_unless_its_ties_are_unknown(get):
    source = network(tie=TIES["same"])
    model = get(source, into=network(LAZY, TIES["same"]), device="cpu")
    assert_close(model.state_dict(), source.state_dict(), rtol=0, atol=0)
    with pytest.raises(cd.ConversionError, match="share memory on 'lazy:0', which does not tell how"):
        get(source, into=network(LAZY, TIES["transposed"]), device="cpu")


def job(rate=0.1):
    model = nn.Linear(3, 2).to(LAZY)
    optimizer = torch.optim.RMSprop(model.parameters(), torch.tensor(rate).to(LAZY), foreach=False)
    for parameter in model.parameters():
        state = {"step": torch.rand(()), "square_avg": torch.rand(parameter.shape).to(LAZY)}
        optimizer.state[parameter] = state
    return {"model": model, "optimizer": optimizer}


def tensors_of(job):
    """As a captured graph holds them: by their memory, not through the model."""
    averages = [state["square_avg"] for state in job["optimizer"].state.values()]
    rate = job["optimizer"].param_groups[0]["lr"]
    return [each.detach() for each in (*job["model"].parameters(), *averages, rate)]


@pytest.mark.parametrize("device", [None, LAZY])
def test_a_model_and_an_optimizer_that_are_there_keep_their_memory(get, device):
    source, target = job(0.5), job()
    held = tensors_of(target)
    get(source, into=target, device=device)
    assert [each.cpu().tolist() for each in held] == [each.cpu().tolist() for each in tensors_of(source)]
    assert [each.untyped_storage() for each in held] == [
        each.untyped_storage() for each in tensors_of(target)
    ]


def test_a_failed_load_gives_that_memory_its_values_back(get):
    target = job()
    before = copy.deepcopy([each.cpu().tolist() for each in tensors_of(target)])
    with pytest.raises(cd.ConversionError, match=r"into\['rng'\] was not loaded"):
        get(job(0.5) | {"rng": torch.zeros(3)}, into=target | {"rng": torch.Generator()})
    assert [each.cpu().tolist() for each in tensors_of(target)] == before


def test_a_checkpoint_resumes_there(store):
    def start(device):
        model = nn.Linear(3, 2).to(device)
        return {"model": model, "optimizer": torch.optim.Adam(model.parameters())}

    def step(job):
        job["optimizer"].zero_grad()
        job["model"](SQUARE.to(LAZY)).square().sum().backward()
        job["optimizer"].step()
        return job["model"].weight.cpu().tolist()

    first, second = start(LAZY), start("meta")
    step(first)
    store.get(store.put(first), framework="torch", into=second, device=LAZY)
    assert step(second) == step(first)


@pytest.mark.parametrize("absent", ["xla", "hpu"])
def test_a_device_that_this_torch_lacks_is_named(get, absent):
    with pytest.raises(cd.ConversionError, match=f"this torch cannot use device='{absent}'"):
        get(SQUARE, device=absent)
