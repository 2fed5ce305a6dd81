"""Every Python block of the manual runs, and every link in it leads somewhere."""

import re
import subprocess
import sys

import pytest

from support.pages import scripts_of
from support.processes import ROOT, environment

PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]
OUTPUT = {"capture_output": True, "text": True, "timeout": 240}


@pytest.mark.parametrize("page", PAGES)
def test_page(page, tmp_path, monkeypatch):
    text = (ROOT / page).read_text()
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (ROOT / page).parent.joinpath(target).exists(), target
    # From a file, so that the workers of a DataLoader can import it.
    monkeypatch.chdir(tmp_path)
    for script in scripts_of(page):
        (tmp_path / "page.py").write_text(script)
        done = subprocess.run([sys.executable, "-W", "error", "page.py"], env=environment(), **OUTPUT)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_first_command_of_the_readme_trains_in_a_second_process_and_leaves_nothing(store):
    example = re.search(r"bin/python (\S+)", (ROOT / "README.md").read_text())[1]
    printed = subprocess.run([sys.executable, ROOT / example], capture_output=True, text=True, check=True)
    answer = float(re.search(r"it answers (\d+)", printed.stdout)[1])
    assert answer == pytest.approx(12 * 60 + 15 * 4 + 200, abs=3)
    assert store.ls() == []
