"""The typenames of objects that have rows."""

TABLES = ("crossdock::DataFrame", "crossdock::Table", "crossdock::RecordBatch")
COLUMNS = ("crossdock::Series", "crossdock::Array", "crossdock::ChunkedArray")
GLOBAL_TENSOR = "crossdock::GlobalTensor"
GLOBAL_FRAME = "crossdock::GlobalDataFrame"
GLOBALS = (GLOBAL_TENSOR, GLOBAL_FRAME)
STREAM = "crossdock::Stream"
PARALLEL_STREAM = "crossdock::ParallelStream"
VIEW = "crossdock::View"
