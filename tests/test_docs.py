"""Every Python block of the manual runs, and every link in it leads somewhere."""

import re
import subprocess
import sys

import pytest

from support.pages import scripts_of
from support.processes import ROOT, run

PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize("page", PAGES)
def test_page(page, tmp_path):
    text = (ROOT / page).read_text()
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (ROOT / page).parent.joinpath(target).exists(), target
    # From a file, so that the workers of a DataLoader can import it.
    code = "import os, runpy, sys; os.chdir(sys.argv[1]); runpy.run_path('page.py', run_name='__main__')"
    for script in scripts_of(page):
        (tmp_path / "page.py").write_text(script)
        run(code, tmp_path, prelude="", quiet=False)


def test_the_first_command_of_the_readme_trains_in_a_second_process_and_leaves_nothing(store):
    example = re.search(r"bin/python (\S+)", (ROOT / "README.md").read_text())[1]
    printed = subprocess.run([sys.executable, ROOT / example], capture_output=True, text=True, check=True)
    answer = float(re.search(r"it answers (\d+)", printed.stdout)[1])
    assert answer == pytest.approx(12 * 60 + 15 * 4 + 200, abs=3)
    assert store.ls() == []
