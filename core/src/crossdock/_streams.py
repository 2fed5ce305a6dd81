"""Released pickles name the modules below."""

import sys

from crossdock._types.streams import reader

sys.modules[f"{__name__}.reader"] = reader
