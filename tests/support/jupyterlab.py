"""A real JupyterLab on loopback, and a browser with one notebook open in it."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import nbformat


class Lab:
    def __init__(self, page):
        self.page = page

    def command(self, name, **arguments):
        self.page.evaluate("([n, a]) => { window.jupyterapp.commands.execute(n, a) }", [name, arguments])

    def output(self, cell):
        return self.page.locator(".jp-Notebook .jp-CodeCell").nth(cell).locator(".jp-OutputArea")

    def wait_for(self, cell):
        """Until the cell has run."""
        prompt = self.page.locator(".jp-Notebook .jp-CodeCell .jp-InputPrompt").nth(cell)
        prompt.filter(has_text=f"[{cell + 1}]").wait_for()

    def theme(self, name):
        self.command("apputils:change-theme", theme=name)
        self.page.locator(f'body[data-jp-theme-name="{name}"]').wait_for(state="attached")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")


@contextlib.contextmanager
def running(folder, sources, height=3000):
    """The cells have been started."""
    from playwright.sync_api import sync_playwright

    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "look.ipynb")
    with _server(folder) as (url, token), sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        page = browser.new_page(viewport={"width": 1150, "height": height})
        page.set_default_timeout(120_000)
        page.goto(f"{url}doc/tree/look.ipynb?token={token}")
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
        )
        page.locator("#jupyterlab-splash").wait_for(state="detached")
        lab = Lab(page)
        page.evaluate("window.jupyterapp.shell.collapseLeft()")
        lab.command("notebook:run-all-cells")
        yield lab
        browser.close()


@contextlib.contextmanager
def _server(folder):
    token, home = secrets.token_hex(), folder / "jupyter"
    places = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        f"--IdentityProvider.token={token}",
        "--expose-app-in-browser",
        # These three would ask other hosts.
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    environment = os.environ | dict.fromkeys(places, str(home))
    with (
        open(folder / "jupyter.log", "w") as log,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            found = home / f"jpserver-{server.pid}.json"
            while not (found.exists() and found.read_text().endswith("}")):
                assert server.poll() is None, (folder / "jupyter.log").read_text()
                time.sleep(0.1)
            yield json.loads(found.read_text())["url"], token
        finally:
            server.terminate()
