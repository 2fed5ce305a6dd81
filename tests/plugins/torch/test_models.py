from collections import OrderedDict

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.testing import assert_close

import crossdock as cd
from support.processes import is_mapped, run

WIDTH = 256  # enough for an object to be mapped, where a small one is copied


@pytest.fixture
def load(get):
    return lambda value, into: get(value, into=into)


def network(width=WIDTH):
    return nn.Sequential(nn.Linear(WIDTH, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Linear(width, 2))


def made_on(device, make):
    with torch.device(device):
        return make()


def assert_same(first, second):
    assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0, check_stride=True)


def snapshot(model):
    return [
        (key, id(tensor), tensor.device, tensor.data_ptr(), tensor.is_meta or tensor.tolist())
        for key, tensor in (*model.named_parameters(), *model.named_buffers())
    ]


def test_a_module_is_its_state_dict(store):
    model = network()
    state = store.get(store.put(model), framework="torch")
    assert (type(state), state._metadata) == (OrderedDict, model.state_dict()._metadata)
    assert_close(state, model.state_dict(), rtol=0, atol=0)


def test_weights_come_as_numpy_without_torch(store):
    model = network()
    store.put(model, name="model")
    code = "w = cd.get('model')['3.bias']; print(type(w).__name__, w.tolist(), 'torch' in sys.modules)"
    assert run(code) == f"ndarray {model[3].bias.tolist()} False"


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_loading_copies_nothing_and_keeps_the_parameters(load, device):
    source, model = network(), made_on(device, network)
    model[0].bias.requires_grad_(False)
    model[0].weight.note = "kept"
    seen = []
    model[0].weight.register_hook(lambda grad: seen.append("hook"))
    model[0].weight.register_post_accumulate_grad_hook(lambda weight: seen.append("after"))
    parameters, optimizer = list(model.parameters()), torch.optim.SGD(model.parameters(), lr=1)
    assert load(source, model) is model
    assert_same(model, source)
    assert all(is_mapped(tensor.data_ptr()) for tensor in model.state_dict().values())
    assert all(old is new for old, new in zip(parameters, model.parameters(), strict=True))
    assert (type(model[0].weight), model[0].weight.note) == (nn.Parameter, "kept")
    model(torch.randn(4, WIDTH)).square().sum().backward()
    optimizer.step()
    assert_close(model[0].weight, source[0].weight - model[0].weight.grad)
    assert (model[0].bias.grad, seen) == (None, ["hook", "after"])


