"""Tab, tracebacks and `await`, in a real kernel."""

import os
import re

import pytest
from jupyter_client.manager import KernelManager

SETUP = """
import asyncio, pandas as pd, crossdock as cd
table = pd.DataFrame({"body mass": [1.0, None], "bill": [2, 3], "it's": [0, 1], "kind": ["a", "b"]})
cd.put(table, name="birds"), cd.put(1, name="bird-count")
part, other = cd.view("birds", columns=["bill"]), cd.connect("other")
other.put(1, name="bison")
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    manager = KernelManager(transport="ipc", ip=str(folder / "kernel"))
    manager.start_kernel(cwd=folder, env=os.environ | {"CROSSDOCK_STORE": str(folder / "store")})
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(120)
    assert run(client, SETUP)["status"] == "ok"
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def run(client, code):
    shown = []
    reply = client.execute_interactive(code, output_hook=shown.append, timeout=120)["content"]
    return reply | {
        "shown": [each["content"]["data"]["text/plain"] for each in shown if "data" in each["content"]]
    }


def after_tab(client, code):
    """What the cell becomes with each choice."""
    before, _, after = code.partition("|")
    reply = client.complete(before + after, len(before), reply=True, timeout=120)["content"]
    return [before[: reply["cursor_start"]] + each for each in reply["matches"]]


@pytest.mark.parametrize(
    ("typed", "rests"),
    [
        ('cd.get("bi', ["rd-count", "rds"]),
        ('cd.get("bird-|")', ["count"]),
        ("other.get('bi", ["son"]),
        ('cd.split("birds", [0.5, 0.5], stratify="k', ["ind"]),
        ('x = cd.get(\n    "birds",  # it\'s here\n    features=["bill", "body m', ["ass"]),
        ('cd.get("birds", label="it', ["'s"]),
        ("cd.get('birds', label='it", ["\\'s"]),
        ('cd.get(part, label="b', ["ill"]),
        ('cd.tabular.coding(part, like="birds', [""]),
        ('cd.get("birds", framework="num', ["py"]),
        ('cd.use("tor', ["ch"]),
        ("%%crossdock xg", ["boost"]),
    ],
)
def test_tab_completes_names_columns_and_frameworks(client, typed, rests):
    assert after_tab(client, typed) == [typed.partition("|")[0] + rest for rest in rests]


@pytest.mark.parametrize("call", ['cd.get("birds", ', "cd.tabular.coding(part, ", 'cd.load("file", '])
def test_tab_completes_the_options_that_are_not_yet_given(client, call):
    assert {f"{call}label=", f"{call}label_dtype="} <= set(after_tab(client, f"{call}la"))


def test_tab_leaves_other_calls_alone_and_runs_none_of_the_users_code(client):
    run(client, "calls = []\ndef name():\n    calls.append(1)\n    return 'birds'")
    assert 'print("birds' not in after_tab(client, 'print("bi')
    assert (
        after_tab(client, 'cd.get(name(), label="kin') == after_tab(client, 'cd.get("gone", label="kin') == []
    )
    assert run(client, "calls")["shown"] == ["[]"]


def test_an_error_shows_the_line_of_the_cell_and_the_debugger_has_the_rest(client):
    def traceback():
        lines = run(client, 'cd.get("birds", framework="numpy", label="kind")')["traceback"]
        return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(lines))

    short = traceback()
    assert '----> 1 cd.get("birds"' in short
    assert "has missing values" in short
    assert ".py" not in short
    frames = run(client, "import sys, traceback\n''.join(traceback.format_tb(sys.last_traceback))")
    assert "store.py" in frames["shown"][0]
    run(client, "%xmode verbose")
    assert "store.py" in traceback()
    run(client, "%xmode context")


def test_the_cell_magic_takes_a_top_level_await(client):
    run(client, "%load_ext crossdock")
    cell = "await asyncio.sleep(0)\ngot = cd.get(part)\nawait asyncio.sleep(0, type(got).__name__)"
    assert run(client, f"%%crossdock numpy\n{cell}")["shown"] == ["'dict'"]
    assert run(client, "%%crossdock numpy\nawait asyncio.sleep(0)\n1 / 0")["ename"] == "ZeroDivisionError"
    assert run(client, "type(cd.get(part)).__name__, type(got).__name__")["shown"] == [
        "('DataFrame', 'dict')"
    ]
