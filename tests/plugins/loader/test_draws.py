"""A Loader draws as a get does, from stored sources and from others that tell their labels."""

import collections
import functools

import numpy as np
import pyarrow.compute as pc
import pytest

import crossdock as cd
from crossdock_loader import Files, Loader, rng
from support import draws

LABELS = ["cat"] * 9 + ["dog"] * 2 + ["owl"]


class Photos:
    targets = LABELS

    def __len__(self):
        return len(LABELS)

    def __getitem__(self, index):
        return index, LABELS[index]


@pytest.mark.parametrize("workers", [0, 2])
def test_ranks_draw_and_resume(workers):
    draws.check_every_kind(functools.partial(Loader, num_workers=workers))


@pytest.mark.parametrize("kind", ["uniform", "weights"])
def test_worker_processes_change_no_draw(kind):
    source, how = draws.sources(20, 9, 4), draws.options_of(kind) | {"seed": 2}
    with Loader(source, num_workers=1, mode="process", **how) as loader:
        assert draws.listed(loader) == draws.listed(cd.get(source, framework="numpy", **how))


def test_sources_that_are_not_stored_are_balanced_by_their_labels(tmp_path):
    for path in (paths := [tmp_path / str(at) for at in range(12)]):
        path.write_bytes(b"")
    frame = draws.table(LABELS).to_pandas()
    for source, options in [
        (Photos(), {}),
        (Files(paths, labels=LABELS), {}),
        ((np.arange(12), np.array(LABELS)), {}),
        (frame, {"label": "y", "features": ["row"]}),
    ]:
        ((_, labels),) = Loader(source, 30, sample="balanced", draws=30, **options)
        assert list(collections.Counter(list(labels)).values()) == [10, 10, 10]


def test_any_source_is_drawn_uniformly():
    drawn = np.concatenate(list(Loader(range(5), 100, sample="uniform", draws=5000, seed=0)))
    assert np.abs(np.bincount(drawn) - 1000).max() < 100


def test_each_draw_has_random_numbers_of_its_own_which_no_rank_or_resume_changes():
    make = functools.partial(
        Loader, [0], sample="uniform", draws=12, seed=0, transform=lambda index, item: rng().random()
    )
    alone = np.concatenate(list(make(5))).tolist()
    assert len(set(alone)) == 12
    next(iter(stopped := make(3)))
    resumed = make(2, rank=1, world_size=3)
    resumed.load_state_dict(stopped.state_dict())
    assert np.concatenate(list(resumed)).tolist() == alone[4::3]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (range(4), {"sample": "uniform", "sampler": [0]}, "sampler= gives the order, so sample= cannot"),
        (range(4), {"sample": "uniform", "shuffle": True}, "shuffle=True cannot"),
        (range(4), {"draws": 3}, "needs sample="),
        (range(4), {"sample": "balanced"}, "needs the label of each sample"),
        (np.zeros((4, 2)), {"sample": "balanced"}, "needs the label of each sample"),
        (range(4), {"sample": [0.5, 0.5]}, "only where it reads a concat"),
        (range(4), {"sample": pc.field("w")}, "only where it reads a table"),
        (range(4), {"shuffle": "length"}, "column of lists"),
        (type("Short", (Photos,), {"targets": [1]})(), {"sample": "balanced"}, "12 samples, but 1 targets"),
    ],
)
def test_what_cannot_be_drawn_is_refused_at_once(source, options, message):
    with pytest.raises(cd.ArgumentValueError, match=message):
        Loader(source, 2, **options)


def test_a_loader_says_what_it_is():
    assert repr(Loader(range(1200), 32, num_workers=2)) == (
        "<Loader of 1,200 samples, in batches of 32, 2 thread workers>"
    )
