import warnings

import numpy as np
import pytest

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # it uses np.bool and its kin
    import mxnet as mx


@pytest.fixture(autouse=True)
def quiet_mxnet():
    """MXNet's nd.array reaches into a module that scipy has deprecated. pytest restores the filters."""
    warnings.filterwarnings("ignore", "Please import `csr_matrix`", DeprecationWarning, "mxnet")


@pytest.fixture(autouse=True)
def seeded():
    mx.random.seed(0)
    np.random.seed(0)  # which gluon's shuffles follow


@pytest.fixture
def get(store):
    return lambda value, **options: store.get(store.put(value), framework="mxnet", **options)


@pytest.fixture
def numpy_mode():
    mx.npx.set_np()
    yield
    mx.npx.reset_np()
