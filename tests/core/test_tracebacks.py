"""An error shows the user's own lines and its message, and says where the framework is the cause."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import crossdock as cd

SCRIPT = """
import crossdock as cd
def of_the_user():
    with cd.for_numpy():
        cd.get("birds", label="kind")
of_the_user()
"""


@pytest.fixture(autouse=True)
def birds():
    cd.put(pd.DataFrame({"mass": [1.0, None], "kind": ["a", "b"]}), name="birds")


def printed(folder, script, *flags, typed=""):
    (folder / "job.py").write_text(script)
    done = subprocess.run(
        [sys.executable, *flags, "job.py"], cwd=folder, input=typed, capture_output=True, text=True
    )
    return done.stderr + done.stdout


def files_in(text):
    return [line.split('"')[1].rpartition("/")[2] for line in text.splitlines() if line.startswith("  File ")]


def test_a_script_shows_its_own_lines_and_the_message(tmp_path):
    text = printed(tmp_path, SCRIPT)
    assert files_in(text) == ["job.py", "job.py"]
    assert 'cd.get("birds", label="kind")' in text
    assert "column 'mass' has missing values" in text.splitlines()[-1]


def test_a_debugger_and_the_development_mode_have_every_frame(tmp_path):
    assert "store.py" in files_in(printed(tmp_path, SCRIPT, "-X", "dev"))
    debugged = printed(tmp_path, SCRIPT, "-i", typed="import pdb; pdb.pm()\n")
    assert re.search(r"> \S*crossdock_tables/\S*\.py\(\d+\)", debugged)  # where the debugger stands


def test_a_hook_of_the_program_gets_every_frame(tmp_path):
    hook = "import sys, traceback; sys.excepthook = traceback.print_exception"
    assert "store.py" in files_in(printed(tmp_path, hook + SCRIPT))


def test_other_errors_and_the_frames_of_a_users_resolver_stay(tmp_path):
    script = """
import crossdock as cd
def resolve(node, resolvers):
    raise ERROR
cd.exists("birds"), cd.ObjectNotFound()
with cd.resolver_context({"crossdock::DataFrame": resolve}):
    cd.get("birds")
"""
    assert files_in(printed(tmp_path, script.replace("ERROR", "cd.ConversionError('no')"))) == ["job.py"] * 2
    assert "store.py" in files_in(printed(tmp_path, script.replace("ERROR", "ZeroDivisionError")))


def test_an_option_of_a_model_without_a_framework_suggests_numpy():
    for table in ("birds", cd.view("birds", rows=[0])):
        with pytest.raises(TypeError, match='label= needs a framework: pass framework="numpy"'):
            cd.get(table, label="kind")
    with pytest.raises(TypeError) as unknown:
        cd.get(cd.put(np.ones(2)), colour="red")
    assert "numpy" not in str(unknown.value)


def test_a_framework_that_the_call_does_not_show_is_named():
    cd.use("numpy")
    with pytest.raises(ValueError, match=r"""framework is 'numpy'. With framework="default" it comes"""):
        cd.get("birds")
    with pytest.raises(TypeError, match=r"unknown option 'device'.* The active framework is 'numpy'\.$"):
        cd.get("birds", device="cpu")
    with pytest.raises(ValueError, match="missing values") as explicit:
        cd.get("birds", framework="numpy", label="kind")
    assert "active" not in str(explicit.value)
