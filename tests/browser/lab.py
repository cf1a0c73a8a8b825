"""``gradbook lab`` on a folder of its own, and a notebook in it as a reader handles it."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

PATIENCE = 600_000  # for a cold cache on a loaded machine; benchmarks/ does the timing


@contextmanager
def serving(scratch):
    """What the server says of itself once it listens: its address, token and folder."""
    private = ["JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "IPYTHONDIR"]
    # As from `make lab`, which activates no environment.
    environment = os.environ | {name: str(scratch / name) for name in private} | {"PATH": os.defpath}
    environment.pop("TQDM_DISABLE", None)
    command = [Path(sys.executable).with_name("gradbook"), "lab", "--dir", scratch / "chapters"]
    command += ["--no-browser", "--allow-root", "--ip=127.0.0.1"]
    with subprocess.Popen(command, env=environment) as process:
        try:
            # The server writes this page after the JSON file.
            while not list(scratch.glob("*/jpserver-*-open.html")):
                assert process.poll() is None
                time.sleep(0.1)
            yield json.loads(next(scratch.glob("*/jpserver-*.json")).read_text())
        finally:
            process.terminate()


class Notebook:
    """One notebook, alone in a browser's window."""

    def __init__(self, visit, server, name):
        self.path, self._server = Path(server["root_dir"], name), server
        address = f"{server['url']}lab/workspaces/{self.path.stem}/tree/{name}?token={server['token']}"
        self.page = visit(address, viewport={"width": 1280, "height": 1400})
        expect(self.page.get_by_text("(ipykernel) | Idle")).to_be_visible()
        self.cells = self.page.locator(".jp-CodeCell")
        self.explorers = self.page.locator(".widget-vbox:has(.explorer-picture)")

    def choose(self, menu, entry):
        self.page.get_by_role("menuitem", name=menu, exact=True).click()
        self.page.locator(".lm-Menu").get_by_text(entry, exact=True).click()

    def run_all(self):
        self.choose("Run", "Run All Cells")
        self.wait()

    def extend(self, place, line):
        """Add a line to a code cell, and run that cell."""
        self.cells.nth(place).scroll_into_view_if_needed()
        self.cells.nth(place).locator(".cm-line").last.click()
        self.page.keyboard.press("Control+End")
        self.page.keyboard.type(f"\n{line}")
        self.page.keyboard.press("Control+Enter")
        self.wait()

    def wait(self):
        self.page.wait_for_timeout(300)  # for the prompts to turn to stars
        expect(self.page.locator(".jp-InputPrompt", has_text="[*]")).to_have_count(0, timeout=PATIENCE)

    def save(self):
        """The code cells, as saved."""
        with self.page.expect_response(
            lambda reply: reply.request.method == "PUT" and "contents" in reply.url
        ):
            self.choose("File", "Save Notebook")
        return [cell for cell in json.loads(self.path.read_bytes())["cells"] if cell["cell_type"] == "code"]

    def close(self):
        """Stop its kernel, as quitting JupyterLab would."""
        sessions, token = f"{self._server['url']}api/sessions", {"token": self._server["token"]}
        requests = self.page.context.request
        self.page.close()
        for session in requests.get(sessions, params=token).json():
            requests.delete(f"{sessions}/{session['id']}", params=token)


def enter(explorer, index, value):
    box = explorer.locator("input[type=number]").nth(index)
    box.press("Control+a")
    box.press_sequentially(str(value))  # Firefox reports no change after Playwright's fill
    box.press("Enter")
