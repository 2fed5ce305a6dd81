import functools
import os

import pytest

from support import processes

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # which announces itself on stderr


@pytest.fixture(autouse=True)
def seeded():
    import keras  # only once the variables above are set

    keras.utils.set_random_seed(0)


@pytest.fixture
def get(store):
    return functools.partial(store.get, framework="tensorflow")


@pytest.fixture
def run_tensorflow():
    """Run code in a new process, with tf and keras imported."""
    prelude = (
        "import sys\nimport keras\nimport numpy as np\nimport tensorflow as tf\nimport crossdock as cd\n"
    )
    return functools.partial(processes.run, prelude=prelude)
