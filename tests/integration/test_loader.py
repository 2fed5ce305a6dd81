"""The loader with real frameworks."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import crossdock as cd
from crossdock_loader import Loader
from support.processes import mapping_of

MODES = ["thread", "process"]


@pytest.mark.parametrize("mode", MODES)
def test_torch_batches_are_the_collated_memory_and_stay_as_they_are(mode):
    rows = [(np.full(20_000, index, np.float32), index, f"row {index}") for index in range(40)]
    with cd.for_torch():
        loader = Loader(rows, 2, num_workers=2, mode=mode)
    with loader:
        kept = [(x[:, :5], y, names) for step, (x, y, names) in enumerate(loader) if step % 4 == 0]
        assert len({x.data_ptr() for x, _, _ in loader}) <= 16
    for step, (x, y, names) in enumerate(kept):
        assert (x.dtype, y.dtype, x.untyped_storage().resizable()) == (torch.float32, torch.int64, False)
        assert x[:, 4].tolist() == y.tolist() == [8 * step, 8 * step + 1]
        assert names == [f"row {index}" for index in y.tolist()]


def test_torch_datasets_and_samplers_give_what_a_dataloader_gives(store):
    x = torch.randn(11, 3, generator=torch.Generator().manual_seed(0))
    frame = pd.DataFrame({"a": x[:, 0].numpy(), "y": range(11)})
    for dataset in (
        TensorDataset(x.clone().requires_grad_(), x.bfloat16(), torch.arange(11)),
        torch.utils.data.Subset(TensorDataset(x), [5, 1, 2]),
        store.get(store.put(frame), framework="torch", label="y"),
    ):
        sampler = DistributedSampler(dataset, 2, 1)
        loader = Loader(dataset, 4, sampler=sampler, framework="torch", num_workers=2)
        for epoch in range(2):
            ours = list(loader)
            sampler.set_epoch(epoch)
            torch.testing.assert_close(ours, list(DataLoader(dataset, 4, sampler=sampler)), rtol=0, atol=0)


def test_torch_in_worker_processes_is_seeded_and_keeps_its_dtypes():
    def noise(index, item):
        return torch.rand(4).bfloat16()

    def epoch(workers):
        how = {"num_workers": workers, "mode": "process", "framework": "torch"}
        with Loader(range(4), seed=0, transform=noise, **how) as loader:
            return torch.cat(list(loader))

    drawn = epoch(2)
    assert (drawn.dtype, len(drawn.unique(dim=0))) == (torch.bfloat16, 4)
    assert torch.equal(drawn, epoch(1))


def test_a_model_learns_from_a_stored_table_and_its_checkpoint_holds_the_state(store, tmp_path):
    a = np.random.default_rng(0).normal(size=256)
    store.put(pd.DataFrame({"a": a, "y": 3 * a - 1}), name="train")
    loader = Loader("train", 16, label="y", shuffle=True, framework="torch")
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(4):
        for x, y in loader:
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(model(x)[:, 0], y).backward()
            optimizer.step()
    assert [model.weight.item(), model.bias.item()] == pytest.approx([3, -1], abs=0.01)
    torch.save(loader.state_dict(), tmp_path / "state")
    assert torch.load(tmp_path / "state") == store.get(store.put(loader.state_dict())) == loader.state_dict()


def test_tensorflow_aliases_batches_and_keeps_them_from_being_overwritten(run_in):
    code = """
        import warnings
        with warnings.catch_warnings(action="ignore"):
            import tensorflow as tf
        from crossdock_loader import Loader

        def address(value): return np.asarray(value).ctypes.data

        rows = [(np.full(20_001, index, np.float32), np.full(3, index, np.uint8)) for index in range(40)]
        collated = []
        for mode in ("thread", "process"):
            with cd.for_tensorflow() as (_, tensorflow):
                def spy(node, resolvers):
                    collated.append(address(resolvers.default(node)))
                    return tensorflow(node)
                with cd.resolver_context({"crossdock::Tensor": spy}):
                    loader = Loader(rows, 2, num_workers=2, mode=mode)
            kept = []
            for step, (x, y) in enumerate(loader):
                assert tf.is_tensor(x) and [address(x), address(y)] == collated[-2:]
                kept += [x] * (step % 5 == 0)
            print([int(tf.reduce_max(x)) for x in kept])
        print(next(iter(Loader([tf.ones(2), tf.zeros(2)], 2))).tolist())
    """
    assert run_in(None, code).splitlines() == ["[1, 11, 21, 31]"] * 2 + ["[[1.0, 1.0], [0.0, 0.0]]"]


@pytest.mark.parametrize("framework", ["default", "torch", "tensorflow", "xgboost"])
def test_a_loader_resumes_from_a_checkpoint_under_any_framework(framework):
    running, resumed = (Loader(np.arange(20), 4, shuffle=True, seed=seed) for seed in (1, 2))
    batches = iter(running)
    next(batches)
    got = cd.get(cd.put({"loader": running, "step": 1}), framework=framework, into={"loader": resumed})
    assert got == {"loader": resumed, "step": 1}
    assert [batch.tolist() for batch in resumed] == [batch.tolist() for batch in batches]


@pytest.mark.parametrize("framework", ["default", "tensorflow"])
def test_a_loader_and_a_keras_model_are_loaded_together_or_not_at_all(framework):
    import keras

    def job(units, seed):
        model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(units)])
        return {"loader": Loader(range(8), seed=seed), "model": model}

    source, fits, too_wide = job(1, seed=1), job(1, seed=2), job(2, seed=3)
    stored = cd.put(source)
    assert cd.get(stored, framework=framework, into=fits) == fits
    assert fits["model"].get_weights()[0] == source["model"].get_weights()[0]
    with pytest.raises(cd.ConversionError, match="shape"):
        cd.get(stored, framework=framework, into=too_wide)
    assert [each["loader"].state_dict()["seed"] for each in (fits, too_wide)] == [1, 3]


def test_a_torch_module_is_not_given_numpy_arrays():
    with pytest.raises(cd.ConversionError, match="Pass framework='torch'"):
        cd.get(cd.put(torch.nn.Linear(1, 1)), into=torch.nn.Linear(1, 1))


def test_workers_share_the_tensors_of_a_torch_dataset():
    series = torch.arange(10_000.0)
    dataset = TensorDataset(series.unfold(0, 100, 1), series[99:].bfloat16(), series[99:].clone())

    def where(samples):
        return samples, "crossdock-loader" in mapping_of(dataset.tensors[0].data_ptr())

    with Loader(dataset, 2, sampler=[5, 900], collate_fn=where, num_workers=1, mode="process") as loader:
        ((samples, shared),) = loader
    torch.testing.assert_close(samples, [dataset[5], dataset[900]], rtol=0, atol=0)
    assert shared
