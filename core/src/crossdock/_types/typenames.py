"""The typenames of objects that lie in pieces."""

from crossdock._kernel.kinds import WHOLE

GLOBAL_TENSOR = "crossdock::GlobalTensor"
GLOBAL_FRAME = "crossdock::GlobalDataFrame"
GLOBALS = (GLOBAL_TENSOR, GLOBAL_FRAME, WHOLE)
STREAM = "crossdock::Stream"
PARALLEL_STREAM = "crossdock::ParallelStream"
