import os
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from support.processes import ROOT, run


@pytest.fixture(scope="session")
def run_in():
    """Runs code in one of the tox environments, or in this one."""

    def run_there(environment, code, *args, env=None):
        python = Path(os.environ.get("TEST_ENVIRONMENTS", ROOT / ".tox"), environment or "", "bin/python")
        assert environment is None or python.exists(), f"run `tox -e {environment}` first"
        if environment == "mxnet":  # which uses names that numpy has deprecated
            code = "import warnings; warnings.filterwarnings('ignore', module='mxnet')\n" + dedent(code)
        return run(code, *args, python=python if environment else sys.executable, env=env, quiet=False)

    return run_there
