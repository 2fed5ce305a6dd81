"""Every kind of draw gives the batches that it gives under numpy."""

import functools

import pytest
import torch
from torch.utils.data import DataLoader

import crossdock as cd
from support import draws


def test_ranks_draw_and_resume():
    draws.check_every_kind(functools.partial(cd.get, framework="torch"))


def test_the_global_seed_applies():
    draws.check_the_frameworks_seed_applies("torch", torch.manual_seed)


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("kind", draws.KINDS)
def test_workers_and_a_device_change_no_draw(kind):
    source, how = draws.sources(20, 9, 4), draws.options_of(kind)
    on_device = cd.get(source, framework="torch", device="cpu", **how)
    how["seed"] = on_device.state_dict()["seed"]
    expected, batches = (cd.get(source, framework=name, **how) for name in ("numpy", "torch"))
    loader = DataLoader(batches, batch_size=None, num_workers=2, multiprocessing_context="fork")
    for _ in range(2):
        assert draws.listed(on_device) == draws.listed(loader) == draws.listed(expected)
