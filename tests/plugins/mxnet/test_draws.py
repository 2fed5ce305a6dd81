"""Every kind of draw gives the batches that it gives under numpy."""

import functools

import numpy as np

import crossdock as cd
from support import draws


def test_ranks_draw_and_resume():
    draws.check_every_kind(functools.partial(cd.get, framework="mxnet"))


def test_the_global_seed_applies():
    draws.check_the_frameworks_seed_applies("mxnet", np.random.seed)
