"""The libraries that come with an extra, and the error for a file that needs one which is missing."""

from __future__ import annotations

from importlib.util import find_spec

import crossdock as cd
from crossdock import extend

_MODULES = {
    "delta": ["deltalake"],
    "hdf5": ["h5py"],
    "http": ["aiohttp"],
    "libsvm": ["scipy", "sklearn"],
    "safetensors": ["ml_dtypes", "safetensors"],
    "sparse": ["scipy"],
    "xlsx": ["python_calamine"],
}


def require(extra: str, what: str, module: str | None = None) -> None:
    """`module` is one of the extra that only some files need."""
    if not all(map(find_spec, [module] if module else _MODULES[extra])):
        raise cd.PluginError(f"{what} needs the extra {extra!r}. {extend.install_hint('files', extra)}")
