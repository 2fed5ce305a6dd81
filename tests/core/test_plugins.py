"""Discovery and lazy loading, with plugins that are really on the path of a new process."""

import textwrap
import types

import pytest

import crossdock as cd
from support.processes import run

GEO = """
    import crossdock as cd
    from geolib import Point

    print("hooks imported")

    @cd.hookimpl
    def crossdock_register_builders(builders):
        print("hook called")
        builders.register(Point, lambda value, builders: cd.Node("geo::Point"), subclasses=True)

    @cd.hookimpl
    def crossdock_register_resolvers(resolvers):
        resolvers.register("geo::Point", lambda node, resolvers: "a point")
        resolvers.register("crossdock::Tensor", lambda node, resolvers: resolvers.framework)
"""


@pytest.fixture
def site(tmp_path):
    """A folder of distributions. `site.run` starts a process that has them installed."""

    def install(name, source, distribution=None, package="geolib", group="packages"):
        distribution = distribution or f"cd_{name}"
        (tmp_path / f"{distribution}.py").write_text(textwrap.dedent(source))
        info = tmp_path / f"{distribution}-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.2\n")
        points = f"[crossdock]\n{name} = {distribution}\n[crossdock.{group}]\n{package} = {distribution}\n"
        (info / "entry_points.txt").write_text(points)

    def run_there(code):
        return run(code, env={"PYTHONPATH": str(tmp_path)}).splitlines()

    (tmp_path / "geolib.py").write_text("class Point: pass")
    install("geo", GEO)
    return types.SimpleNamespace(install=install, run=run_there)


def test_importing_crossdock_loads_no_table_library_framework_or_plugin(site):
    code = """
        cd.get(cd.put({"a": np.ones(2)})), cd.plugins(), cd.for_geo
        print({"pandas", "pyarrow", "scipy", "torch", "xgboost", "cd_geo"} & set(sys.modules))
        print([plugin for plugin in cd.plugins() if plugin.name == "geo"], "for_geo" in dir(cd))
    """
    info = "PluginInfo(name='geo', distribution='cd_geo', version='1.2', state='installed')"
    assert site.run(code) == ["set()", f"[{info}] True"]


@pytest.mark.parametrize(
    ("asking", "answer"),
    [
        ("with cd.for_geo() as (builders, resolvers): print(cd.convert(np.ones(1)))", "geo"),
        ("with cd.for_framework('geo'): print(cd.convert(np.ones(1)))", "geo"),
        ("print(cd.convert(np.ones(1), framework='geo'))", "geo"),
        ("print(cd.get(cd.put(cd.Node('geo::Point'))))", "a point"),
        (
            "import geolib; print(cd.convert([type('Mine', (geolib.Point,), {})(), np.ones(1)]))",
            "['a point', array([1.])]",
        ),
    ],
)
def test_a_plugin_is_loaded_once_when_it_is_asked_for(site, asking, answer):
    assert site.run(f"{asking}\n{asking}") == ["hooks imported", "hook called", answer, answer]


def hooks(body, name="crossdock_register_builders(builders)"):
    return f"import crossdock as cd, geolib, numpy\n@cd.hookimpl\ndef {name}:\n    {body}"


@pytest.mark.parametrize(
    ("source", "message", "cause"),
    [
        ("import badlib", "is installed, but its framework 'badlib' is not", "ModuleNotFoundError"),
        ("import other_thing", "failed to load: ModuleNotFoundError", "ModuleNotFoundError"),
        ("1 / 0", "failed to load: ZeroDivisionError", "ZeroDivisionError"),
        (hooks("builders.register(slice, print); [].pop()"), "failed to load: IndexError", "IndexError"),
        (
            hooks("pass", "crossdock_register_resolver(resolvers)"),
            "unknown hook 'crossdock_register_resolver'",
            "Plugin",
        ),
        (hooks("pass", "crossdock_register_builders(context)"), "{'context'}", "PluginValidationError"),
        ("def crossdock_register_builders(builders): pass", "has no hooks", "NoneType"),
        (
            hooks("builders.register(geolib.Point, print)"),
            "'geo' and 'bad' both have a builder for geolib.Point",
            "None",
        ),
        (
            hooks("builders.register(numpy.ndarray, print)"),
            "'crossdock' and 'bad' both have a builder",
            "None",
        ),
    ],
)
def test_a_broken_plugin_is_named_and_harms_no_other(site, source, message, cause):
    site.install("bad", source, package="badlib")
    code = """
        print(cd.convert(np.ones(1), framework="geo"))
        try:
            cd.convert(1, framework="bad")
        except ImportError as error:
            print(type(error).__name__, type(error.__cause__).__name__, repr(str(error)))
        print({plugin.name: plugin.state for plugin in cd.plugins() if plugin.name in ("bad", "geo")})
        print(type(cd.convert(slice(1), allow_pickle=True)).__name__, cd.convert(np.ones(1)))
    """
    *_, before, error, states, after = site.run(code)
    assert (before, states, after) == ("geo", "{'bad': 'failed', 'geo': 'loaded'}", "slice [1.]")
    assert error.startswith(f"PluginError {cause}")
    assert "'bad'" in error
    assert message in error


