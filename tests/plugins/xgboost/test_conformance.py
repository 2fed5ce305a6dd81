import numpy as np
import xgboost

from crossdock.testing import PluginConformance


class TestConformance(PluginConformance):
    framework = "xgboost"

    def to_array(self, value):
        return value.get_data().toarray()

    def to_xy(self, dataset):
        return self.to_array(dataset), dataset.get_label()

    def native_values(self):
        return [xgboost.DMatrix(np.eye(3), [1, 2, 3])]
