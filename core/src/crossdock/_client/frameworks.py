"""`for_NAME()` of the frameworks that this project ships. Any other plugin gets one when it is asked for."""

from __future__ import annotations

from contextlib import AbstractContextManager

from crossdock._kernel.active import for_framework
from crossdock._kernel.builders import BuilderContext
from crossdock._kernel.resolvers import ResolverContext

_Framework = AbstractContextManager[tuple[BuilderContext, ResolverContext]]


def for_numpy() -> _Framework:
    """Get tables as numpy arrays, such as `(X, y)` with `label=`."""
    return for_framework("numpy")


def for_torch() -> _Framework:
    """Get tensors as torch tensors, and tables as torch Datasets."""
    return for_framework("torch")


for_pytorch = for_torch


def for_tensorflow() -> _Framework:
    """Get tensors as TensorFlow tensors, and tables as tf.data Datasets."""
    return for_framework("tensorflow")


def for_mxnet() -> _Framework:
    """Get tensors as NDArrays, and tables as gluon Datasets."""
    return for_framework("mxnet")


def for_xgboost() -> _Framework:
    """Get tensors, sparse matrices and tables as DMatrix."""
    return for_framework("xgboost")


def for_jax() -> _Framework:
    """Get tensors as JAX arrays, and tables as arrays or batches of them."""
    return for_framework("jax")


def for_sklearn() -> _Framework:
    """Get tables as the numpy arrays that scikit-learn takes."""
    return for_framework("sklearn")


def for_polars() -> _Framework:
    """Get tables as Polars DataFrames, and columns as Series."""
    return for_framework("polars")


def for_datasets() -> _Framework:
    """Get tables as Hugging Face Datasets, and a dict of tables as a DatasetDict."""
    return for_framework("datasets")


def for_dask() -> _Framework:
    """Get tensors as Dask Arrays, and tables as Dask DataFrames."""
    return for_framework("dask")


def for_mpi() -> _Framework:
    """Get tensors as matrices that are distributed over the ranks of an MPI job."""
    return for_framework("mpi")