def test_training_changes_neither_the_store_nor_another_model(store):
    source = network()
    store.put(source, name="model")
    first, second = (store.get("model", framework="torch", into=network()) for _ in range(2))
    first(torch.randn(4, WIDTH)).sum().backward()
    torch.optim.SGD(first.parameters(), lr=1).step()
    assert not torch.equal(first[3].bias, source[3].bias)
    assert_same(second, source)
    assert_same(store.get("model", framework="torch", into=network()), source)


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.LSTM(8, 8, 2), (3, 2, 8)),
        (lambda: nn.TransformerEncoderLayer(8, 2, 16), (3, 2, 8)),
        (lambda: nn.utils.parametrizations.weight_norm(nn.Linear(8, 8)), (2, 8)),
        (lambda: nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last), (2, 3, 5, 5)),
        (lambda: nn.Conv2d(3, 4, 1).to(memory_format=torch.channels_last), (2, 3, 5, 5)),
        (lambda: nn.Linear(8, 8, dtype=torch.bfloat16), (2, 8)),
    ],
    ids=["lstm", "transformer", "weight_norm", "channels_last", "pointwise", "bfloat16"],
)
def test_a_loaded_model_computes_the_same(load, make, shape, device):
    source = make().eval()
    model = load(source, made_on(device, make)).eval()
    x = torch.randn(shape, dtype=next(source.parameters()).dtype)
    assert_same(model, source)
    assert_close(model(x), source(x), rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script.*:DeprecationWarning")
def test_a_scripted_model_loads(load):
    source, x = network().eval(), torch.randn(2, WIDTH)
    assert_close(load(source, torch.jit.script(network().eval()))(x), source(x))


def test_a_model_keeps_its_own_strides(load):
    source, model = nn.Conv2d(3, 4, 3), nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
    assert load(source, model).weight.is_contiguous(memory_format=torch.channels_last)
    assert torch.equal(load(model, nn.Conv2d(3, 4, 3)).weight.view(-1), source.weight.view(-1))


def test_a_model_loaded_in_inference_mode_can_be_trained(load):
    model = made_on("meta", network)
    with torch.inference_mode():
        load(network(), model)
    model(torch.randn(4, WIDTH)).sum().backward()
    assert model[3].bias.grad.tolist() == [4, 4]


def test_a_model_made_in_inference_mode_loads(load):
    source = network()
    with torch.inference_mode():
        assert_same(load(source, network()), source)


def test_a_graph_from_before_the_load_cannot_use_the_new_weights(load):
    model = network()
    loss = model(torch.randn(4, WIDTH)).sum()
    load(network(), model)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_state_dict_that_remembers_assign_replaces_no_parameter(load):
    state, model = network().state_dict(), network()
    network().load_state_dict(state, assign=True)
    weight = model[0].weight
    assert load(state, model)[0].weight is weight


def test_weights_from_numpy_load(load):
    model = load({"weight": np.ones((2, 3), "f4", order="F"), "bias": np.zeros(2, ">f4")}, nn.Linear(3, 2))
    assert (model(torch.ones(3)).tolist(), model.weight.is_contiguous()) == ([3, 3], True)


def pair(first, second):
    model = nn.Module()
    model.first, model.second = first, second
    return model


def tied(make, second=lambda weight: weight):
    weight = nn.Parameter(make())
    return pair(weight, second(weight))


LAYOUTS = {
    "contiguous": lambda: torch.randn(WIDTH, WIDTH),
    "transposed": lambda: torch.randn(WIDTH, WIDTH).T,
    "strided": lambda: torch.randn(WIDTH, 2 * WIDTH)[:, ::2],
    "channels_last": lambda: torch.randn(16, 16, 16, 16).to(memory_format=torch.channels_last),
}


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("as_state", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_tied_weights_are_stored_once_and_stay_tied(store, layout, as_state, device):
    source = tied(LAYOUTS[layout])
    store.put(source.state_dict() if as_state else source, name="model")
    assert store.ls()[0].nbytes < 1.1 * source.first.nbytes
    state = store.get("model", framework="torch")
    assert state["first"].data_ptr() == state["second"].data_ptr()
    model = store.get("model", framework="torch", into=made_on(device, lambda: tied(LAYOUTS[layout])))
    assert model.first is model.second
    assert_same(model, source)


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("view", "mapped"), [(lambda w: w.data, True), (lambda w: w.data.T, True), (lambda w: w.data[3:], False)]
)
def test_separate_parameters_that_share_memory_still_do(load, view, mapped, device):
    def make():
        return tied(LAYOUTS["contiguous"], lambda weight: nn.Parameter(view(weight)))

    source = make()
    model = load(source, made_on(device, make))
    assert_same(model, source)
    model.first.data.add_(1)
    assert torch.equal(model.second, view(source.first) + 1)
    assert is_mapped(model.first.data_ptr()) == mapped


@pytest.mark.parametrize("layout", LAYOUTS)
def test_weights_that_the_model_does_not_tie_are_not_aliased(load, layout):
    source = tied(LAYOUTS[layout])
    model = load(source, pair(*(nn.Parameter(LAYOUTS[layout]()) for _ in range(2))))
    model.first.data.add_(1)
    assert torch.equal(model.second, source.second)


def test_nothing_else_aliases_a_loaded_model(load):
    source = network()
    got = load({"model": source, "ema": source, "best": source}, {"model": network(), "ema": network()})
    converted = cd.convert(source, framework="torch", into=network())
    for model in (got["model"], converted):
        model[0].weight.data.add_(1)
    assert_same(got["ema"], source)
    assert torch.equal(got["best"]["0.weight"], source[0].weight)


def test_a_second_put_sees_changes_to_a_strided_tensor(store):
    tensor = torch.zeros(2, 4, dtype=torch.complex64).conj()[:, ::2]
    held = cd.convert(tensor)
    assert store.get(store.put(tensor.add_(1))).tolist() == (held + 1).tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize("second", [lambda w: w, lambda w: nn.Parameter(w.data.T)], ids=["same", "view"])
def test_a_tied_model_takes_only_equal_values(load, second):
    model, values = tied(lambda: torch.zeros(2, 2), second), torch.full((2, 2), torch.nan)
    with pytest.raises(cd.ConversionError, match="'first' and 'second' share memory"):
        load({"first": torch.ones(2, 2), "second": values}, model)
    assert not model.first.any()
    assert load({"first": values.clone(), "second": values}, model).first.isnan().all()


def test_ties_between_the_models_of_a_checkpoint(load):
    def make():
        first, second = nn.Linear(2, 2), nn.Linear(2, 2)
        second.weight.data = first.weight.data.T
        return {"encoder": first, "decoder": second}

    source, models = make(), make()
    with pytest.raises(cd.ConversionError, match="share memory"):
        load(source | {"decoder": nn.Linear(2, 2)}, models)
    load(source, models)["encoder"].weight.data.add_(1)
    assert torch.equal(models["decoder"].weight, source["decoder"].weight + 1)


def with_buffer(make, persistent=True):
    model = nn.Linear(2, 2)
    model.register_buffer("extra", make(), persistent=persistent)
    return model


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    "make", [lambda: torch.randn(3).expand(2, 3), lambda: torch.randn(0, 3), lambda: torch.randn(())]
)
def test_buffers_of_unusual_shapes(load, make, device):
    source = with_buffer(make)
    assert_same(load(source, made_on(device, lambda: with_buffer(make))), source)


