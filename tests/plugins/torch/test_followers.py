"""Models and batches that follow a name."""

import pandas as pd
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader

import crossdock as cd
from support.processes import bytes_in, is_mapped


def network(step):
    model = nn.Sequential(nn.Linear(512, 512), nn.Linear(512, 512))
    for parameter in model.parameters():
        nn.init.constant_(parameter, step)
    return model


def steps_in(model):
    return nn.utils.parameters_to_vector(model.parameters()).unique().tolist()


def test_a_model_views_one_version_and_lets_the_last_one_go(store, no_cycle_collector):
    store.put(network(0), name="policy")
    size, model = bytes_in(store.path), network(-1)
    parameters = list(model.parameters())
    with cd.for_torch():
        policy = store.follow("policy", into=model)
    for step in (1, 2):
        store.put(network(step), name="policy")
        assert steps_in(model) == [step - 1]
        assert (policy.refresh(), policy.value, steps_in(model)) == (True, model, [step])
        assert (bytes_in(store.path), all(is_mapped(each.data_ptr()) for each in parameters)) == (size, True)
    store.put(network(3).state_dict() | {"1.bias": torch.ones(1)}, name="policy")
    with pytest.raises(cd.ConversionError, match=r"'1\.bias' is stored with the shape"):
        policy.refresh()
    assert steps_in(model) == [2]


@pytest.mark.parametrize("workers", [0, 1])
def test_followed_draws_go_on_with_the_next_epoch(store, workers):
    def drawn(batches):
        how = {"num_workers": workers, "multiprocessing_context": "fork"} if workers else {}
        return [batch["row"].tolist() for batch in DataLoader(batches, batch_size=None, **how)]

    store.put(table := pd.DataFrame({"row": range(100)}), name="replay")
    options = {"framework": "torch", "batch_size": 4, "sample": "uniform", "draws": 8, "seed": 0}
    unbroken, replay = store.get("replay", **options), store.follow("replay", **options)
    for _ in range(3):
        assert drawn(replay.value) == [batch["row"].tolist() for batch in unbroken]
        store.put(table, name="replay")
        assert replay.refresh()
