"""What the static explorer promises beyond its curves, on the sample chapter."""

import pytest
from playwright.sync_api import expect
from tests.browser.conftest import IN_FIREFOX
from tests.browser.test_pages import OUTLINES


def test_sliders_are_named_typeset_and_say_their_value(visit, sample):
    page = visit(sample)
    noise = page.get_by_role("slider", name="noise variance")
    expect(noise).to_have_attribute("aria-valuetext", "10⁻⁵")
    expect(page.locator("#fig-curves label mjx-container")).to_have_count(3)
    page.get_by_role("slider", name="learning rate").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("End")
    expect(noise).to_have_attribute("aria-valuetext", "0.001")


def test_a_drag_ends_on_its_last_stop_and_leaves_the_other_explorer_alone(visit, sample):
    page = visit(sample)
    rate, other = page.get_by_role("slider", name="learning rate"), page.locator("#fig-steps [data-line]")
    rate.hover(position={"x": 5, "y": 10})
    before, box = other.evaluate_all(OUTLINES), rate.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"] + 10, steps=20)
    page.mouse.up()
    expect(page.locator("#fig-curves .readout")).to_contain_text("Rate 1.2:")
    expect(page.locator("#fig-curves .readout mjx-container")).to_have_count(2)
    assert other.evaluate_all(OUTLINES) == before


@pytest.mark.skipif(IN_FIREFOX, reason="Playwright cannot drive Firefox with its scripts off")
def test_without_scripts_the_start_is_a_plain_figure(visit, sample):
    page = visit(sample, java_script_enabled=False)
    expect(page.locator("#fig-curves .wide")).to_be_visible()
    expect(page.get_by_role("slider")).to_have_count(0)
    outlines = [path.get_attribute("d") for path in page.locator("#fig-curves .wide [data-line]").all()]
    assert [outline.count("M") + outline.count("L") for outline in outlines] == [120] * 6 + [8, 2]
    assert outlines[6].count("M") == 2  # the NaN breaks this line


@pytest.mark.parametrize(("scheme", "pale"), [("light", False), ("dark", True)])
def test_ink_follows_the_theme(visit, sample, scheme, pale):
    page = visit(sample, color_scheme=scheme)
    brightness = """(node, paint) => {
      const canvas = new OffscreenCanvas(1, 1).getContext("2d");
      canvas.fillStyle = getComputedStyle(node)[paint].replace(/currentcolor/i, getComputedStyle(node).color);
      canvas.fillRect(0, 0, 1, 1);
      return canvas.getImageData(0, 0, 1, 1).data[1];
    }"""
    ink = page.locator("#fig-curves .wide [data-line='6']").evaluate(brightness, "stroke")
    paper = page.locator("#fig-curves .wide path").first.evaluate(brightness, "fill")
    assert (ink > paper) == pale and abs(ink - paper) > 150


def test_on_a_phone_panels_stack_at_a_legible_size_and_tables_scroll(visit, sample):
    page = visit(sample, viewport={"width": 360, "height": 740})
    drawing = page.locator("#fig-waves").get_by_role("img", name="Waves of K lengths")
    assert drawing.evaluate("svg => svg.getScreenCTM().a") * 8.5 > 10  # pixels high, for a tick's label
    assert drawing.bounding_box()["height"] > drawing.bounding_box()["width"]
    scrolled = "table => (table.parentNode.scrollLeft = 50, table.parentNode.scrollLeft)"
    assert page.locator("article table").evaluate(scrolled) == 50


def test_computed_text_links_to_numbered_figures(visit, sample):
    page = visit(sample)
    expect(page.locator("#fig-waves .caption-number")).to_have_text("Fig. 3")
    page.locator("article table").get_by_role("link", name="curves").first.click()
    expect(page.locator("#fig-curves")).to_be_in_viewport()