@pytest.mark.filterwarnings("ignore:Sparse .* beta state")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_buffers(load, layout):
    source, model = (
        with_buffer(lambda n=n: torch.eye(3).roll(n, 0).triu().to_sparse(layout=layout)) for n in (0, 1)
    )
    assert torch.equal(load(source, model).extra.to_dense(), torch.eye(3))


def test_buffers_that_are_not_persistent(load):
    def make():
        return with_buffer(lambda: torch.randn(2), persistent=False)

    source, model, meta = make(), make(), made_on("meta", make)
    before = model.extra.clone()
    assert torch.equal(load(source, model).extra, before)
    with pytest.raises(cd.ConversionError, match=r"'extra' would stay on the meta device.*named_buffers"):
        load(source, meta)
    assert meta.weight.is_meta
    state = source.state_dict()
    state.update(source.named_buffers())
    assert torch.equal(load(state, meta).extra, source.extra)
    assert "extra" not in meta.state_dict()


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("3.bias"), r"lack '3\.bias'"),
        (lambda state: state.update(other=torch.ones(1)), "the model has no 'other'"),
        (lambda state: state.update({"3.bias": torch.ones(1)}), r"'3\.bias' .* shape \(1,\), but has \(2,\)"),
        (lambda state: state.update({"3.bias": torch.ones(2).half()}), r"'3\.bias' .*float16.*float32"),
        (lambda state: state.update({"3.bias": torch.ones(2).to_sparse()}), r"'3\.bias' .* layout"),
        (lambda state: state.update({"3.bias": [1.0, 2.0]}), r"'3\.bias' is stored as a list"),
    ],
)
def test_weights_that_do_not_fit_leave_the_model_unchanged(load, change, message, device):
    state, model = network().state_dict(), made_on(device, network)
    change(state)
    before = snapshot(model)
    with pytest.raises(cd.ConversionError, match=message):
        load(state, model)
    assert snapshot(model) == before


class Tokenizing(nn.Linear):
    def __init__(self, words):
        super().__init__(2, 2)
        self.words = words

    def get_extra_state(self):
        return {"words": self.words, "dtype": self.weight.dtype}

    def set_extra_state(self, state):
        self.words = state["words"]
        if not self.words:
            raise ValueError("no words")


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_extra_state_is_loaded_or_all_is_undone(load, device):
    model = made_on(device, lambda: Tokenizing(["old"]))
    before = snapshot(model)
    with pytest.raises(cd.ConversionError, match="ValueError: no words"):
        load(Tokenizing([]), model)
    assert (snapshot(model), model.words) == (before, ["old"])
    assert load(Tokenizing(["new"]), model).words == ["new"]


