import torch

from crossdock.testing import PluginConformance


class TestConformance(PluginConformance):
    framework = "torch"

    def to_array(self, value):
        return value.numpy()

    def to_xy(self, dataset):
        return dataset.tensors

    def native_values(self):
        return [torch.arange(6).reshape(2, 3).T, torch.tensor(True)]
