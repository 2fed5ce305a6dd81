"""Released pickles name the modules below."""

import sys

from crossdock._types.partitions import layout, partition

sys.modules[f"{__name__}.layout"] = layout
sys.modules[f"{__name__}.partition"] = partition