class Swapped(nn.Module):
    """Its first version had the two weights the other way round."""

    _version = 2

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Parameter(torch.randn(2)), nn.Parameter(torch.randn(2))

    def _load_from_state_dict(self, state, prefix, notes, *args):
        if notes["version"] < 2:
            state["first"], state["second"] = state["second"], state["first"]
        super()._load_from_state_dict(state, prefix, notes, *args)


def test_a_model_can_upgrade_the_weights_of_an_older_version(load):
    old, new = pair(*(nn.Parameter(torch.randn(2)) for _ in range(2))), Swapped()
    model = load(old, Swapped())
    assert_close((model.first, model.second), (old.second, old.first))
    assert_same(load(new, Swapped()), new)


def test_a_wrapper_that_renames_its_keys_loads(load):
    source, model = (
        nn.Sequential(nn.Linear(2, 2)),
        nn.Sequential(checkpoint_wrapper(nn.Linear(2, 2, device="meta"))),
    )
    assert_same(load(source, model), source)


class Wrapper(torch.Tensor):
    """As a DTensor does, it handles every operation itself."""

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return torch.ones(2).as_subclass(cls)


def test_a_tensor_that_wraps_others_is_refused(load):
    model = nn.Linear(2, 2)
    model.bias = nn.Parameter(torch.ones(2).as_subclass(Wrapper))
    with pytest.raises(cd.ConversionError, match="'bias' is a Wrapper"):
        load(nn.Linear(2, 2), model)


def test_hooks_after_a_load_see_the_new_weights(load):
    source, model, seen = network(), network(), []
    model.register_load_state_dict_post_hook(lambda module, _: seen.append(module[3].bias.tolist()))
    load(source, model)
    assert seen == [source[3].bias.tolist()]


def test_a_lazy_model_must_run_first(load):
    with pytest.raises(cd.ConversionError, match="'weight' has no shape yet"):
        load(nn.Linear(2, 2), nn.LazyLinear(2))


def test_a_flat_buffer_that_holds_the_weights_gets_the_new_values(load):
    source, model = network(), network()
    flat = nn.utils.parameters_to_vector(model.parameters()).detach()
    nn.utils.vector_to_parameters(flat, model.parameters())
    load(source, model)
    assert torch.equal(flat, nn.utils.parameters_to_vector(source.parameters()))
    flat.zero_()
    assert not any(each.any() for each in model.parameters())


def test_a_view_that_the_model_keeps_of_a_weight_gets_the_new_values(load):
    source, model = network(), network()
    model.transposed = model[0].weight.detach().T
    load(source, model)
    assert torch.equal(model.transposed, source[0].weight.T)
    assert is_mapped(model[3].weight.data_ptr())


def test_weights_that_stay_in_place_can_be_swapped_with_each_other():
    model = pair(nn.Parameter(torch.zeros(2)), nn.Parameter(torch.ones(2))).share_memory()
    cd.convert({"first": model.second, "second": model.first}, framework="torch", into=model)
    assert (model.first.tolist(), model.second.tolist()) == ([1, 1], [0, 0])


def test_a_plain_attribute_is_not_left_on_the_meta_device(load):
    source, model = network(), made_on("meta", network)
    model[0].scale = torch.ones(2, device="meta")
    with pytest.raises(cd.ConversionError, match=r"'0\.scale' would stay on the meta device"):
        load(source, model)
    model[0].scale = torch.ones(2)
    assert_same(load(source, model), source)


@pytest.mark.filterwarnings("ignore:.*weight_norm. is deprecated")
@pytest.mark.parametrize("normed", [nn.utils.weight_norm, nn.utils.spectral_norm])
def test_an_attribute_that_each_call_computes_may_be_on_the_meta_device(load, normed):
    source = normed(nn.Linear(2, 2)).eval()
    model = load(source, normed(nn.Linear(2, 2, device="meta")).eval())
    assert torch.equal(model(torch.ones(2)), source(torch.ones(2)))
