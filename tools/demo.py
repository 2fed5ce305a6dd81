"""Run the first guide of the manual, with a store and a folder of its own."""

import os
import re
import tempfile
import time
from pathlib import Path

GUIDE = Path(__file__).resolve().parents[1] / "docs/guides/training.md"


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="crossdock-demo-") as folder:
        os.chdir(folder)
        os.environ["CROSSDOCK_STORE"] = f"{folder}/store"
        names: dict[str, object] = {"__name__": "demo"}
        for section in GUIDE.read_text().split("\n## ")[1:]:
            print(f"\n{section.splitlines()[0]}", flush=True)
            start = time.perf_counter()
            for code in re.findall(r"^```python\n(.*?)^```", section, re.DOTALL | re.MULTILINE):
                exec(compile(code, GUIDE, "exec"), names)
            print(f"({time.perf_counter() - start:.1f} s)")
    print("\nThe code is in docs/guides/training.md. The demo's store has been removed.")


if __name__ == "__main__":
    main()
