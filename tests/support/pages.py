"""The pages of the manual."""

import re

from support.processes import ROOT


def scripts_of(page):
    """Those blocks as the scripts of one process after another."""
    return re.split(r"(?m)^(?=# In a new process)", python_of(page))


def python_of(page):
    """All Python blocks of a page, as one script."""
    return "\n".join(
        re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    )
