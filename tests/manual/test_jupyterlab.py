"""What a person sees in a real JupyterLab, in a light theme and a dark one."""

import os
import re
import shutil

import pytest

from support.jupyterlab import running

if os.environ.get("TEST_BROWSER") != "required":
    pytest.importorskip("jupyterlab")
    pytest.importorskip("playwright")
    pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")

NASTY = r"<img src=x><b>$x$</b> \(y\)  **z**"
CELLS = {
    "parts": f"""
import pathlib, time, numpy as np, pandas as pd, crossdock as cd
text = {NASTY!r}
cd.put(pd.DataFrame({{"mass": np.arange(1000.0) ** 2, text: [text, "plain"] * 500}}), name=text)
train, valid = cd.split(text, [0.8, 0.2], names=["train", None])
train, valid""",
    "handle": "train",
    "info": "cd.info(train)",
    "store": "cd.connect()",
    "coding": "cd.tabular.coding(train, scale=True)",
    "dataset": "cd.get(train, framework='numpy', label='mass', batch_size=100)",
    "checkpoint": "cd.connect().stage({'model': {text: np.ones((3, 4))}, 'epoch': 7})",
    "progress": """
with cd.extend.progress.shown("waiting"):
    while not pathlib.Path("seen").exists():
        time.sleep(0.05)""",
}
TABLES = ["handle", "info", "store", "coding", "dataset", "checkpoint"]

# The least contrast, as WCAG reckons it, of any text or bar with what lies behind it.
CONTRAST = """root => {
  const rgba = colour => [...colour.match(/[\\d.]+/g).map(Number), 1].slice(0, 4);
  const over = (top, below, alpha) => below.map((v, at) => v + (top[at] - v) * top[3] * alpha);
  const ground = e => e ? over(rgba(getComputedStyle(e).backgroundColor), ground(e.parentElement), 1)
                        : [255, 255, 255];
  const light = rgb => rgb.reduce((sum, v, at) => sum + [.2126, .7152, .0722][at] * (v / 255) ** 2.2, .05);
  return Math.min(...[...root.querySelectorAll("p, th, td, td > span[style]")].map(e => {
    const style = getComputedStyle(e), behind = ground(e.tagName == "SPAN" ? e.parentElement : e);
    const ink = over(rgba(e.tagName == "SPAN" ? style.backgroundColor : style.color), behind, style.opacity);
    return Math.max(light(ink) / light(behind), light(behind) / light(ink));
  }));
}"""


def test_every_display_can_be_read_in_both_themes_and_text_stays_text(store, tmp_path):
    from playwright.sync_api import expect

    with running(tmp_path, CELLS.values()) as lab:
        shown = {name: lab.output(at) for at, name in enumerate(CELLS)}
        shown["progress"].filter(has_text=re.compile(r"crossdock: waiting: \d\d:\d\d")).wait_for()
        (tmp_path / "seen").touch()
        lab.wait_for(len(CELLS) - 1)
        expect(shown["progress"]).to_have_text("")

        assert re.search(r"training part of .*, 800 x 2>,\s+<held-out part of", shown["parts"].inner_text())
        assert "From all 800 rows" in shown["info"].inner_text()
        assert "deleted" not in shown["store"].inner_text()
        for name in TABLES:
            assert NASTY in shown[name].locator("table").last.inner_text()
            assert shown[name].locator("img, a, mjx-container, td b, th b").count() == 0
        heights = [bar.bounding_box()["height"] for bar in shown["info"].locator("td > span[style]").all()]
        assert heights[0] == 16 > heights[15] > 0  # squares thin out

        for theme in ("JupyterLab Light", "JupyterLab Dark"):
            lab.theme(theme)
            assert [name for name in TABLES if shown[name].evaluate(CONTRAST) < 3] == []
