import numpy as np
import xarray

from crossdock.testing import PluginConformance


class TestXarray(PluginConformance):
    framework = "xarray"

    def native_values(self):
        days = {"day": np.arange("2020-01", "2020-02", dtype="M8[D]")}
        return [xarray.DataArray(np.arange(31.0), days, name="rain", attrs={"unit": "mm"})]

    def assert_same(self, got, put):
        xarray.testing.assert_identical(got, put)
