import numpy as np
import pyarrow as pa
import pytest

import crossdock as cd


@pytest.fixture
def numbers():
    """A stored table whose column n counts its 100 rows."""
    cd.put(pa.table({"n": np.arange(100), "text": [f"row {at}" for at in range(100)]}), name="numbers")
    return "numbers"
