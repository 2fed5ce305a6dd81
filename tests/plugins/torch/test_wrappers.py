"""Models inside DistributedDataParallel, DataParallel and torch.compile, and models in shared memory."""

import copy
import os

import pytest
import torch
from torch import nn
from torch.nn.parallel import DataParallel, DistributedDataParallel
from torch.testing import assert_close

import crossdock as cd

X = torch.linspace(-1, 1, 8).view(4, 2)


@pytest.fixture(scope="module", autouse=True)
def process_group(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        store = torch.distributed.FileStore(str(tmp_path_factory.mktemp("group") / "file"), 1)
        torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


class Versioned(nn.Linear):
    _version = 7
    seen = None

    def _load_from_state_dict(self, state, prefix, notes, *others):
        self.seen = notes.get("version")
        super()._load_from_state_dict(state, prefix, notes, *others)


def network(width=3):
    return nn.Sequential(nn.Linear(2, width), nn.BatchNorm1d(width), Versioned(width, 1))


def compiled(model):
    return torch.compile(model, backend="eager")


WRAPPERS = {
    "plain": lambda model: model,
    "DDP": DistributedDataParallel,
    "DataParallel": lambda model: DataParallel(model).cpu(),
    "compiled": compiled,
    "compiled DDP": lambda model: compiled(DistributedDataParallel(model)),
    "by layer": lambda model: nn.Sequential(compiled(model[0]), model[1], DataParallel(model[2]).cpu()),
}


@pytest.mark.parametrize("stored", WRAPPERS)
@pytest.mark.parametrize("loaded", WRAPPERS)
def test_weights_and_versions_pass_between_any_wrappers(get, stored, loaded):
    source, target = network(), network()
    source(X)
    source[2]._version = 5
    wrapped = WRAPPERS[loaded](target)
    assert get({"model": WRAPPERS[stored](source)}, into={"model": wrapped})["model"] is wrapped
    assert_close(target.state_dict(), source.state_dict(), rtol=0, atol=0)
    assert target[2].seen == 5


def test_a_wrapped_model_is_stored_under_its_own_keys(get):
    assert list(get(DistributedDataParallel(nn.Linear(1, 1)))) == ["module.weight", "module.bias"]


def test_a_distributed_model_trains_on_after_a_load(get):
    source, target = network(), DistributedDataParallel(network())
    get(source, into=target)
    for model in (source, target):
        model(X).square().sum().backward()
        torch.optim.SGD(model.parameters(), 0.1).step()
    assert_close(target.module.state_dict(), source.state_dict())


@pytest.mark.parametrize("wrapped", ["source", "target"])
def test_a_part_that_is_named_module_keeps_its_own_weights(get, wrapped):
    source, target = nn.Linear(2, 2), nn.Linear(2, 2)
    source.module, target.module = nn.Linear(2, 2), nn.Linear(2, 2)
    if wrapped == "source":
        get(DistributedDataParallel(source), into=target)
    else:
        get(source, into=DistributedDataParallel(target))
    assert_close(target.state_dict(), source.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        (lambda: DistributedDataParallel(network(4)), "'0.weight' is stored with the shape"),
        (lambda: DistributedDataParallel(network()[:2]), "lack '2.weight', '2.bias'. To load only some"),
        (lambda: DistributedDataParallel(nn.Linear(2, 3)), "No key is common to both"),
        (lambda: {"net": compiled(network())}, "the weights are under 'net'"),
    ],
)
def test_a_misfit_is_named_as_it_would_be_without_wrappers(get, stored, message):
    with pytest.raises(cd.ConversionError, match=message):
        get(stored(), into=network())


def shared_job():
    model = network().share_memory()
    model.register_buffer("expanded", torch.rand(1).share_memory_().expand(3))
    optimizer = torch.optim.Adagrad(model.parameters(), initial_accumulator_value=torch.rand(()).item())
    optimizer.share_memory()
    return {"model": model, "optimizer": optimizer}


def tensors_of(job):
    sums = [each["sum"] for each in job["optimizer"].state.values()]
    return [*job["model"].state_dict().values(), *sums]


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")
def test_what_is_in_shared_memory_stays_there(get):
    source, job = shared_job(), shared_job()
    seen_by_others = tensors_of(job)
    get(source, into=job)
    assert_close(seen_by_others, tensors_of(source), rtol=0, atol=0)
    if not (child := os.fork()):
        for tensor in tensors_of(job):
            tensor.numpy()[...] = 9
        os._exit(0)
    os.waitpid(child, 0)
    assert {value for tensor in tensors_of(job) for value in tensor.flatten().tolist()} == {9}


def test_a_failed_load_leaves_shared_memory_as_it_was(get):
    job = shared_job()
    before = copy.deepcopy(tensors_of(job))
    with pytest.raises(cd.ConversionError, match=r"into\['rng'\] was not loaded"):
        get(shared_job() | {"rng": torch.zeros(3)}, into=job | {"rng": torch.Generator()})
    assert_close(tensors_of(job), before, rtol=0, atol=0)
    assert all(tensor.is_shared() for tensor in tensors_of(job))
