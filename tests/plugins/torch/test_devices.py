"""`device=` for tensors and state dicts. Each test runs on the CPU, and on a GPU where there is one."""

import copy
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.testing import assert_close

import crossdock as cd
from crossdock_torch import _cuda, _pinning, _transfers, pinned
from support.processes import is_mapped

DTYPES = [
    *(torch.bool, torch.uint8, torch.int8, torch.uint16, torch.int32, torch.uint64, torch.float16),
    *(torch.bfloat16, torch.float8_e4m3fn, torch.float32, torch.float64, torch.complex64, torch.complex128),
]
CUBE = torch.arange(120.0).reshape(2, 3, 4, 5)
LAYOUTS = {
    "scalar": torch.tensor(2.5),
    "empty": torch.empty(0, 3),
    "transposed": CUBE[0, 0].T,
    "channels_last": CUBE.contiguous(memory_format=torch.channels_last),
    "strided": CUBE[:, ::2, 1:],
    "big-endian": np.arange(6, dtype=">i4").reshape(2, 3).T,
    "series": pd.Series([1.5, 2.5]),
}


@pytest.fixture(params=["staged", "pinned", "pinned for the get"])
def both(request, store, monkeypatch):
    """Puts a value, and gets it without and with the options."""
    if request.param == "pinned for the get":
        monkeypatch.setattr(_pinning, "WORTH_PINNING", 0)
    if request.param != "staged" and not torch.cuda.is_available():
        request.getfixturevalue("registrar")

    def get(value, **options):
        oid = store.put(value)
        plain = store.get(oid, framework="torch")
        if request.param != "pinned":
            return plain, store.get(oid, framework="torch", **options)
        with pinned(oid):
            return plain, store.get(oid, framework="torch", **options)

    return get


def assert_same(moved, plain, device):
    assert (moved.device, moved.dtype, moved.shape) == (device, plain.dtype, plain.shape)
    assert moved.cpu().tolist() == plain.tolist()


def network():
    return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 2))


def test_every_dtype_arrives(both, device):
    plain, moved = both({str(dtype): CUBE.to(dtype) for dtype in DTYPES}, device=device)
    for key, tensor in plain.items():
        assert_same(moved[key], tensor, device)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_arrives(both, device, layout):
    plain, moved = both(LAYOUTS[layout], device=device)
    assert_same(moved, plain, device)
    assert moved.stride() == plain.stride()


def test_what_arrives_is_a_writable_copy(both, device):
    plain, moved = both(torch.zeros(100_000), device=device)
    moved += 1
    assert not is_mapped(moved.data_ptr())
    assert (moved.sum(), plain.sum()) == (100_000, 0)


def test_ties_survive_within_a_mirror_and_not_between_mirrors(both, device):
    weight, image = torch.rand(3, 4), LAYOUTS["channels_last"]
    state = {"a": weight, "b": weight, "t": weight.T, "nested": {"c": [weight]}, "i": image, "j": image}
    plain, mirrors = both(state | {"equal": weight.clone(), "step": 7}, device=[device, device])
    for mirror in mirrors:
        assert_close(mirror, plain, check_device=False, rtol=0, atol=0)
        tied = [mirror["a"], mirror["b"], mirror["t"], mirror["nested"]["c"][0]]
        assert {(each.device, each.data_ptr()) for each in tied} == {(device, mirror["a"].data_ptr())}
        assert mirror["i"].data_ptr() == mirror["j"].data_ptr()
        assert mirror["equal"].data_ptr() != mirror["a"].data_ptr()
    assert all(mirrors[0][key].data_ptr() != mirrors[1][key].data_ptr() for key in "ai")


def test_a_tensor_is_mirrored(both, device):
    plain, (first, second, third) = both(CUBE, device=(device, "cpu", device))
    first.zero_()
    assert_same(second, plain, torch.device("cpu"))
    assert_same(third, plain, device)
    assert isinstance(both(CUBE, device=[device])[1], list)


