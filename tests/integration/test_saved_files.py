"""A saved file passes between environments, and training goes on from it exactly."""

import keras
import numpy as np
import pandas as pd
import pytest
import torch
import xgboost

import crossdock as cd
from support.processes import mapping_of

JOB = """
    import pandas as pd, torch
    from crossdock_loader import Loader

    def train(path, steps, resumes):
        random = np.random.default_rng(0)
        table = pd.DataFrame(random.normal(size=(40, 2)), columns=["x", "y"])
        table["kind"] = random.choice(list("abc"), 40)

        torch.manual_seed(int(resumes))
        model = torch.nn.Sequential(
            torch.nn.Linear(2, 200), torch.nn.BatchNorm1d(200), torch.nn.Dropout(), torch.nn.Linear(200, 100)
        )
        optimizer = torch.optim.AdamW(model.parameters(), 0.01)
        job = {"model": model, "optimizer": optimizer, "random": torch.default_generator}
        job["schedule"] = torch.optim.lr_scheduler.StepLR(optimizer, 3, 0.5)
        # The saved Coding has a category that the table lacks, so a new one would give other codes.
        first = pd.concat([table, table[:1].assign(kind="A")])
        coding = cd.load(path)["coding"] if resumes else cd.tabular.coding(first, label="y")
        job["loader"] = Loader(table, 8, shuffle=True, seed=int(resumes), label="y", like=coding)
        step = cd.load(path, framework="torch", into=job)["step"] if resumes else 0

        while step < steps:
            for x, y in job["loader"]:
                x, y = (torch.tensor(np.asarray(each)) for each in (x, y))
                loss = (model(x).mean(1) - y).square().mean()
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                job["schedule"].step()
                print(loss.item().hex())
                if (step := step + 1) == steps:
                    cd.save(job | {"coding": coding, "step": step}, path)
                    break
"""


def test_a_checkpoint_resumes_exactly_after_a_trip_through_an_environment_without_torch(run_in, tmp_path):
    whole, parts = tmp_path / "whole.crossdock", tmp_path / "parts.crossdock"
    # The second run stops in the middle of its second epoch.
    code = JOB + "    train(sys.argv[1], 13, False), train(sys.argv[2], 7, False)"
    losses = run_in(None, code, whole, parts).split()
    code = """
        from crossdock._tools.cli.main import main
        assert main(["put", sys.argv[1], "--name", "job"]) == 0
        os.remove(sys.argv[1])
        cd.save(cd.connect().handle("job"), sys.argv[1])
    """
    run_in("oldest", code, parts)
    code = JOB + "    train(sys.argv[1], 13, True)"
    losses += run_in(None, code, parts, env={"CROSSDOCK_STORE": "/dev/null/no store"}).split()
    assert (losses[13:], len(set(losses))) == (losses[:13], 13)
    first, second = (cd.load(path, framework="torch") for path in (whole, parts))
    torch.testing.assert_close(first["model"], second["model"], rtol=0, atol=0)
    torch.testing.assert_close(first["optimizer"]["state"], second["optimizer"]["state"], rtol=0, atol=0)


@pytest.mark.parametrize(("writer", "reader"), [("core", "oldest"), ("oldest", "core")])
def test_the_oldest_and_newest_libraries_load_each_others_files(run_in, tmp_path, writer, reader):
    run_in(writer, "from support.corpus import corpus; cd.save(corpus(), sys.argv[1])", tmp_path / "all")
    code = """
        from support.corpus import corpus
        from support.sameness import assert_same
        assert_same(cd.load(sys.argv[1]), corpus())
    """
    run_in(reader, code, tmp_path / "all")


def test_a_torch_model_keeps_its_weights_in_the_file_and_trains_without_changing_it(tmp_path):
    source, first, second = (torch.nn.Linear(300, 300) for _ in range(3))
    cd.save(source, tmp_path / "model")
    for model in (first, second):
        assert cd.load(tmp_path / "model", framework="torch", into=model, mmap=True) is model
        assert f"{tmp_path}/model" in mapping_of(model.weight.data_ptr(), model.weight.nbytes)
    torch.nn.init.zeros_(first.weight)
    assert torch.equal(second.weight, source.weight)
    assert torch.equal(cd.load(tmp_path / "model", framework="torch")["weight"], source.weight)


def test_a_damaged_file_leaves_the_model_as_it_was(tmp_path):
    model, path = torch.nn.Linear(300, 300), tmp_path / "model"
    before = model.weight.clone()
    cd.save(torch.nn.Linear(300, 300), path)
    path.write_bytes(path.read_bytes()[:-4] + b"\xff" * 4)
    with pytest.raises(cd.CorruptObject, match="its data is damaged"):
        cd.load(path, framework="torch", into=model)
    assert torch.equal(model.weight, before)


def test_a_keras_model_goes_on_training_from_a_file(tmp_path):
    x = np.random.default_rng(0).normal(size=(8, 200)).astype(np.float32)
    model = keras.Sequential([keras.Input((200,)), keras.layers.Dense(200)])
    model.compile("adam", "mse", run_eagerly=True)
    model.train_on_batch(x, x)
    cd.save({"model": model}, tmp_path / "model")
    saved = (tmp_path / "model").read_bytes()
    loaded = cd.load(tmp_path / "model", framework="tensorflow")["model"]
    for each in (model, loaded):
        each.train_on_batch(x, x)
    assert all(map(np.array_equal, model.get_weights(), loaded.get_weights()))
    assert (tmp_path / "model").read_bytes() == saved


def test_a_saved_table_in_partitions_comes_as_each_frameworks_type(store, tmp_path):
    table = pd.DataFrame({"x": np.arange(6.0), "kind": list("aabbcc"), "y": [0, 1] * 3})
    whole, path = store.assemble([store.stage(table[:3]), store.stage(table[3:])]), tmp_path / "table"
    cd.save(store.handle(whole), path)
    store.delete(whole)
    expected = [[row, row // 2] for row in range(6)]
    assert [x.tolist() for x, _ in cd.load(path, framework="torch", label="y")] == expected
    dataset = cd.load(path, framework="tensorflow", label="y", stack=True)
    assert [x.numpy().tolist() for x, _ in dataset] == expected
    matrix = cd.load(path, framework="xgboost", label="y")
    assert matrix.get_data().toarray().tolist() == expected
    booster = xgboost.train({"min_child_weight": 0}, matrix, 2)
    cd.save(booster, path)
    assert cd.load(path, framework="xgboost").predict(matrix).tolist() == booster.predict(matrix).tolist()
