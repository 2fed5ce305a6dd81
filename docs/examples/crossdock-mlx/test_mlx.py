import numpy as np

from crossdock.testing import PluginConformance


class TestMLX(PluginConformance):
    framework = "mlx"

    def to_array(self, value):
        return np.array(value)

    def to_xy(self, dataset):
        return [np.array(field) for field in dataset]
