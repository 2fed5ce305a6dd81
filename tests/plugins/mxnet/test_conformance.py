import mxnet as mx

from crossdock.testing import PluginConformance


class TestConformance(PluginConformance):
    framework = "mxnet"

    def to_array(self, value):
        return value.asnumpy()

    def to_xy(self, dataset):
        return map(self.to_array, dataset.arrays)

    def native_values(self):
        return [mx.nd.arange(6, dtype="int32").reshape(2, 3)]
