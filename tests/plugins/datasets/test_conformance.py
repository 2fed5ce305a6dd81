import datasets

from crossdock.testing import PluginConformance


class TestConformance(PluginConformance):
    framework = "datasets"

    def to_array(self, value):
        return value

    def native_values(self):
        return [
            datasets.Dataset.from_dict({"kind": ["b", "a", "b"]}).class_encode_column("kind").select([2, 1])
        ]

    def assert_same(self, got, put):
        assert (got.features, got[:]) == (put.features, put[:])
