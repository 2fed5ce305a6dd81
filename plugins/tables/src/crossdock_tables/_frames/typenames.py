"""The typenames that this plugin reads. The manual's page on the format describes each."""

TABLES = ("crossdock::DataFrame", "crossdock::Table", "crossdock::RecordBatch")
COLUMNS = ("crossdock::Series", "crossdock::Array", "crossdock::ChunkedArray")
TENSOR = "crossdock::Tensor"
ITEMS = "crossdock::Items"
GLOBAL_TENSOR = "crossdock::GlobalTensor"
GLOBAL_FRAME = "crossdock::GlobalDataFrame"
GLOBALS = (GLOBAL_TENSOR, GLOBAL_FRAME)
STREAM = "crossdock::Stream"
PARALLEL_STREAM = "crossdock::ParallelStream"
VIEW = "crossdock::View"
JOIN = "crossdock::Join"
WINDOWS = "crossdock::Windows"
VIEWS = (
    VIEW,
    JOIN,
    WINDOWS,
)  # one class reads them all
FLATTENED = "crossdock::Flattened"
