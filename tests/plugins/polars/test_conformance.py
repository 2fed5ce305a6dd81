import polars as pl
from polars.testing import assert_series_equal

from crossdock.testing import PluginConformance


class TestConformance(PluginConformance):
    framework = "polars"

    def to_array(self, value):
        return value

    def native_values(self):
        return [pl.Series("size", ["b", None], pl.Enum(["b", "a"])), pl.Series("n", [2**60])]

    def assert_same(self, got, put):
        assert_series_equal(got, put)
