"""Every kind of draw gives the batches that it gives under numpy."""

import functools

import crossdock as cd
from support import draws


def test_ranks_draw_and_resume():
    draws.check_every_kind(functools.partial(cd.get, framework="jax"))
