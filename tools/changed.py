"""Run ruff and the tests of what has changed since a commit (by default, HEAD), the nearest tests first.

No test starts after 45 seconds, so that it answers within a minute. It then says how many are left to tox.
"""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).parents[1]
_SECONDS = 45


def changed_files(since: str) -> list[Path]:
    commands = (["diff", "--name-only", "-z", since], ["ls-files", "--others", "--exclude-standard", "-z"])
    found = (subprocess.check_output(["git", *command], cwd=ROOT, text=True) for command in commands)
    return [Path(name) for names in found for name in names.split("\0") if name]


def _folder_of_tests(path: Path) -> Path | None:
    """The tests mirror the source."""
    if path.parts[0] in ("core", "plugins"):
        top = Path("tests", *path.parts[: 1 if path.parts[0] == "core" else 2])
        inner = (top / part.lstrip("_") for part in reversed(path.parent.parts))
        return next((folder for folder in inner if (ROOT / folder).is_dir()), top)
    is_of_one_folder = path.parts[0] == "tests" and path.parts[1] not in ("support", "benchmarks", "public")
    return path.parent if is_of_one_folder and len(path.parts) > 2 else None


def tests_of(changed: Iterable[Path]) -> list[str]:
    """Changed tests and pages, then the tests that are named like a changed file, then those beside them."""
    ranks: dict[str, int] = {}
    for path in changed:
        if path.suffix == ".md" and path.parts[0] in ("docs", "README.md") and (ROOT / path).exists():
            ranks[f"tests/test_docs.py::test_page[{path.as_posix()}]"] = 0
        elif path.name.startswith("test_") and (ROOT / path).exists():
            ranks[path.as_posix()] = 0
        elif path.suffix == ".py" and (folder := _folder_of_tests(path)):
            found = (ROOT / folder).glob("**/test_*.py" if path.parts[0] == "plugins" else "test_*.py")
            for test in (each.relative_to(ROOT) for each in found):
                rank = 1 if path.stem.strip("_")[:5] in test.stem else 2
                ranks[test.as_posix()] = min(rank, ranks.get(test.as_posix(), rank))
    return sorted(ranks, key=lambda test: (ranks[test], test))


class _Deadline:
    def __init__(self) -> None:
        self._end, self.left = time.monotonic() + _SECONDS, 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: Any) -> None:
        if time.monotonic() > self._end:
            self.left += 1
            pytest.skip("the time is up")


def main(since: str = "HEAD") -> int:
    deadline = _Deadline()
    for check in (["check"], ["format", "--check"]):
        if failed := subprocess.run([sys.executable, "-m", "ruff", *check, "-q"], cwd=ROOT).returncode:
            return failed
    if not (tests := tests_of(changed_files(since))):
        print(f"Nothing that has tests of its own has changed since {since}.")
        return 0
    failed = pytest.main(["-q", "-x", *(str(ROOT / test) for test in tests)], [deadline])
    if deadline.left:
        print(f"The time was up before {deadline.left} tests, which tox will run.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
