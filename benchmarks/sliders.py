"""How soon each explorer answers a slider: live in a kernel, and on the static page."""

import io
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright
from tests.browser.explorers import by_matplotlib, each_explorer

from benchmarks.measure import Row, best_times
from gradbook.batch.build import build
from gradbook.batch.chapters import our_chapters
from gradbook.display.figures import lighten
from gradbook.display.live import LiveExplorer
from gradbook.display.plot import Plot
from gradbook.display.sliders import Model

# Milliseconds from a slider's event until the new paths and the typeset readout are laid out.
REDRAWS = """async (input) => {
  const times = [], readout = input.closest(".explorer").querySelector(".readout");
  for (let move = 0; move < 60; move++) {
    await new Promise(requestAnimationFrame);
    const began = performance.now();
    input.value = (+input.value + 1) % (+input.max + 1);
    input.dispatchEvent(new Event("input", { bubbles: true }));
    await scheduler.postTask(() => {}, { priority: "user-blocking" });
    readout.getBoundingClientRect();
    times.push(performance.now() - began);
  }
  return times;
}"""


def rows(peers: bool) -> Iterator[Row]:
    for path in our_chapters().values():
        found: list[Row] = []
        # Timed where the chapter makes it, since later cells may reuse its variables' names.
        with redirect_stdout(io.StringIO()):
            each_explorer(path, False, lambda found=found, **explorer: found.extend(_live(**explorer)))
        yield from found
    if chromium := shutil.which("chromium"):
        yield from _static(chromium)


def _live(name: str, layout: Any, frames: Any, sliders: Any, caption: str, along: str | None) -> list[Row]:
    """From a slider's message to the widget's new picture, at its starting setting; no browser."""
    live = LiveExplorer(name, Plot(*layout()), Model(frames, along), sliders, caption)
    firsts = []

    def answer() -> None:
        pictures: list[float] = []
        live.picture.value = ""
        live.picture.observe(lambda _: pictures.append(time.perf_counter()), "value")
        began = time.perf_counter()
        live.refresh().result()
        firsts.append(pictures[0] - began)

    def redraw() -> None:
        figure, _, _ = by_matplotlib(layout, frames, along, {slider.name: slider.start for slider in sliders})
        lighten(figure)
        figure.savefig(io.BytesIO(), format="png")

    complete, plain = best_times(answer, redraw, repeats=3)
    baseline = "compute all, then a new matplotlib PNG"
    times = {"first answer": min(firsts), "complete": complete}
    return [Row(f"live {name}, {what}", seconds, baseline, plain, "move") for what, seconds in times.items()]


def _static(chromium: str) -> Iterator[Row]:
    """The quickest and the slowest explorer's median redraw, in ``GRADBOOK_BOOK`` or a quick build."""
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(io.StringIO()):
        book, times = Path(os.environ.get("GRADBOOK_BOOK") or scratch).resolve(), {}
        if not os.environ.get("GRADBOOK_BOOK"):
            build(book, quick=True)
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            for chapter in our_chapters():
                page.goto((book / f"book/{chapter}.html").as_uri())
                page.evaluate("() => window.MathJax?.startup.promise")
                for explorer in page.locator(".explorer").all():
                    (slider := explorer.get_by_role("slider").first).scroll_into_view_if_needed()
                    times[chapter] = statistics.median(slider.evaluate(REDRAWS)) / 1000
    for chapter in (min(times, key=times.__getitem__), max(times, key=times.__getitem__)):
        yield Row(f"static slider in {chapter}", times[chapter], "one frame at 60 Hz", 1 / 60, per="move")
