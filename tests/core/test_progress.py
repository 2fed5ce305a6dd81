"""Long work shows its progress to a person, and to nobody else."""

import os
import pty
import re
import subprocess
import termios

import pytest

from support.processes import command, environment

AT_ONCE = """
    import numpy as np, pandas as pd
    from crossdock._kernel import progress

    progress.DELAY = float(sys.argv[2])
    cd.put(pd.DataFrame({"a": np.arange(1e6), "b": np.arange(1e6), "c": np.ones(10**6)}), name="table")
    path = sys.argv[1]
"""
WORKS = {
    "cd.tabular.coding('table', scale=True)": r"learning a Coding: counting: +\d+%",
    "cd.get('table', framework='numpy', label='c')": r"building the matrix: writing: +\d+%",
    "cd.save(cd.get('table'), path)": r"saving: writing: +\d+%",
    "cd.save(cd.get('table'), path); cd.load(path)": r"loading: (reading|checking): +\d+%",
    "cd.connect().verify()": r"verifying: objects: +\d+%",
}


def shown(work, path, *, terminal=True, delay=0):
    ours, theirs = pty.openpty() if terminal else os.pipe()
    if terminal:
        termios.tcsetwinsize(theirs, (24, 100))
    arguments = command(f"{AT_ONCE}    {work}", [path / "saved.crossdock", delay])
    with subprocess.Popen(arguments, stderr=theirs, env=environment()) as process:
        os.close(theirs)
        text = b""
        try:
            while piece := os.read(ours, 4096):
                text += piece
        except OSError:  # which is how a terminal ends
            pass
    os.close(ours)
    assert process.returncode == 0, text
    return text.decode()


@pytest.mark.parametrize("work", WORKS)
def test_a_terminal_shows_a_line_that_is_gone_at_the_end(work, tmp_path):
    text = shown(work, tmp_path)
    assert re.search(f"\rcrossdock: {WORKS[work]}", text)
    assert re.search(r"\r +\r$", text)
    assert "\n" not in text


def test_a_pipe_gets_nothing(tmp_path):
    assert shown("; ".join(WORKS), tmp_path, terminal=False) == ""


def test_short_work_shows_nothing(tmp_path):
    assert shown("; ".join(WORKS), tmp_path, delay=600) == ""
