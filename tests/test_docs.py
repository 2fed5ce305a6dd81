"""Every Python block of the manual runs, and every link in it leads somewhere."""

import re

import pytest

from support.pages import python_of
from support.processes import ROOT, run

PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize("page", PAGES)
def test_page(page, tmp_path):
    text = (ROOT / page).read_text()
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (ROOT / page).parent.joinpath(target).exists(), target
    # From a file, so that the workers of a DataLoader can import it.
    script = tmp_path / "page.py"
    script.write_text(python_of(page))
    code = "import os, runpy, sys; os.chdir(sys.argv[1]); runpy.run_path('page.py', run_name='__main__')"
    run(code, tmp_path, prelude="", quiet=False)
