"""New virtual environments, and what a user does in them."""

import json
import re
import subprocess
import sys
import textwrap

from packaging.utils import canonicalize_name

from support.processes import ROOT

PLUGINS = sorted(file.parent.name for file in ROOT.glob("plugins/*/pyproject.toml"))
PLAIN = {"crossdock", "crossdock-core", "crossdock-tables"}
WITH_MPI = PLAIN | {"crossdock-mpi"}


def call(*command, fails=False, **how):
    """Run a command, and return its output, or its errors if it is meant to fail."""
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **how)
    assert bool(done.returncode) == fails, f"{command}\n{done.stdout}{done.stderr}"
    return (done.stderr if fails else done.stdout).strip()


class Environment:
    """`installer` is "pip" (the newest), "bundled pip" (the one that comes with Python) or "uv"."""

    def __init__(self, folder, installer, variables):
        self.folder, self.variables = folder, variables
        self.python = folder / "my env" / "bin" / "python"
        self.installer = [self.python, "-m", "pip", "install"]
        if installer == "bundled pip":
            self.call(sys.executable, "-m", "venv", "my env")
        else:
            seed = ["--seed"] if installer == "pip" else []
            self.call("uv", "venv", "--python", sys.executable, *seed, "my env")
        if installer == "uv":
            self.installer = ["uv", "pip", "install", "--python", self.python]

    def call(self, *command, cwd=None, **how):
        return call(*command, env=self.variables, cwd=cwd or self.folder, **how)

    def install(self, *arguments, **how):
        return self.call(*self.installer, *arguments, **how)

    def add_libraries(self):
        """Spares pip the seconds that it takes to unpack them, and to make an environment for each build."""
        libraries = ["editables", "h5py", "hatchling", "pandas", "pyarrow", "tqdm"]
        self.call("uv", "pip", "install", "--python", self.python, *libraries)
        self.variables["PIP_NO_BUILD_ISOLATION"] = "0"  # pip takes this as the value of "build isolation"

    def run(self, code, **how):
        return self.call(self.python, "-c", "import crossdock as cd\n" + textwrap.dedent(code), **how)

    def installed(self):
        listed = self.call("uv", "pip", "list", "--python", self.python, "--format", "json")
        return {canonicalize_name(entry["name"]): entry for entry in json.loads(listed)}

    def ours(self):
        return {name for name in self.installed() if name.startswith("crossdock")}

    def hint(self, missing, code=None):
        """The place and the command in the error for a plugin or an extra that is not there."""
        error = self.run(code or f"cd.use({missing!r})", fails=True).splitlines()[-1]
        found = re.search(
            rf"PluginError: .*the (?:plugin|extra) '{missing}'.*\. Run this ?(.*?): (.*)", error
        )
        assert found, error
        return found.groups()

    def shell(self, line, **how):
        return self.call("sh", "-c", line, **how)
