"""Build the sdist of every distribution, and from each sdist its wheel."""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def check_tools() -> None:
    for tool in ("build", "hatchling"):
        try:
            metadata.version(tool)
        except metadata.PackageNotFoundError:
            sys.exit(f"{tool} is not installed. Run: pip install build hatchling")


def check_versions(projects: list[Path]) -> None:
    """The wheels require each other by exact version, so one that differs could never be installed."""
    tables = {project: tomllib.loads((project / "pyproject.toml").read_text("utf-8")) for project in projects}
    version = tables[ROOT]["project"]["version"]
    faults = []
    for project, table in tables.items():
        file = (project / "pyproject.toml").relative_to(ROOT)
        if table["project"]["version"] != version:
            faults.append(
                f"{file} has the version {table['project']['version']}, but crossdock has {version}"
            )
        if project.parent == ROOT / "plugins":
            needs = table["project"]["dependencies"]
            ours = {"crossdock-core", *re.findall(r"crossdock-\w+", " ".join(needs))}
            pins = [f"{name}=={version}" for name in sorted(ours)]
            faults += [f"{file} must require {pin}" for pin in pins if pin not in needs]
    if faults:
        sys.exit("\n".join(faults))


def build(project: Path, folder: str) -> None:
    # All have the same backend, and an environment for each would take most of the time.
    command = [sys.executable, "-P", "-m", "build", "--no-isolation", "--outdir", folder, str(project)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}\n{project} could not be built.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "dist", help="default: dist")
    folder = parser.parse_args().folder
    plugins = sorted(file.parent for file in ROOT.glob("plugins/*/pyproject.toml"))
    projects = [ROOT, ROOT / "core", *plugins]
    check_tools()
    check_versions(projects)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # A failed build must not leave new files among those of an older one.
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(build, projects, [scratch] * len(projects)))
            for file in sorted(Path(scratch).iterdir()):
                print(shutil.move(file, folder / file.name))
    except OSError as error:
        sys.exit(f"cannot build into {folder}: {error}")


if __name__ == "__main__":
    main()
