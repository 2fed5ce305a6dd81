import itertools

import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

import crossdock as cd
from support.processes import is_mapped, run, run_as_on_windows

NAMES = "bool uint8 int8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 bfloat16"
NAMES += " complex64 complex128"
DTYPES = [getattr(torch, name) for name in NAMES.split() + [n for n in dir(torch) if n.startswith("float8_")]]


def bits(tensor):
    return tensor.contiguous().view(torch.uint8)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_comes_back_without_a_copy(store, dtype):
    tensor = torch.arange(100_000).remainder(5).float().to(dtype).reshape(-1, 4)
    got = store.get(store.put(tensor), framework="torch")
    assert (type(got), got.dtype, got.shape) == (torch.Tensor, dtype, tensor.shape)
    assert torch.equal(bits(got), bits(tensor))
    assert is_mapped(got.data_ptr())
    assert store.get(store.put(tensor)).dtype.name == str(dtype).removeprefix("torch.")


def test_bfloat16_means_the_same_in_numpy(store):
    got = store.get(store.put(np.array([1.5, -3], ml_dtypes.bfloat16)), framework="torch")
    assert (got.dtype, got.tolist()) == (torch.bfloat16, [1.5, -3])


GRID = torch.arange(6.0).reshape(2, 3)


@pytest.mark.parametrize(
    "tensor",
    [
        GRID.T,
        GRID[:, ::2],
        GRID.bfloat16().T,
        GRID[0].expand(4, 3),
        GRID[1, 1],
        GRID[1, 1].bfloat16(),
        GRID[:0],
        (GRID * 1j).conj(),
        (GRID * 1j).conj().imag,
        GRID.clone().requires_grad_() * 2,
        torch.nn.Parameter(GRID),
        torch.ones(2, 3, 4, 5).cumsum(1).to(memory_format=torch.channels_last),
    ],
)
def test_any_layout_keeps_its_values(store, tensor):
    got = store.get(store.put(tensor), framework="torch")
    assert (got.dtype, got.shape, got.tolist()) == (tensor.dtype, tensor.shape, tensor.tolist())


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))), ids=str)
def test_a_dense_tensor_keeps_its_strides(store, axes):
    tensor = torch.randn(2, 3, 4).permute(axes)
    torch.testing.assert_close(store.get(store.put(tensor), framework="torch"), tensor, check_stride=True)
    assert store.get(store.put(tensor)).tolist() == tensor.tolist()


@pytest.mark.parametrize(
    "array",
    [np.array([1], ">i4"), GRID.numpy().T, GRID.numpy()[::-1, ::-1], np.broadcast_to(np.float64(0.1), 3)],
)
def test_numpy_layouts_that_torch_lacks_keep_their_values(store, array):
    for got in (store.get(store.put(array), framework="torch"), cd.convert(array, framework="torch")):
        assert (got.tolist(), got.numpy().dtype.name) == (array.tolist(), array.dtype.name)


def test_writing_in_place_is_silent_and_private(store):
    store.put(torch.ones(100_000), name="t")
    with cd.for_torch():
        first, second = store.get("t"), store.get("t")
        first.mul_(2)
        assert (first.sum(), second.sum(), store.get("t").sum()) == (200_000, 100_000, 100_000)
    assert run("print(cd.get('t').sum())") == "100000.0"


def test_convert_shares_memory_but_never_writes_to_what_is_read_only():
    array, column = np.zeros(3), pa.array([0.0])
    cd.convert(array, framework="torch").add_(1)
    array.flags.writeable = False
    cd.convert(array, framework="torch").add_(1)
    cd.convert(column, framework="torch").add_(1)
    assert (array.tolist(), column.to_pylist()) == ([1, 1, 1], [0])


def test_containers_and_single_columns(store):
    value = {
        "w": np.ones(2),
        "step": 3,
        "y": pd.Series([1, 2]),
        "names": pa.array(["a"]),
        "ids": list(range(2000)),
    }
    with cd.for_pytorch():
        got = store.get(store.put(value))
    assert (got["w"].dtype, got["y"].dtype) == (torch.float64, torch.int64)
    assert (got["step"], got["names"], got["ids"]) == (3, ["a"], value["ids"])


def test_a_dtype_that_torch_lacks_names_its_key(store):
    store.put({"when": np.zeros(1, "M8[s]")}, name="d")
    with pytest.raises(cd.ConversionError, match=r"'d'\['when'\]: torch has no dtype for datetime64\[s\]"):
        store.get("d", framework="torch")


class Tagged(torch.Tensor):
    pass


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (torch.empty(2, device="meta"), "meta device"),
        (GRID.as_subclass(Tagged), "Tagged .a subclass of torch.Tensor"),
    ],
)
def test_a_tensor_that_cannot_come_back_is_refused(store, tensor, message):
    with pytest.raises(cd.ConversionError, match=rf"value\[0\]: .*{message}"):
        store.put([tensor])
    assert store.ls() == []


def test_the_plugin_loads_only_when_a_tensor_turns_up_and_ml_dtypes_only_for_its_dtypes():
    code = """
        import torch
        cd.get(cd.put({"a": np.ones(2)}))
        print("crossdock_torch" in sys.modules, type(cd.get(cd.put(torch.ones(2)))).__name__)
        print("ml_dtypes" in sys.modules, cd.convert(torch.ones(2).bfloat16()).dtype)
    """
    assert run(code).split() == ["False", "ndarray", "False", "bfloat16"]


def test_convert_needs_no_fork_as_on_windows():
    code = "print(cd.convert(np.ones((2, 3), 'f4'), framework='torch').numel())"
    assert run_as_on_windows("torch", code) == "6"
