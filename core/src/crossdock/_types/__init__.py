"""The built-in converters. Each module implements the same hooks as a plugin, and loads on first use."""

from crossdock._kernel.discovery import Part


def _part(module: str, packages: tuple[str, ...], names: str) -> Part:
    return Part(f"{__name__}.{module}", packages, tuple(f"crossdock::{name}" for name in names.split()))


BUILT_INS = (
    # builtins is in every class's MRO.
    _part("python.hooks", ("builtins",), "Scalar Bytes Tuple List Dict Set Packed Records Run Items Pickle"),
    _part("numpy.hooks", ("numpy",), "Tensor"),
    _part("numpy.masked", ("numpy.ma",), "MaskedTensor"),
    _part("sparse", ("scipy.sparse",), "SparseMatrix"),
    _part("partitions.hooks", (), "GlobalTensor GlobalDataFrame ParallelStream Whole"),
    _part("sharded", (), "Sharded Shards"),
    _part("streams.hooks", (), "Stream"),
)
