"""The time of `import crossdock` beside that of `import numpy`, each in a new process."""

import os
import subprocess
import sys

from measure import Median, duration, report


def import_time(package):
    code = f"import time; start = time.perf_counter(); import {package}; print(time.perf_counter() - start)"
    compiled = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return float(subprocess.check_output([sys.executable, "-c", code], env=compiled))


if __name__ == "__main__":
    times = [(import_time("crossdock"), import_time("numpy")) for _ in range(21)]
    ours, numpy = map(Median, zip(*times[1:], strict=True))
    detail = f"{duration(ours)} against {duration(numpy)}"
    report("`import crossdock` over `import numpy`", ours / numpy, "x", detail, at_most=1.5)
