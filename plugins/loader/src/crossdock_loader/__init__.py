"""One data loader for every framework: batches from any source, as the active framework's type."""

from __future__ import annotations

import importlib as _importlib
import typing as _typing

import crossdock as _cd
from crossdock_loader._errors import WorkerError
from crossdock_loader._loader import Loader
from crossdock_loader._random import rng
from crossdock_loader._sources import functions as _functions
from crossdock_loader._sources.files import Files
from crossdock_loader._sources.functions import FunctionSource

__all__ = ["Files", "FunctionSource", "Loader", "WorkerError", "rng"]


@_cd.hookimpl
def crossdock_register_builders(builders: _cd.BuilderContext) -> None:
    builders.register(FunctionSource, _functions.build_samples)


def __getattr__(name: str) -> _typing.Any:
    if name == "transforms":  # which needs OpenCV
        return _importlib.import_module(f"{__name__}.transforms")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
