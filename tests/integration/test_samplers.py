"""A Loader with torch's samplers, on ranks and after a resume, and in Lightning."""

import itertools

import lightning
import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DistributedSampler, RandomSampler, SubsetRandomSampler, WeightedRandomSampler

from crossdock_loader import Loader
from support.epochs import plain

ROWS = np.arange(60)
RANDOM = {
    "global": lambda: RandomSampler(ROWS),
    "own generator": lambda: RandomSampler(ROWS, generator=torch.Generator().manual_seed(torch.seed())),
    "subset": lambda: SubsetRandomSampler(ROWS.tolist()),
    "weighted": lambda: WeightedRandomSampler(ROWS + 1.0, 60, replacement=False),
}


def flat(batches, most=None):
    return [row for batch in itertools.islice(batches, most) for row in batch.tolist()]


@pytest.mark.parametrize("kind", RANDOM)
def test_a_random_sampler_gives_each_row_once_on_ranks_and_after_a_resume(kind):
    ranks = [Loader(ROWS, 4, sampler=RANDOM[kind](), rank=rank, world_size=2) for rank in range(2)]
    first, seen = flat(ranks[0]) + flat(ranks[1]), flat(ranks[0], 2) + flat(ranks[1], 2)
    (resumed := Loader(ROWS, 5, sampler=RANDOM[kind]())).load_state_dict(plain(ranks[0].state_dict()))
    assert sorted(first) == sorted(seen + flat(resumed)) == ROWS.tolist()
    assert seen[:8] != first[:8]


def test_without_a_seed_a_random_sampler_still_follows_torchs():
    def order(of_torch, **how):
        torch.manual_seed(of_torch)
        return flat(Loader(ROWS, 4, sampler=RandomSampler(ROWS), **how))

    assert order(1) == order(1) != order(2)
    assert order(1, seed=7) == order(2, seed=7)


def test_a_released_state_goes_on_in_the_order_of_the_samplers_own_generator():
    def sampler():
        return RandomSampler(ROWS, generator=torch.Generator().manual_seed(3))

    state = Loader(ROWS, 4, sampler=ROWS).state_dict() | {"rows": 8, "batches": 2}
    del state["first"], state["replicas"]
    (resumed := Loader(ROWS, 4, sampler=sampler())).load_state_dict(state)
    assert flat(resumed) == list(sampler())[8:]
    with pytest.raises(ValueError, match="global generator"):
        Loader(ROWS, 4, sampler=RandomSampler(ROWS)).load_state_dict(state)


@pytest.mark.parametrize("how", [{}, {"rank": "auto"}, {"rank": 1, "world_size": 2}])
def test_a_distributed_sampler_is_not_shared_out_again(monkeypatch, how):
    def loader(rank, ranks=2):
        return Loader(ROWS, 4, sampler=DistributedSampler(ROWS, ranks, rank), **how)

    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    stopped, resumed = [loader(0), loader(1)], [loader(0), loader(1)]
    seen = flat(stopped[0], 2) + flat(stopped[1], 2)
    for each in resumed:
        each.load_state_dict(stopped[0].state_dict())
        seen += flat(each)
    assert sorted(seen) == ROWS.tolist()
    with pytest.raises(ValueError, match="num_replicas=2"):
        loader(0, 3).load_state_dict(stopped[0].state_dict())


def test_a_distributed_sampler_does_not_pad_an_evaluation_unasked():
    def rows(ranks, **how):
        return flat(Loader(ROWS, 4, sampler=DistributedSampler(ROWS, ranks, 6, shuffle=False), **how))

    with pytest.raises(ValueError, match="remainder='uneven'"):
        rows(7)
    assert (rows(7, remainder="pad"), rows(10)) == ([*range(6, 60, 7), 2], list(range(6, 60, 10)))


@pytest.mark.filterwarnings("ignore::Warning:lightning")
def test_lightning_resumes_a_loader_without_a_callback(tmp_path):
    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight, self.seen = torch.nn.Parameter(torch.ones(())), []

        def training_step(self, batch):
            self.seen += batch.tolist()
            return self.weight * batch.sum()

        def validation_step(self, batch):
            pass

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    def fit(checkpoint=None, **how):
        loaders = (Loader(ROWS, 20, shuffle=shuffle, seed=1, framework="torch") for shuffle in (True, False))
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        trainer = lightning.Trainer(accelerator="cpu", max_epochs=3, **quiet, **how)
        trainer.fit(model := Model(), *loaders, ckpt_path=checkpoint)
        return model.seen

    by_step = ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, every_n_train_steps=1)
    unbroken = fit(callbacks=[ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1), by_step])
    for checkpoint, done in {"epoch=0": 60, "step=3": 60, "step=4": 80}.items():
        assert fit(tmp_path / f"{checkpoint}.ckpt", enable_checkpointing=False) == unbroken[done:]
