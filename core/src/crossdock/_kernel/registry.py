"""The default contexts, and the plugins that join them when first asked for."""

from __future__ import annotations

import importlib
import os
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from crossdock._errors import ArgumentValueError, PluginError, did_you_mean, shortlist, type_name
from crossdock._kernel.builders import BuilderContext, Container
from crossdock._kernel.converter import Converter
from crossdock._kernel.discovery import FIRST_PARTY, Installed, discover
from crossdock._kernel.loading import Converters, call_hooks, import_plugin
from crossdock._kernel.resolvers import ResolverContext

_ALIASES = {"pytorch": "torch"}
_CORE = "crossdock"


@dataclass(frozen=True)
class BuiltIn:
    """A module of the core's own converters, imported when one of its packages or typenames turns up."""

    module: str
    packages: tuple[str, ...]
    typenames: tuple[str, ...]
    framework: str | None = None  # or when this framework is asked for, and no plugin has that name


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
        self._unloaded: list[BuiltIn] = []
        self._installed: dict[str, list[Installed]] | None = None
        self._loaded: dict[str, Converters] = {}
        self._frameworks: dict[str, ResolverContext] = {"default": self.resolvers}
        self._failed: set[str] = set()
        self._owners: dict[type, str] = {}
        self._renew_lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew_lock)

    def _renew_lock(self) -> None:
        self._lock = threading.RLock()

    def add_built_ins(self, built_ins: Sequence[BuiltIn]) -> None:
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

    def knows(self, name: str) -> bool:
        return name in self._loaded or name in self._find_installed(name)

    def plugins(self) -> list[PluginInfo]:
        installed = self._installed = discover()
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
        hint = did_you_mean(name, {*names, *FIRST_PARTY, "numpy"})
        return f"there is no plugin named {name!r}.{hint} Installed plugins: {shortlist(names)}."

    def _find_installed(self, wanted: str | None = None) -> dict[str, list[Installed]]:
        # Look again for a name that is missing: it may have been installed from a notebook meanwhile.
        if self._installed is None or (wanted is not None and wanted not in self._installed):
            self._installed = discover()
        return self._installed

    def _load(self, name: str) -> None:
        claimants = self._find_installed(name).get(name)
        if claimants is None:
            for built_in in self._unloaded:
                if built_in.framework == name:
                    resolvers = call_hooks(importlib.import_module(built_in.module), _CORE).resolvers
                    self._frameworks.setdefault(name, self._context(name, resolvers))
                    return
            if name in FIRST_PARTY:
                from crossdock._kernel.hints import install_hint

                raise PluginError(f"the plugin {name!r} is not installed. {install_hint(name)}")
            raise PluginError(self.unknown(name))
        self._failed.add(name)
        if len(claimants) > 1:
            rivals = " and ".join(sorted(plugin.distribution for plugin in claimants))
            raise PluginError(f"{rivals} both provide a plugin named {name!r}. Uninstall one.")
        plugin = import_plugin(claimants[0])  # outside the lock, which could deadlock with Python's own
        with self._lock:
            if name not in self._frameworks:
                self._adopt(name, call_hooks(plugin, name))

    def _adopt(self, name: str, converters: Converters) -> None:
        """Add a plugin's converters, in place of any that it registered before."""
        for cls in converters.builders:
            self._load_built_ins(_packages_of(cls))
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
                for typename in _own_resolvers(name, earlier):
                    del resolvers[typename]
            builders.update(converters.builders)
            self._owners.update(dict.fromkeys(converters.builders, name))
            resolvers.update(_own_resolvers(name, converters))
            self._loaded[name] = converters
            self._frameworks[name] = self._context(name, converters.resolvers)

    def _context(self, name: str, resolvers: dict[str, Converter]) -> ResolverContext:
        framework = self.resolvers._extended(resolvers)
        framework._framework = name
        return framework

    def _load_built_ins(self, packages: set[str], typename: str = "") -> None:
        for built_in in list(self._unloaded):
            if typename in built_in.typenames or not packages.isdisjoint(built_in.packages):
                module = importlib.import_module(built_in.module)
                with self._lock:
                    if built_in in self._unloaded:
                        converters = call_hooks(module, _CORE)
                        self._owners.update(dict.fromkeys(converters.builders, _CORE))
                        # What the user has registered on the default contexts stays on top.
                        for cls, builder in converters.builders.items():
                            self.builders._tables[0].setdefault(cls, builder)
                        for name, resolver in converters.resolvers.items():
                            self.resolvers._tables[0].setdefault(name, resolver)
                        self._unloaded.remove(built_in)

    def _load_for_class(self, cls: type) -> None:
        packages = _packages_of(cls)
        self._load_built_ins(packages)
        if cls in self._owners:
            return
        for name, claimants in self._find_installed().items():
            if name not in self._loaded and any(
                plugin.containers & sys.modules.keys() if cls is Container else packages & plugin.packages
                for plugin in claimants
            ):
                self._load(name)

    def _load_for_typename(self, typename: str) -> None:
        name, separator, _ = typename.partition("::")
        if name == _CORE:
            self._load_built_ins(set(), typename)
        elif separator and name not in self._loaded and (name in FIRST_PARTY or self.knows(name)):
            self._load(name)


def _packages_of(cls: type) -> set[str]:
    """Every package that defines `cls` or a base of it: `a` and `a.b` for a class in `a.b`."""
    modules = [str(base.__module__).split(".") for base in cls.__mro__]
    return {".".join(parts[:end]) for parts in modules for end in range(1, len(parts) + 1)}


def _own_resolvers(name: str, converters: Converters) -> dict[str, Converter]:
    return {key: value for key, value in converters.resolvers.items() if key.startswith(f"{name}::")}
