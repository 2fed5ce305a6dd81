"""Sharded values, as rank 0 of two holds them. torch's stand-in for a process group opens no socket."""

import dataclasses
from typing import Any

import pytest
import torch
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, parallelize_module
from torch.testing._internal.distributed.fake_pg import FakeStore

import crossdock as cd

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:torch", "ignore::FutureWarning")


@dataclasses.dataclass
class Holder:
    value: Any


@pytest.fixture(scope="module", autouse=True)
def process_group():
    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
    yield
    torch.distributed.destroy_process_group()


def network():
    return nn.Sequential(nn.Linear(4, 4))


def mesh():
    return init_device_mesh("cpu", (2,))


def fsdp(**options):
    return FullyShardedDataParallel(network(), device_id=torch.device("cpu"), **options)


def zero():
    from torch.distributed.optim import ZeroRedundancyOptimizer

    return ZeroRedundancyOptimizer(network().parameters(), torch.optim.AdamW)


MODELS = {
    "FSDP2": lambda: fully_shard(network(), mesh=mesh()),
    "inside FSDP2": lambda: fully_shard(network(), mesh=mesh())[0],
    "FSDP": fsdp,
    "inside FSDP": lambda: fsdp().module,
    "FSDP with its own parameters": lambda: fsdp(use_orig_params=True),
    "tensor parallel": lambda: parallelize_module(network(), mesh(), {"0": ColwiseParallel()}),
}
OPTIMIZERS = {
    f"optimizer of {name}": lambda name=name: torch.optim.AdamW(MODELS[name]().parameters())
    for name in ("FSDP2", "FSDP", "FSDP with its own parameters")
} | {"ZeRO": zero}
TENSORS = {
    "state dict": lambda: MODELS["FSDP2"]().state_dict(),
    "DTensor": lambda: next(MODELS["FSDP2"]().parameters()),
    "flat parameter": lambda: next(fsdp().parameters()),
    "own parameter": lambda: next(fsdp(use_orig_params=True).parameters()),
}
ALL = MODELS | OPTIMIZERS | TENSORS


@pytest.mark.parametrize("allow_pickle", [False, True])
@pytest.mark.parametrize("name", ALL)
def test_a_shard_is_never_stored(store, tmp_path, name, allow_pickle):
    value = ALL[name]()
    for given in [value, {"inner": [value]}, *[Holder(value)] * allow_pickle]:
        for write in (store.put, lambda each, **options: cd.save(each, tmp_path / "file", **options)):
            with pytest.raises(cd.ConversionError, match=r"is sharded.*Store the whole") as caught:
                write(given, allow_pickle=allow_pickle)
            assert "pickle" not in str(caught.value)
    assert (store.ls(), (tmp_path / "file").exists()) == ([], False)


@pytest.mark.parametrize("name", MODELS | OPTIMIZERS)
def test_into_refuses_a_shard_and_changes_nothing(get, name):
    whole, plain, target = network(), network(), ALL[name]()
    optimizer = torch.optim.AdamW(whole.parameters(), lr=0.5)
    whole(torch.ones(4)).sum().backward()
    optimizer.step()
    before = plain[0].weight.tolist()
    with pytest.raises(cd.ConversionError, match=r"into\['it'\] was not loaded: this \w+ is sharded"):
        get(
            {"plain": whole, "it": whole if name in MODELS else optimizer},
            into={"plain": plain, "it": target},
        )
    assert plain[0].weight.tolist() == before
    if name in OPTIMIZERS:
        assert (target.state, target.param_groups[0]["lr"]) == ({}, 1e-3)


def test_a_whole_model_is_still_pickled_inside_another_value(store):
    model = network()
    got = store.get(store.put(Holder(model), allow_pickle=True), allow_pickle=True)
    assert torch.equal(got.value[0].weight, model[0].weight)
