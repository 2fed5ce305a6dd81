"""Tables as model input. These names are those of the plugin `tables`, which a plain install brings."""

import importlib as _importlib
import typing as _typing

from crossdock._kernel.active import registry as _registry

if _typing.TYPE_CHECKING:
    from crossdock_tables.tabular import *  # noqa: F403
else:

    def __getattr__(name: str) -> _typing.Any:
        if name.startswith("_") and name != "__all__":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        try:
            tabular = _importlib.import_module("crossdock_tables.tabular")
        except ModuleNotFoundError:
            _registry.need_tables(__name__)
            raise
        if name != "__all__" and name not in tabular.__all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(tabular, name))

    def __dir__() -> list[str]:
        return __getattr__("__all__") if _registry.knows("tables") else []
