"""Every public name has its entry in the manual. These tests read the site that `mkdocs build` has made."""

import re

import pytest

from support.processes import ROOT

SURFACES = sorted(ROOT.glob("tests/public/*.txt"))


def code_in_the_text_of(pages):
    """What stands in code font in sentences and tables. A name that only an example uses has no entry."""
    text = re.sub(r"(?ms)^```.*?^```", "", "\n".join(page.read_text() for page in pages))
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", text))))


def test_the_api_reference_has_an_entry_for_each_name_of_the_core():
    anchors = set(re.findall(r'id="(crossdock[\w.]+)"', (ROOT / "build/manual/api.html").read_text()))
    names = set(re.findall(r"(?m)^crossdock[\w.]+", (ROOT / "tests/public/crossdock.txt").read_text()))
    anchors |= {
        each.replace("crossdock_tables._conformance.Table", "crossdock.testing.Plugin") for each in anchors
    }
    assert {name for name in names - anchors if name.replace(".Store.", ".") not in anchors} == set()


@pytest.mark.parametrize("surface", SURFACES[1:], ids=lambda path: path.stem)
def test_the_page_of_a_plugin_explains_each_of_its_names(surface):
    names = set(re.findall(r"(?m)^crossdock[\w.]*\.(\w+)", surface.read_text()))
    page = ROOT / f"docs/plugins/{surface.stem.partition('_')[2]}.md"
    assert names - code_in_the_text_of([page]) == set()


@pytest.mark.parametrize("surface", SURFACES, ids=lambda path: path.stem)
def test_the_manual_explains_each_argument_and_option(surface):
    plugin, text = surface.stem.partition("_")[2] or "*", surface.read_text()
    pages = [*ROOT.glob("docs/*.md"), *ROOT.glob(f"docs/plugins/{plugin}.md")]
    listed = re.findall(r"(?m)^(?:get|put|open|write|\w+ has)\b.*: (.*)", text)
    names = {*re.findall(r"(\w+)=", text), *re.findall(r"\w+", " ".join(listed))}
    assert names - code_in_the_text_of(pages) == set()
