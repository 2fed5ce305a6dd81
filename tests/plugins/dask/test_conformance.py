import dask.array as da

from crossdock.testing import PluginConformance


class TestConformance(PluginConformance):
    framework = "dask"

    def to_array(self, value):
        return value.compute()

    def native_values(self):
        return [da.arange(12, chunks=5, dtype="i2"), da.ones((4, 6), chunks=3)]
