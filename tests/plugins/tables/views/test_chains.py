"""Whatever chain of views, joins and splits leads to it, an object gives what plain libraries give."""

import pytest

from support import chains
from support.chains import windows
from support.chains.readers import READERS


@pytest.mark.parametrize("seed", chains.seeds(200))
def test_a_chain_gives_what_its_model_does(seed, tmp_path):
    chains.check(seed, [*READERS, *windows.READERS], tmp_path)
