"""The pages of the manual."""

import re

from support.processes import ROOT


def python_of(page):
    """All Python blocks of a page, as one script."""
    return "\n".join(
        re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    )
