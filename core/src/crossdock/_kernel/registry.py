"""The default contexts, and the plugins that join them when first asked for."""

from __future__ import annotations

import importlib
import itertools
import os
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from crossdock._errors import ArgumentValueError, PluginError, did_you_mean, shortlist, type_name
from crossdock._kernel.builders import BuilderContext, Container
from crossdock._kernel.discovery import FIRST_PARTY, NO_FRAMEWORKS, TABLES, Installed, Part, discover
from crossdock._kernel.kinds import UNKNOWN, Kind
from crossdock._kernel.loading import Converters, call_hooks, import_plugin
from crossdock._kernel.resolvers import ResolverContext

_ALIASES = {"pytorch": "torch"}
_CORE = "crossdock"
# What the core alone lacks, so that it can say what to install.
_FROM_TABLES = {
    "framework": ("arrow", "numpy", "pandas"),
    "package": ("pandas", "pyarrow"),
}
_VERBS = dict.fromkeys(("append", "concat", "folds", "join", "split", "view"), TABLES) | {"map": "map"}


@dataclass(frozen=True)
class PluginInfo:
    """A plugin as `crossdock.plugins()` lists it. One from `register_plugin` has no distribution."""

    name: str
    distribution: str | None
    version: str | None
    state: Literal["installed", "loaded", "failed"]


