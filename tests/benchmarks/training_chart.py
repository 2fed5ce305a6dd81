"""Draw docs/training.svg from its table in docs/performance.md, so that the two cannot differ."""

import re
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from peers.chart import INK, LOSS, STYLE, TICKS, WIN

DOCS = Path(__file__).resolve().parents[2] / "docs"

section = (DOCS / "performance.md").read_text().split("\n## ")[2]
rows = re.findall(r"(?m)^\| (.+?) \| (.+?) \| ([\d,.]+)x ", section.replace("`", ""))
with mpl.rc_context(STYLE):
    figure = Figure(figsize=(10, 0.8 + 0.32 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for at, (_, _, shown) in enumerate(rows):
        ratio = float(shown.replace(",", ""))
        colour = WIN if ratio >= 1 else LOSS
        axes.barh(at, ratio - 1, left=1, height=0.6, color=colour)
        axes.text(max(ratio, 1) * 1.08, at, f"{shown}x", va="center", color=colour)
    axes.set_xscale("log")
    axes.set_xticks(list(TICKS), list(TICKS.values()))
    axes.set_xlim(0.5, 4000)
    axes.set_yticks(range(len(rows)), [f"{work}, against {other}" for work, other, _ in rows])
    axes.invert_yaxis()
    axes.minorticks_off()
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title("crossdock's speed", loc="left", fontsize=10, weight="bold")
    figure.savefig(DOCS / "training.svg", transparent=True, metadata={"Date": None})
