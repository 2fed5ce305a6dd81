"""Importing one plugin and calling its hooks, apart from all others."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from crossdock._errors import PluginError, type_name
from crossdock._kernel.builders import BuilderContext
from crossdock._kernel.converter import Converter
from crossdock._kernel.discovery import FIRST_PARTY, Installed
from crossdock._kernel.resolvers import ResolverContext

_HOOKS = "crossdock_register_builders and crossdock_register_resolvers"


@dataclass
class Converters:
    """What one plugin registered."""

    builders: dict[type, Converter]
    resolvers: dict[str, Converter]
    provided: Mapping[type, object]
    deleted: Callable[..., object]


def import_plugin(plugin: Installed) -> object:
    try:
        return plugin.load()
    except PluginError as error:  # it has said itself what is wrong
        raise PluginError(f"the plugin {plugin.name!r} cannot be used: {error}") from error
    except (Exception, SystemExit) as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing in {plugin.name, *plugin.packages}:
            from crossdock._kernel.hints import install_hint

            is_ours = plugin.name in FIRST_PARTY and plugin.distribution == f"crossdock-{plugin.name}"
            hint = install_hint(plugin.name) if is_ours else "Install it."
            raise PluginError(
                f"the plugin {plugin.name!r} is installed, but its framework {missing!r} is not. {hint}"
            ) from error
        raise _failure(plugin.name, error) from error


def call_hooks(plugin: object, name: str) -> Converters:
    """Collect a plugin's converters in tables of their own, so that a failure leaves no trace."""
    import pluggy

    from crossdock._kernel import specs

    builders, resolvers = BuilderContext(), ResolverContext()
    manager = pluggy.PluginManager("crossdock")
    manager.add_hookspecs(specs)
    try:
        manager.register(plugin, name)
        manager.check_pending()  # or a misspelt hook would pass in silence
        returned = manager.hook.crossdock_register_builders(builders=builders)
        returned += manager.hook.crossdock_register_resolvers(resolvers=resolvers)
    except pluggy.PluginValidationError as error:
        raise PluginError(f"the plugin {name!r} is invalid: {error}. The hooks are {_HOOKS}.") from error
    except Exception as error:
        raise _failure(name, error) from error
    if not manager.get_hookcallers(plugin):
        raise PluginError(f"the plugin {name!r} has no hooks. Mark {_HOOKS} with @crossdock.hookimpl.")
    converters = [*builders._tables[0].values(), *resolvers._tables[0].values()]
    if returned and not converters:
        raise PluginError(
            f"a hook of the plugin {name!r} returned a {type_name(type(returned[0]))}, and registered "
            "nothing. Call register() on the hook's argument."
        )
    for converter in converters:
        converter.plugin = name
    if name != "crossdock":  # the core's own would pay for these checks at every start
        hooks = [hook for hook in dir(plugin) if hook.startswith("crossdock_register")]
        unmarked = [hook for hook in hooks if not manager.parse_hookimpl_opts(plugin, hook)]
        for slip in _minor_mistakes(unmarked, converters, resolvers._tables[0]):
            warnings.warn(f"in the plugin {name!r}, {slip}.", RuntimeWarning, stacklevel=2)
    return Converters(
        builders._tables[0], resolvers._tables[0], resolvers._provided, manager.hook.crossdock_deleted
    )


def _minor_mistakes(
    unmarked: list[str], converters: list[Converter], typenames: Iterable[str]
) -> Iterator[str]:
    """Mistakes that leave the rest of a plugin usable."""
    for hook in unmarked:
        yield f"{hook} is not called: mark it with @crossdock.hookimpl"
    for typename in typenames:
        if "::" not in typename:
            yield f"the typename {typename!r} has no prefix: a built-in one starts with 'crossdock::'"
    for converter in converters:
        try:
            inspect.signature(converter.function).bind_partial(None, None)
        except TypeError:
            yield f"the converter for {converter.subject} must take two arguments: subject and context"
        except ValueError:  # it is built in, and has no signature
            pass


def _failure(name: str, error: BaseException) -> PluginError:
    return PluginError(f"the plugin {name!r} failed to load: {type(error).__name__}: {error}")
