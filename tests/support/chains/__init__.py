"""Random chains of a source, views and splits, which must give what plain pandas, pyarrow and numpy give.

To cover something new, add it to a table: the dtypes in `values`, `SOURCES` and `STEPS` in `operations`, or
`READERS` in `readers`. `joining` and `growing` have more steps, and `windows` one more reader.
`tests/integration/test_chains.py` adds those that need a plugin.
"""

import os
from random import Random

from support.chains import growing, joining, operations

SOURCES = operations.SOURCES
STEPS = [*operations.STEPS, *joining.STEPS, *growing.STEPS]


def seeds(count):
    """`TEST_CHAINS=20` runs twenty times as many."""
    return range(count * int(os.environ.get("TEST_CHAINS", 1)))


def check(seed, readers, folder, sources=SOURCES):
    random = Random(seed)
    case, steps = random.choice(sources)(random), random.randint(0, 5)
    doing = None
    try:
        while len(case.story) <= steps:
            doing = random.choice(STEPS)
            case = doing(case, random) or case
        for doing in readers:
            doing(case, folder)
    except BaseException as error:  # pytest's own failures are no Exceptions
        error.add_note("\n".join([f"in {doing.__name__}, after:", *case.story]))
        raise
