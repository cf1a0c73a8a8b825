"""What a reader can link to, take away, print and search, on the sample chapter and from disk."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pypdfium2
import pytest
from playwright.sync_api import expect
from tests.browser.conftest import REPOSITORY
from tests.browser.test_pages import OUTLINES, PHONE


def test_a_setting_is_a_link_that_survives_reload_and_back(visit, sample):
    page = visit(sample)
    rate, lines = page.get_by_role("slider", name="learning rate"), page.locator("#fig-curves [data-line]")
    rate.press("End")
    moved, link = lines.evaluate_all(OUTLINES), page.url
    assert "fig-curves.eta=1.2" in link and link.endswith("#fig-curves")
    page.reload()
    expect(rate).to_have_attribute("aria-valuetext", "1.2")
    assert lines.evaluate_all(OUTLINES) == moved
    page.get_by_role("link", name="the waves").first.click()
    rate.press("Home")
    page.go_back()
    expect(rate).to_have_attribute("aria-valuetext", "1.2")
    page.goto(f"{sample.as_uri()}?fig-curves.eta=0.52&fig-curves.K=many")
    expect(rate).to_have_attribute("aria-valuetext", "0.5")
    expect(page.get_by_role("slider", name="hidden units")).to_have_attribute("aria-valuetext", "3")
    page.go_back()
    expect(rate).to_have_attribute("aria-valuetext", "1.2")


def test_an_old_browser_keeps_the_still_figure_and_says_why(visit, sample):
    page = visit(sample)
    expect(page.locator(".still")).to_have_count(0)
    page.add_init_script("delete window.DecompressionStream")
    page.reload()
    expect(page.locator("#fig-steps .still")).to_contain_text("at height = 1, phase = 0. The sliders need")
    expect(page.locator("#fig-steps .wide")).to_be_visible()
    expect(page.get_by_role("slider")).to_have_count(0)


def test_an_explorer_gives_the_numbers_and_the_drawing_of_its_setting(visit, sample, download):
    page = visit(sample)
    figure, t = page.locator("#fig-steps"), np.linspace(0, 6, 40)
    figure.get_by_role("slider", name="height").press("End")
    numbers = download(figure.get_by_role("link", name="CSV"))
    assert numbers.name == "fig-steps_height=3_phase=0.csv"
    np.testing.assert_allclose(pd.read_csv(numbers)[["x", "y"]], np.c_[t, 3 * np.sin(t)], rtol=1e-6)
    np.testing.assert_allclose(pd.read_csv(sample.parents[1] / "figures/fig-steps.csv").y, np.sin(t))

    text = download(figure.get_by_role("button", name="SVG")).read_text()
    ids = {element.get("id") for element in ElementTree.fromstring(text).iter()}
    assert set() < set(re.findall(r'(?:href="|url\()#([^")]+)', text)) <= ids
    assert figure.locator(".wide [data-line]").get_attribute("d") in text and "var(" not in text


def test_the_notebook_downloads_with_its_install_line(visit, sample, download):
    page = visit(sample)
    page.get_by_role("button", name="Download this page").hover()
    notebook = download(page.get_by_role("link", name=".ipynb"))
    assert notebook.name == "sample.ipynb"
    assert f"%pip install git+{REPOSITORY}" in json.loads(notebook.read_bytes())["cells"][0]["source"]
    expect(page.locator(".repository")).to_contain_text(f"pip install git+{REPOSITORY}")
    colab = "https://colab.research.google.com/github/OWNER/NAME/blob/main/book/sample.ipynb"
    expect(page.get_by_role("link", name="Colab")).to_have_attribute("href", colab)
    expect(page.locator(".repository")).to_contain_text(f"--no-deps git+{REPOSITORY} && pip install 'numba")


def text_of(pdf):
    return "\n".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(pdf))


def test_a_dark_page_prints_light_with_whole_lines_and_no_dead_labels(visit, sample):
    page = visit(sample, color_scheme="dark")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.locator("article pre").last.evaluate("pre => pre.append('wide '.repeat(60), 'END')")
    page.evaluate(
        "addEventListener('beforeprint', () => (window.printed = document.documentElement.dataset.theme))"
    )
    text = text_of(page.pdf())
    assert "END" in text and "Add them up" in text and not re.search("Show (code|sol)|Download", text)
    assert page.evaluate("[printed, document.documentElement.dataset.theme]") == ["light", "dark"]
    expect(page.locator("details[open]")).to_have_count(0)


def test_the_pdf_has_the_pages_with_their_formulas_set(sample):
    text = text_of(sample.parents[1] / "gradbook.pdf")
    assert "Add them up" in text and "Waves of" in text and "A still figure, at height = 1" in text
    assert not re.search(r"\\[(\[]|Show (code|sol)|Download|The sliders need", text)


def test_the_pdfs_contents_give_the_page_on_which_a_chapter_begins(sample):
    sheets = [
        page.get_textpage().get_text_range()
        for page in pypdfium2.PdfDocument(sample.parents[1] / "gradbook.pdf")
    ]
    title, number = sheets[0].splitlines()[-1].rsplit(" ", 1)
    assert sheets[int(number) - 1].splitlines()[:2] == [number, title]


@pytest.mark.parametrize("query", ["η", "eta rate", r"\eta"])
def test_search_finds_a_symbol_and_shows_an_excerpt_without_latex(visit, sample, query):
    page = visit(sample)
    page.keyboard.press("Control+k")
    page.keyboard.type(query)
    page.keyboard.press("Enter")
    expect(page.locator("#found li")).to_have_count(1)
    expect(page.locator("#found mark").first).to_be_visible()
    page.goto(f"{page.url.partition('?')[0]}?q=%22at rate η%22")
    expect(page.locator("#found p")).to_contain_text("Learning curves at rate η, with dots.")
    page.locator("#found a").click()
    expect(page.locator("#fig-curves")).to_be_visible()


def test_on_a_phone_nothing_covers_the_page_and_rows_keep_their_names(visit, sample):
    page = visit(sample, viewport=PHONE)
    page.locator(".secondary-toggle").click()
    page.locator("dialog[open]").get_by_role("link", name="Exercises").click()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.get_by_role("heading", name="Exercises")).to_be_in_viewport()
    name = page.locator("article td").first
    before = name.bounding_box()["x"]
    page.locator("article table").evaluate("table => (table.parentNode.scrollLeft = 50)")
    assert name.bounding_box()["x"] == pytest.approx(before, abs=1)
    back_to_top = page.locator("#pst-back-to-top")
    back_to_top.evaluate("button => (button.style.display = 'block')")  # as the theme does on a scroll up
    expect(back_to_top).to_be_hidden()


def test_a_button_keeps_the_focus_and_shows_it(visit, sample):
    page = visit(sample)
    for button in (page.locator(".copybtn:visible").first, page.locator(".theme-switch-button")):
        button.press("Enter")
        expect(button).to_be_focused()
        expect(button).to_have_css("outline-style", "solid")
        expect(button).to_have_css("opacity", "1")
