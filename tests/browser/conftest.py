import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

from gradbook.locks import locked
from gradbook.sources import BOOK

REPOSITORY = "https://github.com/OWNER/NAME"
IN_FIREFOX = os.environ.get("GRADBOOK_BROWSER") == "firefox"


def program(*names):
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"the browser tests need `{names[0]}` on PATH")
    return path


@pytest.fixture(scope="session")
def chromium():
    return program("chromium", "chromium-browser")


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


# Not for the session: while it is open, Playwright holds the thread's event loop.
@pytest.fixture(scope="module")
def browser_for(chromium, downloads):
    """The browser for a colour scheme. Playwright cannot emulate one in Firefox, which takes it at launch."""

    @functools.cache
    def firefox(dark):
        return playwright.firefox.launch(
            channel="moz-firefox",  # the system's own, and not Playwright's build
            executable_path=program("firefox", "firefox-esr"),
            downloads_path=downloads,
            firefox_user_prefs={
                "ui.systemUsesDarkTheme": int(dark),
                "browser.sessionhistory.max_total_viewers": 0,  # Playwright loses a page that Back revives
            },
        )

    with sync_playwright() as playwright:
        if IN_FIREFOX:
            yield lambda scheme: firefox(scheme == "dark")
        else:
            browser = playwright.chromium.launch(executable_path=chromium)
            yield lambda scheme: browser


@pytest.fixture
def download(downloads):
    """Clicks a control, and gives the file that it saves under its own name."""

    def download(control):
        if not IN_FIREFOX:
            with control.page.expect_download() as event:
                control.click()
            event.value.save_as(saved := downloads / event.value.suggested_filename)
            return saved
        before = set(downloads.iterdir())
        control.click()
        for _ in range(300):  # Firefox does not tell Playwright of a file that a script saves
            control.page.wait_for_timeout(100)
            match list(set(downloads.iterdir()) - before):
                case [saved] if saved.suffix != ".part" and saved.stat().st_size:
                    return saved
        pytest.fail("nothing was downloaded")

    return download


@pytest.fixture
def visit(browser_for):
    """Opens pages. Any error, or any request beyond files and loopback, fails the test."""
    contexts, faults = [], []

    def external(url):
        return url.startswith(("http", "ws")) and urlsplit(url).hostname != "127.0.0.1"

    def visit(target, **options):
        options = {"viewport": {"width": 1280, "height": 900}} | options
        contexts.append(browser_for(options.get("color_scheme")).new_context(**options))
        page = contexts[-1].new_page()
        page.on("request", lambda sent: external(sent.url) and faults.append(f"external: {sent.url}"))
        if not IN_FIREFOX:  # where JupyterLab starts no kernel while requests are intercepted
            page.route(external, lambda route: route.abort())
        page.on("pageerror", lambda error: faults.append(f"JavaScript error: {error}"))
        if isinstance(target, Path):
            # The console also hears of files that are missing.
            page.on("console", lambda log: log.type == "error" and faults.append((log.text, log.location)))
            page.goto(target.resolve().as_uri())
            page.evaluate("() => window.MathJax?.startup.promise")
        else:
            page.goto(target)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="session")
def build_once(tmp_path_factory, chromium):
    """Runs a build in a folder that all of pytest-xdist's workers share, unless one of them has."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def build(name, command):
        log = shared / f"{name}.log"
        with locked(shared / f"{name}.lock"):
            if not log.exists():
                done = subprocess.run(command(shared / name), capture_output=True, text=True)
                log.write_text(done.stdout + done.stderr)
        assert (shared / name / "index.html").exists(), log.read_text()
        return shared / name

    return build


@pytest.fixture(scope="session")
def book(build_once):
    if built := os.environ.get("GRADBOOK_BOOK"):
        return Path(built).resolve()
    gradbook = Path(sys.executable).with_name("gradbook")
    return build_once("book", lambda out: [gradbook, "build", "--quick", "--out", out])


@pytest.fixture(scope="session")
def sample(build_once):
    """The page of ``sample.ipynb``, with the book's own configuration and its whole grid."""

    def command(out):
        root = out.with_name("sample-source")
        shutil.copytree(BOOK / "book/_static", root / "book/_static")
        shutil.copy(BOOK / "_config.yml", root)
        shutil.copy(Path(__file__).with_name("sample.ipynb"), root / "book")
        for works in BOOK.glob("book/*.bib"):
            shutil.copy(works, root / "book")
        script = (
            "import sys, pathlib, gradbook.batch.build as b; out, root = map(pathlib.Path, sys.argv[1:]);"
            "b.build(out, only=['sample'], root=root, pdf=True)"
        )
        return ["env", f"GRADBOOK_REPOSITORY={REPOSITORY}", sys.executable, "-c", script, out, root]

    return build_once("sample", command) / "book/sample.html"
