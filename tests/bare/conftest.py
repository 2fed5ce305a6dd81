"""These tests need an environment that has `crossdock-core` and nothing for tables: `tox -e bare`."""

from importlib.util import find_spec

import pytest

import crossdock as cd


@pytest.fixture(scope="session", autouse=True)
def nothing_else_is_installed():
    assert [name for name in ("pandas", "pyarrow", "scipy", "tqdm", "ml_dtypes") if find_spec(name)] == []
    assert cd.plugins() == []
