"""Tables as model input: one implementation of `label=`, `like=` and their kin, for every framework.

A framework gets all of it by one call of `register`.
"""

from crossdock._tabular.adapter import register
from crossdock._tabular.arrow import arrow_column, to_arrow
from crossdock._tabular.coding import Coding
from crossdock._tabular.entry import coding, samples, stream
from crossdock._tabular.epochs import Batches, Epochs
from crossdock._tabular.options import (
    BatchOptions,
    ColumnOptions,
    DatasetOptions,
    Options,
)
from crossdock._tabular.samples import Samples
from crossdock._tabular.stacking import stack_samples
from crossdock._tabular.streamed import SampleStream
from crossdock._types.datasets import build_dataset, map_fields, named_fields
from crossdock._types.typenames import COLUMNS, TABLES

__all__ = [
    "COLUMNS",
    "TABLES",
    "BatchOptions",
    "Batches",
    "Coding",
    "ColumnOptions",
    "DatasetOptions",
    "Epochs",
    "Options",
    "SampleStream",
    "Samples",
    "arrow_column",
    "build_dataset",
    "coding",
    "map_fields",
    "named_fields",
    "register",
    "samples",
    "stack_samples",
    "stream",
    "to_arrow",
]
