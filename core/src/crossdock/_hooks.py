"""Released pickles name the modules below."""

import sys

from crossdock._kernel import registry

sys.modules[f"{__name__}.registry"] = registry
