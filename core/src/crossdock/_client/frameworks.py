"""`for_NAME()` of the frameworks that this project ships. Any other plugin gets one when it is asked for."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager

from crossdock._kernel.active import for_framework
from crossdock._kernel.builders import BuilderContext
from crossdock._kernel.resolvers import ResolverContext

_Framework = AbstractContextManager[tuple[BuilderContext, ResolverContext]]


def _for(name: str, gives: str) -> Callable[[], _Framework]:
    def block() -> _Framework:
        return for_framework(name)

    block.__name__ = block.__qualname__ = f"for_{name}"
    block.__doc__ = f"""In a `with` block, get {gives}.

    >>> with cd.for_{name}():  # doctest: +SKIP
    ...     value = cd.get("name")
    """
    return block


for_arrow = _for("arrow", "any table as a pyarrow Table")
for_dask = _for("dask", "tensors as Dask Arrays, and tables as Dask DataFrames")
for_datasets = _for("datasets", "tables as Hugging Face Datasets, and a dict of tables as a DatasetDict")
for_jax = _for("jax", "tensors as JAX arrays, and tables as arrays or batches of them")
for_lightgbm = _for("lightgbm", "tables as LightGBM Datasets")
for_mpi = _for("mpi", "tensors as matrices that are distributed over the ranks of an MPI job")
for_mxnet = _for("mxnet", "tensors as NDArrays, and tables as gluon Datasets")
for_numpy = _for("numpy", "tables as numpy arrays, such as `(X, y)` with `label=`")
for_pandas = _for("pandas", "any table as a pandas DataFrame, or as `(X, y)` with `label=`")
for_polars = _for("polars", "tables as Polars DataFrames, and columns as Series")
for_sklearn = _for("sklearn", "tables as the numpy arrays that scikit-learn takes")
for_tensorflow = _for("tensorflow", "tensors as TensorFlow tensors, and tables as tf.data Datasets")
for_torch = for_pytorch = _for("torch", "tensors as torch tensors, and tables as torch Datasets")
for_xgboost = _for("xgboost", "tensors, sparse matrices and tables as DMatrix")
