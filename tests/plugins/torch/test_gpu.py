"""What only a real GPU can show. The tests that take a `device` elsewhere run on it too."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader

import crossdock as cd
from crossdock_torch import _cuda, pinned
from support.processes import private_bytes

pytestmark = pytest.mark.gpu


@pytest.fixture
def value(store):
    value = torch.arange(1 << 22)
    store.put(value, name="value")
    return value


@pytest.fixture
def table(store):
    columns = np.random.default_rng(0).random((16, 200_000), np.float32)
    frame = pd.DataFrame({f"c{at}": column for at, column in enumerate(columns)})
    store.put(frame.assign(y=np.arange(len(frame))), name="table")
    return {"framework": "torch", "label": "y", "batch_size": 4096, "shuffle": True, "seed": 0}


def keep_busy():
    """Leave the current stream with work, so that what follows is still in flight when the host goes on."""
    matrix = torch.ones(4096, 4096, device="cuda")
    for _ in range(30):
        matrix @ matrix


def test_pinning_takes_no_private_memory_and_gets_are_direct(value, staged):
    with pinned("value"):  # CUDA's own start is not the object's cost
        cd.get("value", framework="torch", device="cuda")
    before = private_bytes()
    with pinned("value") as registered:
        assert registered
        moved = cd.get("value", framework="torch", device="cuda")
        assert private_bytes() - before < value.nbytes / 4
    assert staged == []
    assert torch.equal(moved.cpu(), value)


def test_leaving_waits_for_transfers_on_any_stream(value):
    stream = torch.cuda.Stream()
    with pinned("value"), torch.cuda.stream(stream):
        keep_busy()
        moved = cd.get("value", framework="torch", device="cuda")
    assert stream.query()
    cd.delete("value")
    assert torch.equal(moved.cpu(), value)


def test_staging_waits_for_a_busy_stream(value):
    keep_busy()
    assert torch.equal(cd.get("value", framework="torch", device="cuda").cpu(), value)


def test_a_refusal_does_not_fail_the_next_kernel():
    locked = torch.zeros(4096, dtype=torch.uint8, pin_memory=True)  # and so cannot be registered again
    assert not _cuda.register(locked.data_ptr(), len(locked), _cuda.current_device())
    assert (torch.ones(3, device="cuda") + 1).sum().item() == 6


def test_a_store_on_a_disk_gives_the_same(value, tmp_path):
    store = cd.connect(tmp_path / "store")
    with pinned(oid := store.put(value), store=store):
        assert torch.equal((store.get(oid, framework="torch", device="cuda") + 1).cpu(), value + 1)


def test_a_table_in_the_store_takes_no_room_on_the_gpu(table, staged):
    before = torch.cuda.memory_allocated()
    batches = cd.get("table", device="cuda", resident=False, **table)
    assert torch.cuda.memory_allocated() - before < 4096
    x, _ = next(iter(batches))
    assert torch.equal(x.cpu(), next(iter(cd.get("table", **table)))[0])
    assert staged == [200_000 * 8]  # the order, and no rows
    assert cd.get("table", device="cuda", **table).resident


@pytest.mark.parametrize("resident", [True, False])
def test_each_batch_is_safe_on_the_stream_that_asks_for_it(table, resident):
    streams, doubled = [torch.cuda.Stream() for _ in range(3)], []
    keep_busy()
    dataset = cd.get("table", device="cuda", resident=resident, **table)
    batches = iter(dataset)
    for at in range(len(dataset)):
        with torch.cuda.stream(streams[at % 3]):
            if at % 16 == 0:
                keep_busy()
            doubled.append(next(batches)[0] * 2)
    del batches, dataset
    torch.full((200_000, 16), -1.0, device="cuda")  # in the memory that they gave back
    torch.cuda.synchronize()
    assert torch.equal(torch.cat(doubled).cpu(), torch.cat([x for x, _ in cd.get("table", **table)]) * 2)


@pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork:DeprecationWarning")
def test_workers_are_refused(table):
    loader = DataLoader(cd.get("table", device="cuda", **table), batch_size=None, num_workers=1)
    with pytest.raises(cd.ConversionError, match="num_workers=0"):
        next(iter(loader))


def test_every_gpu_gets_a_mirror_and_batches(value, table):
    gpus = list(range(torch.cuda.device_count()))
    with pinned("value"):
        mirrors = cd.get("value", framework="torch", device=gpus)
    expected = next(iter(cd.get("table", **table)))[0]
    for gpu, mirror in zip(gpus, mirrors, strict=True):
        x, _ = next(iter(cd.get("table", device=gpu, resident=False, **table)))
        assert mirror.device == x.device == torch.device("cuda", gpu)
        assert torch.equal(mirror.cpu(), value)
        assert torch.equal(x.cpu(), expected)
    with pytest.raises(cd.ConversionError, match="there is no device"):
        cd.get("value", framework="torch", device=len(gpus))


@pytest.mark.parametrize("device", [None, "cuda"])
def test_a_captured_graph_sees_the_loaded_weights(get, device):
    source, model, x = torch.nn.Linear(8, 8), torch.nn.Linear(8, 8).cuda(), torch.ones(4, 8, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        model(x)  # cuBLAS cannot start inside a capture
        with torch.cuda.graph(graph):
            y = model(x)
        get(source, into=model, device=device)
        graph.replay()
        torch.testing.assert_close(y.cpu(), source(x.cpu()))


@pytest.mark.parametrize("device", [None, "cuda"])
def test_an_rnn_keeps_its_flat_buffer(get, device):
    source, model, x = torch.nn.LSTM(8, 8, 2), torch.nn.LSTM(8, 8, 2).cuda(), torch.rand(3, 2, 8)
    addresses = [each.data_ptr() for each in model.parameters()]
    get(source, into=model, device=device)
    assert [each.data_ptr() for each in model.parameters()] == addresses
    torch.testing.assert_close(model(x.cuda())[0].cpu(), source(x)[0], rtol=0, atol=1e-2)  # cuDNN rounds


@pytest.mark.filterwarnings("ignore:This instance was constructed with capturable=True")
def test_a_captured_step_goes_on_from_the_loaded_state(get):
    def job(rate, steps):
        model = torch.nn.Linear(8, 8).cuda()
        optimizer = torch.optim.Adam(model.parameters(), torch.tensor(rate, device="cuda"), capturable=True)
        for parameter in model.parameters():
            parameter.grad = torch.ones_like(parameter)
        for _ in range(steps):
            optimizer.step()
        return {"model": model, "optimizer": optimizer}

    source, target, graph = job(0.5, 3), job(0.1, 1), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        target["optimizer"].step()
    get(source, into=target)
    graph.replay()
    source["optimizer"].step()
    torch.testing.assert_close(target["model"].state_dict(), source["model"].state_dict())
