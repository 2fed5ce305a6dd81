"""The built-in converters. Each package implements the same hooks as a plugin, and loads on first use."""

from crossdock._kernel.registry import BuiltIn
from crossdock._node import Handle


def _arrow_stream(handle: Handle) -> object:
    from crossdock._types.arrow.streaming import exporter  # pyarrow is slow to import

    return exporter(handle.open())


# The kernel knows no types, so a Handle gets this here. Libraries go by hasattr, so only a table has it.
Handle.__arrow_c_stream__ = property(_arrow_stream)  # type: ignore[attr-defined]


def _typenames(names: str) -> tuple[str, ...]:
    return tuple(f"crossdock::{name}" for name in names.split())


BUILT_INS = (
    BuiltIn(
        "crossdock._types.python.hooks",
        ("builtins",),  # which is in every class's MRO
        _typenames("Scalar Bytes Tuple List Dict Set Packed Records Run Items Pickle"),
    ),
    BuiltIn("crossdock._types.numpy.hooks", ("numpy",), _typenames("Tensor")),
    BuiltIn("crossdock._types.numpy.masked", ("numpy.ma",), _typenames("MaskedTensor")),
    BuiltIn("crossdock._types.pandas.hooks", ("pandas",), _typenames("DataFrame Series Index Column")),
    BuiltIn(
        "crossdock._types.arrow.hooks",
        ("pyarrow",),
        _typenames("Table RecordBatch Array ChunkedArray Schema"),
    ),
    BuiltIn("crossdock._types.sparse", ("scipy.sparse",), _typenames("SparseMatrix")),
    BuiltIn("crossdock._types.datasets", (), _typenames("Dataset")),
    BuiltIn(
        "crossdock._types.partitions.hooks", (), _typenames("GlobalTensor GlobalDataFrame ParallelStream")
    ),
    BuiltIn("crossdock._types.streams.hooks", (), _typenames("Stream")),
    BuiltIn("crossdock._types.views.hooks", (), _typenames("View")),
)
