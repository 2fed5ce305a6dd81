"""Runs at the start of every Python process that a test starts, and hides libraries from the cycle collector.

Walking them, during their import and again at the exit, is a quarter of the time of a short process.
"""

import functools
import gc
import sys
from importlib.machinery import PathFinder

LARGE = {
    *("accelerate", "catboost", "dask.dataframe", "datasets", "distributed", "jax", "keras", "lightning"),
    *("mxnet", "pandas", "sklearn", "tensorflow", "torch", "torch._dynamo", "transformers.modeling_utils"),
    "xgboost",
}
# The program's globals are frozen too. At the exit, Python still clears those of a module that is held.
PROGRAM = sys.modules["__main__"]


def import_and_freeze(loader, module):
    del loader.exec_module
    gc.disable()
    try:
        loader.exec_module(module)
        gc.freeze()
    finally:
        gc.enable()


class Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        spec = PathFinder.find_spec(name, path) if name in LARGE and gc.isenabled() else None
        if spec and spec.has_location:
            spec.loader.exec_module = functools.partial(import_and_freeze, spec.loader)
        return spec


sys.meta_path.insert(sys.meta_path.index(PathFinder), Finder)