@pytest.mark.parametrize("form", [torch.sparse_coo, torch.sparse_csr])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.filterwarnings("ignore:Sparse")
def test_sparse_tensors_go_there_and_back(get, device, form, dtype):
    dense = torch.eye(3, dtype=dtype)
    moved = get({"m": dense.to_sparse(layout=form)}, device=device)["m"]
    assert (moved.device, moved.layout) == (device, form)
    assert torch.equal(get(moved).to_dense(), dense)


def test_convert_and_containers_take_a_device(get, device):
    assert_same(cd.convert(CUBE.numpy(), framework="torch", device=device), CUBE, device)
    tensor, text = get((CUBE, "text"), device=device)
    assert_same(tensor, CUBE, device)
    assert text == "text"


@pytest.mark.parametrize(
    "value", [{}, {"a": 1, "b": [2, (3, b"")], "c": torch.Size([1])}, {"a": {"b": list(range(2000))}}]
)
def test_a_dict_without_tensors_takes_a_device(get, device, value):
    assert get(value, device=device) == value
    with pytest.raises(TypeError, match="unknown option 'devise'"):
        get(value, device=device, devise=1)


def test_nothing_keeps_a_copy_alive(get, device, no_cycle_collector):
    state = get({"a": CUBE}, device=[device])[0]
    storage, tensor = StorageWeakRef(state["a"].untyped_storage()), weakref.ref(state["a"])
    del state
    assert (storage.expired(), tensor()) == (True, None)


def test_modes_and_a_default_device_do_not_disturb_staging(get, device, monkeypatch):
    monkeypatch.setattr(_transfers, "_stagings", {})
    with torch.inference_mode(), torch.device("meta"):
        first = get(CUBE, device=device)
    assert_same(first, CUBE, device)
    assert_same(get(CUBE, device=device), CUBE, device)


@settings(max_examples=25)
@given(st.lists(st.integers(0, 40_000), max_size=8))
def test_staging_never_overwrites_what_the_device_has_yet_to_read(sizes):
    """The device here is as late as it may be: it reads a piece only when it is waited for."""
    queue = []

    class Late(torch.Tensor):
        def copy_(self, piece, non_blocking):
            queue.append(lambda: torch.Tensor.copy_(self, piece))

    def mark(device):
        so_far = len(queue)
        return lambda: run(so_far)

    def run(count):
        for at in range(count):
            queue[at]()
            queue[at] = lambda: None

    sources = [np.random.default_rng(at).integers(0, 256, size, np.uint8) for at, size in enumerate(sizes)]
    targets = [torch.zeros(size, dtype=torch.uint8).as_subclass(Late) for size in sizes]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_transfers, "HALF", 16384)
        patch.setattr(_transfers, "_stagings", {})
        patch.setattr(_cuda, "mark", mark)
        for target, source in zip(targets, sources, strict=True):
            _transfers.fill(target, source)
    assert len(queue) >= sum(sizes) / 16384
    run(len(queue))
    assert [each.numpy().tobytes() for each in targets] == [each.tobytes() for each in sources]


def test_threads_share_the_staging_buffer(store, device):
    values = [torch.arange(3_000_000, dtype=torch.int32) + at for at in range(4)]
    with ThreadPoolExecutor(4) as threads:
        moved = threads.map(
            lambda oid: store.get(oid, framework="torch", device=device), map(store.put, values)
        )
        assert all(torch.equal(each.cpu(), value) for each, value in zip(moved, values, strict=True))


@pytest.mark.parametrize("start", ["meta", "cpu", "there"])
def test_into_brings_the_model_to_the_device(both, device, start):
    source = network()
    source(torch.rand(8, 3))
    model = network().to(device if start == "there" else start)
    weight = model[0].weight
    _, loaded = both(source, into=model, device=device)
    assert loaded is model
    assert model[0].weight is weight
    assert {each.device for each in model.state_dict().values()} == {device}
    assert_close(model.state_dict(), source.state_dict(), check_device=False, rtol=0, atol=0)
    model(torch.rand(8, 3, device=device)).sum().backward()
    assert weight.grad.device == device


def test_into_moves_all_of_the_model_and_keeps_its_ties(get, device):
    def make():
        model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3))
        model[1].weight = model[0].weight
        model.register_buffer("table", torch.arange(4), persistent=False)
        return model

    model = make()
    model[0].bias.grad = torch.ones(3)
    get(make(), into=model, device=device)
    assert model[1].weight is model[0].weight
    assert_same(model.table, torch.arange(4), device)
    assert_same(model[0].bias.grad, torch.ones(3), device)


