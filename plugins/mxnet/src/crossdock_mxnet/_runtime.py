"""Importing MXNet, and keeping its engine from hanging or aborting the interpreter."""

from __future__ import annotations

import atexit
import os
import platform
import sys
import time
import warnings

import numpy as np

import crossdock as cd

__all__ = ["mx"]

try:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # it uses np.bool and its kin
        import mxnet as mx
except Exception as error:
    if sys.version_info < (3, 12) and np.lib.NumpyVersion(np.__version__) < "1.24.0":
        raise
    raise cd.PluginError(
        f"MXNet needs Python 3.11 and numpy 1.23, but this is Python {platform.python_version()} with numpy "
        f"{np.__version__}. Give it an environment of its own, which can share a store with this one. In a "
        'clone of crossdock: python3.11 -m venv mxnet-env && mxnet-env/bin/pip install ".[mxnet]"'
    ) from error

_SEVERAL_THREADS = os.environ.get(
    "MXNET_CPU_WORKER_NTHREADS", "1"
) != "1" or mx.runtime.Features().is_enabled("CUDA")


def _settle() -> None:
    """Wait until the engine has let go of all numpy memory that only its queued work still holds.

    Its threads need the GIL for that. At exit they would be killed for asking, which aborts the process.
    A fork would wait for them while it holds the GIL, for ever.
    """
    try:
        mx.nd.waitall()  # an error of earlier work is raised only once, so Python must print it here
    finally:
        # waitall returns before the last operation is destroyed. The next one on its thread cannot.
        mx.nd.zeros(1, mx.cpu()).wait_to_read()
        if _SEVERAL_THREADS:  # the engine cannot aim at each of them, so they can only be given time
            time.sleep(0.05)


atexit.register(_settle)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_settle)
