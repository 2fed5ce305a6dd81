import lightgbm
import numpy as np

from crossdock.testing import PluginConformance

X = np.arange(80.0).reshape(40, 2)


class TestConformance(PluginConformance):
    framework = "lightgbm"

    def to_xy(self, dataset):
        return dataset.data, dataset.label

    def native_values(self):
        fitted = lightgbm.LGBMRegressor(n_estimators=2, n_jobs=1, min_child_samples=2, verbose=-1).fit(
            X, X[:, 0]
        )
        return [fitted, fitted.booster_]

    def assert_same(self, got, put):
        np.testing.assert_array_equal(got.predict(X), put.predict(X))
