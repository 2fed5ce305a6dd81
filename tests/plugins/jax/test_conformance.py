import jax.numpy as jnp
import numpy as np

from crossdock.testing import PluginConformance


class TestConformance(PluginConformance):
    framework = "jax"

    def to_array(self, value):
        return np.asarray(value)

    def to_xy(self, dataset):
        return dataset

    def native_values(self):
        return [jnp.arange(6, dtype="int16").reshape(2, 3), jnp.array(True), jnp.full(2, 0.1, jnp.bfloat16)]
