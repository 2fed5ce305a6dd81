from crossdock.testing import PluginConformance


class TestConformance(PluginConformance):
    framework = "files"