def test_a_checkpoint_resumes_on_the_device(store, device):
    def job(where):
        model = nn.Linear(3, 2, device=where)
        optimizer = torch.optim.Adam(model.parameters())
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
        return {"model": model, "optimizer": optimizer, "scheduler": scheduler, "rng": torch.Generator()}

    def step(job):
        job["optimizer"].zero_grad()
        job["model"](torch.rand(4, 3, generator=job["rng"]).to(device)).square().sum().backward()
        job["optimizer"].step()
        job["scheduler"].step()
        return job["model"].weight.tolist()

    first, second = job(device), job("meta")
    step(first)
    oid = store.put(first | {"rng": first["rng"].get_state(), "losses": torch.ones(2, device=device)})
    checkpoint = store.get(oid, framework="torch", into=second, device=device)
    assert step(second) == step(first)
    assert checkpoint["losses"].device == device
    state = second["optimizer"].state[second["model"].weight]
    assert (state["exp_avg"].device, state["step"].device.type) == (device, "cpu")


def test_replicas_are_loaded_apart(get, device):
    source, models = network(), [network().to("meta") for _ in range(2)]
    assert get(source, into=models, device=[device, device]) == models
    with torch.no_grad():
        models[0][0].weight.zero_()
    assert_close(models[1].state_dict(), source.state_dict(), check_device=False, rtol=0, atol=0)
    assert models[1][0].weight.device == device


def test_if_one_replica_does_not_fit_none_changes(get, device):
    fits = network()
    before = copy.deepcopy(fits.state_dict())
    with pytest.raises(cd.ConversionError, match=r"into\[1\] was not loaded"):
        get(network(), into=[fits, nn.Linear(1, 1)], device=[device, device])
    assert_close(fits.state_dict(), before, rtol=0, atol=0)


def test_replicas_must_match_the_devices(get):
    model = network()
    for into in (model, [model]):
        with pytest.raises(cd.ConversionError, match="into= takes a list of 2"):
            get(model, into=into, device=["cpu", "cpu"])
    with pytest.raises(cd.ConversionError, match=r"into\[1\] is also in into\[0\]"):
        get(model, into=[model, model], device=["cpu", "cpu"])


def test_put_takes_what_is_on_the_device(store, device):
    tensors = {str(dtype): CUBE.to(dtype) for dtype in DTYPES} | {
        "t": CUBE[0, 0].T,
        "l": LAYOUTS["channels_last"],
    }
    back = store.get(store.put({key: each.to(device) for key, each in tensors.items()}), framework="torch")
    for key, tensor in tensors.items():
        assert_same(back[key], tensor, torch.device("cpu"))
        assert back[key].stride() == tensor.stride()
    model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3)).to(device)
    model[1].weight = model[0].weight
    state = store.get(store.put(model))
    assert state["0.weight"].tolist() == model[0].weight.tolist()
    assert np.shares_memory(state["0.weight"], state["1.weight"])


@pytest.mark.parametrize("bad", ["gpu", "meta", 1.5, True, -1, [["cpu"]], ["cpu", None]], ids=repr)
def test_what_is_no_device_is_named(get, bad):
    with pytest.raises(cd.ConversionError, match="device= takes a device that holds values"):
        get(CUBE, device=bad)


def test_an_empty_list_is_no_device(get):
    with pytest.raises(cd.ConversionError, match="empty list"):
        get(CUBE, device=[])


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
@pytest.mark.parametrize("cuda", ["cuda", "cuda:1", 0, torch.device("cuda")], ids=repr)
@pytest.mark.parametrize(
    "value",
    [CUBE, {}, network(), pd.DataFrame({"a": [1]}), pd.Series([1]), torch.eye(2).to_sparse()],
    ids=type,
)
def test_without_cuda_asking_for_it_is_a_clear_error(get, value, cuda):
    with pytest.raises(cd.ConversionError, match=r"needs CUDA, but .*torch.* Pass device='cpu'"):
        get(value, device=cuda)
