"""Run the benchmarks named on the command line, or all, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

scripts = {
    path.stem.removeprefix("bench_"): path for path in sorted(Path(__file__).parent.glob("bench_*.py"))
}
if unknown := set(sys.argv[1:]) - set(scripts):
    sys.exit(f"no benchmark named {', '.join(sorted(unknown))}; there are {', '.join(scripts)}")
print("| work | result | target | measured |\n|---|---|---|---|", flush=True)
sys.exit(
    max(subprocess.run([sys.executable, scripts[name]]).returncode != 0 for name in sys.argv[1:] or scripts)
)
