from typing import ClassVar

import tensorflow as tf

from crossdock.testing import PluginConformance


class TestConformance(PluginConformance):
    framework = "tensorflow"
    table_options: ClassVar = {"stack": True, "batch_size": 10}

    def to_array(self, value):
        return value.numpy()

    def to_xy(self, dataset):
        return next(dataset.as_numpy_iterator())

    def native_values(self):
        return [tf.constant([[1, 2]], tf.int16), tf.constant(0.5)]
