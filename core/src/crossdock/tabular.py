"""Tables as model input: one implementation of `label=`, `like=` and their kin, for every framework.

A resolver declares these options with `**options: Unpack[DatasetOptions]` and passes them to `samples`.
"""

from crossdock._tabular.arrow import to_arrow
from crossdock._tabular.coding import Coding
from crossdock._tabular.entry import coding, samples, stream
from crossdock._tabular.gathering import stack_samples
from crossdock._tabular.options import (
    BatchOptions,
    ColumnOptions,
    DatasetOptions,
    Options,
)
from crossdock._tabular.samples import Samples
from crossdock._tabular.streamed import SampleStream
from crossdock._types.datasets import build_dataset, map_fields, named_fields
from crossdock._types.typenames import COLUMNS, TABLES

__all__ = [
    "COLUMNS",
    "TABLES",
    "BatchOptions",
    "Coding",
    "ColumnOptions",
    "DatasetOptions",
    "Options",
    "SampleStream",
    "Samples",
    "build_dataset",
    "coding",
    "map_fields",
    "named_fields",
    "samples",
    "stack_samples",
    "stream",
    "to_arrow",
]