def test_a_plugin_for_containers_is_loaded_once_its_package_is_imported_and_a_value_needs_it(site):
    build = "builders.register_container(lambda value, builders: builders(value.stop))"
    site.install("trees", hooks(build), package="colorsys", group="containers")
    code = """
        def state():
            return next(plugin.state for plugin in cd.plugins() if plugin.name == "trees")
        try:
            cd.put(slice(3))
        except cd.ConversionError:
            import colorsys
            print(cd.convert([1]), state(), cd.convert(slice(3)), state())
    """
    assert site.run(code) == ["[1] installed 3 loaded"]


def test_two_plugins_of_one_name(site):
    site.install("geo", GEO, distribution="rival")
    code = """
        try:
            cd.use("geo")
        except cd.PluginError as error:
            print(error)
    """
    assert site.run(code) == ["cd_geo and rival both provide a plugin named 'geo'. Uninstall one."]


def test_an_unknown_name_differs_from_a_plugin_that_is_not_installed(monkeypatch):
    monkeypatch.setattr("crossdock._kernel.registry.discover", dict)
    monkeypatch.setattr("crossdock._kernel.active.registry._installed", None)
    with pytest.raises(cd.PluginError, match=r"no plugin named 'mxnett'. Did you mean 'mxnet'\?"):
        cd.convert(1, framework="mxnett")
    with pytest.raises(AttributeError, match="no plugin named 'mxnett'"):
        cd.for_mxnett()
    with pytest.raises(AttributeError, match="crossdock_files, of the extra 'files'"):
        cd.ingest("trips.csv")
    with (
        pytest.raises(cd.PluginError, match=r"'mxnet' is not installed.*numpy.*pip install .*mxnet"),
        cd.for_mxnet(),
    ):
        pass


def test_a_plugin_from_a_notebook_can_be_registered_again_and_used_everywhere():
    code = """
        import threading
        def register(name, answer):
            class Hooks:
                @cd.hookimpl
                def crossdock_register_resolvers(self, resolvers):
                    typename = "crossdock::Scalar" if name == "one" else "crossdock::Bytes"
                    resolvers.register(typename, lambda *_: answer)
                @cd.hookimpl
                def crossdock_register_builders(self, builders):
                    if name == "one":
                        builders.register(slice, lambda value, builders: builders(0))
            cd.register_plugin(Hooks(), name)
        register("one", "first"), register("two", "other"), cd.use("one"), register("one", "second")
        thread = threading.Thread(target=lambda: print(cd.convert([slice(1), b"b"])))
        thread.start(), thread.join()
        with cd.for_two() as (builders, resolvers):
            print(resolvers.framework, cd.convert([1, b"b"]))
            resolvers.register("crossdock::Scalar", lambda *_: "mine")
        cd.use(None)
        print(cd.convert([1, b"b"]), cd.convert(1, framework="two"))
    """
    assert run(code).splitlines() == ["['second', b'b']", "two [1, 'other']", "[1, b'b'] 1"]


@pytest.mark.parametrize("name", ["default", "crossdock", "my plugin", None])
def test_names_that_no_plugin_can_have(name):
    with pytest.raises(ValueError, match="cannot name a plugin"):
        cd.register_plugin(object(), name)


class Returning:
    @cd.hookimpl
    def crossdock_register_resolvers(self, resolvers):
        return {"x::Y": print}


class Careless:
    @cd.hookimpl
    def crossdock_register_builders(self, builders):
        builders.register(Careless, lambda value, builders: "no node")

    def crossdock_register_resolvers(self, resolvers):
        resolvers.register("x::Y", print)


def test_a_plugin_that_returns_the_wrong_thing_is_named():
    with pytest.raises(cd.PluginError, match="'returning' returned a dict, and registered nothing"):
        cd.register_plugin(Returning(), "returning")
    with pytest.warns(RuntimeWarning, match="'careless', crossdock_register_resolvers is not called"):
        cd.register_plugin(Careless(), "careless")
    with pytest.raises(cd.ConversionError, match="in the plugin 'careless' returned a str"):
        cd.put(Careless())


@pytest.mark.parametrize(
    ("typename", "resolver", "message"),
    [
        ("Tensor", lambda node, resolvers: 1, "has no prefix"),
        ("x::Y", lambda node: 1, "must take two arguments"),
    ],
)
def test_a_resolver_that_could_never_run_is_pointed_out(typename, resolver, message):
    class Slipping:
        @cd.hookimpl
        def crossdock_register_resolvers(self, resolvers):
            resolvers.register(typename, resolver)

    with pytest.warns(RuntimeWarning, match=f"in the plugin 'slipping', .*{message}"):
        cd.register_plugin(Slipping(), "slipping")


@pytest.mark.parametrize("name", ["datasets", "jax", "polars", "sklearn"])
def test_a_users_own_plugin_may_have_the_name_of_one_of_ours_that_is_not_installed(site, name):
    site.install(name, GEO.replace("geo::", f"{name}::").replace("builders.register", "# "), package="other")
    code = f"""
        with cd.for_{name}():
            print(cd.convert(np.ones(1)), cd.convert(cd.Node("{name}::Point")))
    """
    assert site.run(code)[-1] == f"{name} a point"


def test_a_users_own_typename_may_start_with_the_name_of_a_plugin_that_is_not_installed(monkeypatch):
    monkeypatch.setattr("crossdock._kernel.registry.discover", dict)
    monkeypatch.setattr("crossdock._kernel.active.registry._installed", None)
    own = {"sklearn::Mine": lambda *_: "mine", "my::Box": lambda node, of: of.default(node.members["in"])}
    with cd.resolver_context(own):
        assert cd.convert(cd.Node("my::Box", members={"in": cd.Node("sklearn::Mine")})) == "mine"
