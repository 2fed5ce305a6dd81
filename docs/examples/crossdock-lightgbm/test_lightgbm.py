from crossdock.testing import PluginConformance


class TestLightGBM(PluginConformance):
    framework = "lightgbm"

    def to_xy(self, dataset):
        return dataset.data, dataset.label
