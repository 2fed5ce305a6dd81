"""Any producer reaches any consumer, with the same numbers."""

import json

import pytest

from support import parties


@pytest.fixture(scope="module")
def seen(run_in, tmp_path_factory):
    """By consumer and producer. Every producer has exited before the first consumer starts."""
    store = {"CROSSDOCK_STORE": str(tmp_path_factory.mktemp("store"))}

    def act(step, party):
        code = f"from support import parties; parties.{step}(sys.argv[1])"
        return run_in("mxnet" if party == "mxnet" else None, code, party, env=store)

    for party in parties.PRODUCERS:
        act("produce", party)
    return {party: json.loads(act("consume", party)) for party in parties.CONSUMERS}


@pytest.mark.parametrize("consumer", parties.CONSUMERS)
@pytest.mark.parametrize("producer", parties.PRODUCERS)
def test_the_same_numbers_everywhere(seen, producer, consumer):
    tensor, x, y = seen[consumer][producer]
    dtype = "float32" if consumer == "xgboost" else "float64"  # which is all that a DMatrix holds
    assert tensor == [dtype, parties.MATRIX.astype(dtype).tolist()]
    assert x == ["float32", parties.X.tolist()]
    assert y[1] == parties.Y.tolist()
    assert y[0] == "int64" or "xgboost" in (producer, consumer) or consumer == "pandas"
