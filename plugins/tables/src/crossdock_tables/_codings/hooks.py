from __future__ import annotations

from crossdock import BuilderContext, hookimpl
from crossdock_tables._codings.coding import Coding, build_coding


@hookimpl
def crossdock_register_builders(builders: BuilderContext) -> None:
    builders.register(Coding, build_coding)