class Registry:
    def __init__(self) -> None:
        self.builders = BuilderContext(self._load_for_class)
        self.resolvers = ResolverContext(self._load_for_typename)
        self.built_in_typenames: set[str] = set()
        self._unloaded: list[Part] = []
        self._parts: set[Part] = set()
        self._kinds: dict[str, Kind] = {}
        self._installed: dict[str, list[Installed]] | None = None
        self._loaded: dict[str, Converters] = {}
        self._frameworks: dict[str, ResolverContext] = {"default": self.resolvers}
        self._failed: set[str] = set()
        self._owners: dict[type, str] = {}
        self._lock = threading.RLock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: setattr(self, "_lock", threading.RLock()))

    def add_built_ins(self, built_ins: Sequence[Part]) -> None:
        self._unloaded += built_ins
        self.built_in_typenames.update(*(built_in.typenames for built_in in built_ins))

    def framework(self, name: str) -> ResolverContext:
        """The resolvers of the plugin `name` on top of the defaults."""
        if not isinstance(name, str):
            raise PluginError(f"a framework is named by text such as 'torch', not by {name!r}.")
        name = _ALIASES.get(name, name)
        if name not in self._frameworks:
            self._load(name)
        return self._frameworks[name]

    def converters(self, name: str) -> Converters:
        return self._loaded[self.framework(name).framework]

    def kind(self, typename: str) -> Kind:
        """It loads only a plugin that claims the typename, so a look at an object imports no framework."""
        if typename not in self._kinds:
            self._load_parts((), typename)
            if typename not in self.built_in_typenames and (name := self._claimant(typename)):
                self.framework(name)
        return self._kinds.get(typename, UNKNOWN)

    def loaded_kind(self, typename: str) -> Kind:
        return self._kinds.get(typename, UNKNOWN)

    def is_known(self, typename: str) -> bool:
        return typename in self.built_in_typenames or self.kind(typename) is not UNKNOWN

    def verb(self, name: str) -> Callable[..., Any] | None:
        """A function that a plugin adds to `crossdock` and to Store. It takes the Store first."""
        if name.startswith("_"):  # libraries probe for such names, which must not start a search
            return None
        if owners := [plugin for plugin in self._all_installed() if name in plugin.verbs]:
            return _only(owners, f"the verb {name!r}").verbs[name].load()  # type: ignore[no-any-return]

        def missing(store: object, *_: object, **__: object) -> None:
            raise _not_installed(_VERBS[name], f"{name}() needs the plugin {_VERBS[name]!r}, which")

        return missing if name in _VERBS else None

    def verbs(self) -> list[str]:
        return [name for plugin in self._all_installed() for name in plugin.verbs]

    def frameworks(self) -> set[str]:
        parts = (part.framework for plugin in self._all_installed() for part in plugin.parts)
        return {*self._frameworks, *self._find_installed(), *filter(None, parts)} - set(NO_FRAMEWORKS)

    def options(self) -> set[str]:
        """All that a resolver takes, under numpy or a framework that is loaded."""
        if self.knows(TABLES):
            self.framework("numpy")
        resolvers = [each for context in self._frameworks.values() for each in context._tables[0].values()]
        return {name for resolver in resolvers for name in resolver.parameters[0]}

    def need_tables(self, what: str) -> None:
        if not self.knows(TABLES):
            raise _not_installed(TABLES, f"{what} needs the plugin 'tables', which")

    def load_package(self, package: str) -> None:
        """Load what has the builders, and so the scalars, for the classes of `package`."""
        self._load_for({package})

    def knows(self, name: str) -> bool:
        return name in self._loaded or name in self._find_installed(name)

    def plugins(self) -> list[PluginInfo]:
        installed = self._discover()
        listed = [PluginInfo(name, None, None, "loaded") for name in self._loaded if name not in installed]
        for name, claimants in installed.items():
            state: Literal["installed", "loaded", "failed"]
            state = "loaded" if name in self._loaded else "failed" if name in self._failed else "installed"
            listed += [PluginInfo(name, plugin.distribution, plugin.version, state) for plugin in claimants]
        return sorted(listed, key=lambda plugin: plugin.name)

    def register(self, plugin: object, name: str) -> None:
        if not isinstance(name, str) or not name.isidentifier() or name in {"default", _CORE, *_ALIASES}:
            raise ArgumentValueError(f"{name!r} cannot name a plugin. Choose another Python identifier.")
        for rival in self._find_installed(name).get(name, ()):
            raise PluginError(f"the plugin name {name!r} is taken by {rival.distribution}. Choose another.")
        self._adopt(name, call_hooks(plugin, name))

    def unknown(self, name: str) -> str:
        names = sorted({*self._find_installed(name), *self._loaded})
        hint = did_you_mean(name, {*names, *FIRST_PARTY, *_FROM_TABLES["framework"]})
        return f"there is no plugin named {name!r}.{hint} Installed plugins: {shortlist(names)}."

    def _find_installed(self, wanted: str | None = None) -> dict[str, list[Installed]]:
        # Look again for a name that is missing: it may have been installed from a notebook meanwhile.
        if self._installed is None or (wanted is not None and wanted not in self._installed):
            return self._discover()
        return self._installed

    def _discover(self) -> dict[str, list[Installed]]:
        found = discover()
        with self._lock:
            parts = {part for each in found.values() for plugin in each for part in plugin.parts}
            self._unloaded += parts - self._parts
            self._parts |= parts
            self._installed = found
        return found

    def _all_installed(self) -> Iterator[Installed]:
        return itertools.chain.from_iterable(self._find_installed().values())

    def _claimant(self, typename: str) -> str | None:
        return next((plugin.name for plugin in self._all_installed() if typename in plugin.typenames), None)

    def _load(self, name: str) -> None:
        claimants = self._find_installed(name).get(name)
        if claimants is None:
            for part in self._unloaded:
                if part.framework == name:  # which a plugin of that name replaces
                    converters = call_hooks(importlib.import_module(part.module), part.plugin)
                    self._frameworks.setdefault(name, self._context(name, converters))
                    return
            if name in _FROM_TABLES["framework"]:
                self.need_tables(f"the framework {name!r}")
            if name in FIRST_PARTY:
                raise _not_installed(name, f"the plugin {name!r}")
            raise PluginError(self.unknown(name))
        self._failed.add(name)
        # Outside the lock, which could deadlock with Python's own.
        plugin = import_plugin(_only(claimants, f"a plugin named {name!r}"))
        with self._lock:
            if name not in self._frameworks:
                self._adopt(name, call_hooks(plugin, name))

    def _adopt(self, name: str, converters: Converters) -> None:
        """Add a plugin's converters, in place of any that it registered before."""
        for cls in converters.builders:
            self._load_parts(_packages_of(cls))
        with self._lock:
            for cls in converters.builders:
                owner = self._owners.get(cls, name)
                if owner != name:
                    raise PluginError(
                        f"the plugins {owner!r} and {name!r} both have a builder for {type_name(cls)}. "
                        "Remove one, or override it locally with crossdock.builder_context()."
                    )
            builders, resolvers = self.builders._tables[0], self.resolvers._tables[0]
            if earlier := self._loaded.get(name):
                for cls in earlier.builders:
                    del builders[cls], self._owners[cls]
                for typename in self._own_typenames(name, earlier):
                    del resolvers[typename]
                    self._kinds.pop(typename, None)
            builders.update(converters.builders)
            self._owners.update(dict.fromkeys(converters.builders, name))
            self._add_resolvers(converters, self._own_typenames(name, converters), name)
            self._loaded[name] = converters
            self._frameworks[name] = self._context(name, converters)

    def _own_typenames(self, name: str, converters: Converters) -> list[str]:
        claimed = {typename for each in self._find_installed().get(name, ()) for typename in each.typenames}
        claimed -= self.built_in_typenames
        return [each for each in converters.resolvers if each.startswith(f"{name}::") or each in claimed]

    def _add_resolvers(self, converters: Converters, typenames: Collection[str], name: str) -> None:
        for typename in typenames:
            resolver, defaults = converters.resolvers[typename], self.resolvers._tables[0]
            # What the user has registered on the default context stays on top, but for a plugin's own prefix.
            if typename not in defaults or (name != _CORE and typename.startswith(f"{name}::")):
                defaults[typename] = resolver
            if resolver.kind is not None:
                self._kinds[typename] = resolver.kind

    def _context(self, name: str, converters: Converters) -> ResolverContext:
        framework = self.resolvers._extended(converters.resolvers)
        framework._framework, framework._provided = name, converters.provided
        return framework

    def _load_parts(self, packages: Collection[str], typename: str = "", cls: type = object) -> None:
        for part in list(self._unloaded):
            if typename in part.typenames or _is_claimed(part.packages, packages, cls):
                module = importlib.import_module(part.module)
                with self._lock:
                    if part in self._unloaded:
                        converters = call_hooks(module, part.plugin)
                        self._owners.update(dict.fromkeys(converters.builders, part.plugin))
                        for each, builder in converters.builders.items():
                            self.builders._tables[0].setdefault(each, builder)
                        self._add_resolvers(converters, part.typenames, part.plugin)
                        self._unloaded.remove(part)

    def _load_for_class(self, cls: type) -> None:
        self._load_for(_packages_of(cls), cls)

    def _load_for(self, packages: set[str], cls: type = object) -> None:
        self._load_parts(packages)
        if cls in self._owners and cls is not object:
            return
        installed = self._all_installed()
        self._load_parts(packages, cls=cls)
        if cls in self._owners and cls is not object:
            return
        for package in packages.intersection(_FROM_TABLES["package"]):
            self.need_tables(f"a value of {package}")
        for plugin in installed:
            claims, known = (
                (plugin.containers, sys.modules) if cls is Container else (plugin.packages, packages)
            )
            if plugin.name not in self._loaded and _is_claimed(claims, known, cls):
                self._load(plugin.name)

    def _load_for_typename(self, typename: str) -> None:
        name, separator, _ = typename.partition("::")
        if typename in self.built_in_typenames:
            self._load_parts((), typename)
        elif claimant := self._claimant(typename):
            self.framework(claimant)
        elif name == _CORE:
            self.need_tables(f"a {typename}")
            if claimant := self._claimant(typename):  # it has been installed meanwhile
                self.framework(claimant)
        elif separator and name not in self._loaded and (name in FIRST_PARTY or self.knows(name)):
            self._load(name)


def _only(claimants: list[Installed], what: str) -> Installed:
    if len(claimants) > 1:
        rivals = " and ".join(sorted(plugin.distribution for plugin in claimants))
        raise PluginError(f"{rivals} both provide {what}. Uninstall one.")
    return claimants[0]


def _not_installed(name: str, problem: str) -> PluginError:
    from crossdock._kernel.hints import install_hint

    return PluginError(f"{problem} is not installed. {install_hint(name)}")


def _is_claimed(claims: Collection[str], packages: Collection[str], cls: type) -> bool:
    """A claim is the name of a package, or of the special method of a protocol."""
    return any(hasattr(cls, each) if each.startswith("__") else each in packages for each in claims)


def _packages_of(cls: type) -> set[str]:
    """Every package that defines `cls` or a base of it: `a` and `a.b` for a class in `a.b`."""
    modules = [str(base.__module__).split(".") for base in cls.__mro__]
    return {".".join(parts[:end]) for parts in modules for end in range(1, len(parts) + 1)}
