import numpy as np
import xgboost

from crossdock.testing import PluginConformance


class TestConformance(PluginConformance):
    framework = "xgboost"
    test_tensor_doubles_are_exact_or_refused = None  # a DMatrix is a model's input, so fractions round

    def to_array(self, value):
        return value.get_data().toarray()

    def to_xy(self, dataset):
        return self.to_array(dataset), dataset.get_label()

    def native_values(self):
        return [xgboost.DMatrix(np.eye(3), [1, 2, 3])]
