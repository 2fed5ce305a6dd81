"""Tables as model input: one implementation of `label=`, `like=` and their kin, for every framework.

A framework gets all of it by one call of `register`.
"""

from crossdock_tables._batches.adapter import register
from crossdock_tables._batches.entry import coding, samples, stream
from crossdock_tables._batches.epochs import Batches, Epochs
from crossdock_tables._batches.samples import Samples
from crossdock_tables._batches.stacking import stack_samples
from crossdock_tables._batches.streamed import SampleStream
from crossdock_tables._codings.coding import Coding
from crossdock_tables._codings.learning.remote import Hosts
from crossdock_tables._codings.options import BatchOptions, ColumnOptions, DatasetOptions, Options
from crossdock_tables._frames.datasets import build_dataset, map_fields, named_fields
from crossdock_tables._frames.typenames import COLUMNS, TABLES
from crossdock_tables._libraries.matrix import Matrix
from crossdock_tables._libraries.matrix_columns import MatrixColumns
from crossdock_tables._views.repeats import has_repeats
from crossdock_tables._views.to_arrow import arrow_column, to_arrow

__all__ = [
    "COLUMNS",
    "TABLES",
    "BatchOptions",
    "Batches",
    "Coding",
    "ColumnOptions",
    "DatasetOptions",
    "Epochs",
    "Hosts",
    "Matrix",
    "MatrixColumns",
    "Options",
    "SampleStream",
    "Samples",
    "arrow_column",
    "build_dataset",
    "coding",
    "has_repeats",
    "map_fields",
    "named_fields",
    "register",
    "samples",
    "stack_samples",
    "stream",
    "to_arrow",
]
