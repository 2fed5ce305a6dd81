"""The peers' virtual environments, made on first use and again when a pin changes."""

import subprocess
import sys
import venv

PINS = {
    "vineyard": [
        "vineyard==0.24.2",
        "numpy==1.26.4",
        "pandas==2.2.3",
        "pyarrow==17.0.0",
        "setuptools==79.0.1",
        "torch==2.13.0",
    ],
    "ray": [
        "ray[data]==2.61.0",
        "grpcio==1.86.1",
        "pydantic==2.14.4",
        "numpy==2.4.6",
        "pandas==3.1.2",
        "pyarrow==27.0.0",
        "torch==2.13.0",
    ],
    "datasets": ["datasets==5.2.0", "numpy==2.4.6", "pandas==3.1.2", "pyarrow==27.0.0", "torch==2.13.0"],
    "mosaic": ["mosaicml-streaming==0.13.0", "numpy==2.1.3", "torch==2.13.0"],
}
# Only its torch module is used, and it requires every framework that it supports.
WITHOUT_DEPENDENCIES = {"vineyard": ["vineyard-ml==0.24.2"]}


def python(system, folder):
    """The interpreter that runs `system`: this one, unless it is a peer."""
    if system not in PINS:
        return sys.executable
    home = folder.absolute() / system
    interpreter, stamp = home / "bin/python", home / "pins.txt"
    alone = WITHOUT_DEPENDENCIES.get(system, [])
    pins = "\n".join(PINS[system] + alone)
    if not (interpreter.exists() and stamp.exists() and stamp.read_text() == pins):
        if sys.version_info[:2] != (3, 11):
            sys.exit("the peers' versions are pinned for Python 3.11: run the benchmark with that")
        if home.exists() and not (home / "pyvenv.cfg").exists():
            sys.exit(f"{home} is not a virtual environment: name another folder for the environments")
        print(f"installing {system} in {home}", file=sys.stderr)
        venv.create(home, clear=True, symlinks=True, with_pip=True)
        install = [interpreter, "-m", "pip", "install", "--quiet"]
        subprocess.run([*install, *PINS[system]], check=True, stdout=sys.stderr)
        if alone:
            subprocess.run([*install, "--no-deps", *alone], check=True, stdout=sys.stderr)
        stamp.write_text(pins)
    return str(interpreter)
