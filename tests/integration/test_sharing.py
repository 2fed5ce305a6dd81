"""`convert` shares memory, unless its result could then change an array that is immutable."""

import itertools

import jax
import numpy as np
import pytest
import tensorflow as tf
import torch

import crossdock as cd

# numpy's own arrays are not always aligned to 64 bytes, as JAX and TensorFlow need. Those of torch are.
ONES = {
    "numpy": lambda: torch.ones(64, 64).numpy(),
    "torch": lambda: torch.ones(64, 64),
    "jax": lambda: jax.numpy.ones((64, 64)),
    "tensorflow": lambda: tf.ones((64, 64)),
}
IMMUTABLE = ("jax", "tensorflow")


@pytest.mark.parametrize(("source", "target"), list(itertools.product(ONES, ONES)))
def test_only_what_torch_or_tensorflow_could_overwrite_is_copied(source, target):
    value = ONES[source]()
    result = cd.convert(value, framework=target)
    assert type(result) is type(ONES[target]())
    assert np.array_equal(np.asarray(result), np.ones((64, 64)))
    is_copied = source in IMMUTABLE and target in ("torch", "tensorflow")
    assert np.shares_memory(np.asarray(value), np.asarray(result)) != is_copied


@pytest.mark.parametrize("source", IMMUTABLE)
def test_no_write_through_a_result_changes_an_immutable_array(source):
    value = ONES[source]()
    with pytest.raises(ValueError, match="read-only"):
        cd.convert(value, framework="numpy")[0] = 0
    cd.convert(value, framework="torch").zero_()
    cd.convert(cd.convert(value, framework="numpy"), framework="torch").zero_()
    tf.raw_ops.InplaceUpdate(x=cd.convert(value, framework="tensorflow"), i=[0], v=tf.zeros((1, 64)))
    jax.jit(lambda x: x - 1, donate_argnums=0)(cd.convert(value, framework="jax")).block_until_ready()
    assert (np.asarray(value) == 1).all()
