from sklearn.linear_model import Ridge

from crossdock.testing import PluginConformance


class TestConformance(PluginConformance):
    framework = "sklearn"

    def to_array(self, value):
        return value

    def to_xy(self, dataset):
        return dataset

    def native_values(self):
        return [Ridge(0.3).fit([[0.0], [1.0]], [1, 4])]

    def assert_same(self, got, put):
        assert (got.get_params(), got.predict([[7.0]])) == (put.get_params(), put.predict([[7.0]]))
