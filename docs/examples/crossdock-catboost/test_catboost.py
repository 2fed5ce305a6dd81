from crossdock.testing import PluginConformance


class TestCatBoost(PluginConformance):
    framework = "catboost"

    def to_xy(self, pool):
        return pool.frame.to_numpy(), pool.get_label()
