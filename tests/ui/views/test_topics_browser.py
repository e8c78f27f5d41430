"""The topic map in Chromium."""

import pytest
from playwright.sync_api import expect

from recsys.runs.topic_names import load_topic_names
from tests.ui.browser import wait_for_page

pytestmark = pytest.mark.slow

# True when every grey bar, read off the axis, is within 2% of the axis's length from its word's count.
BARS_MATCH_AXIS = """() => {
  const ticks = [...document.querySelectorAll("#map-bar-freqs .tick")].map((tick) => ({
    value: Number(tick.textContent.replaceAll(",", "")),
    x: tick.transform.baseVal[0].matrix.e,
  }));
  const [first, last] = [ticks[0], ticks.at(-1)];
  const readAxis = (x) => first.value + ((x - first.x) * (last.value - first.value)) / (last.x - first.x);
  const bars = [...document.querySelectorAll(".bar-totals")];
  return bars.every((bar) => Math.abs(readAxis(bar.width.baseVal.value) - bar.__data__.Total) < 0.02 * last.value);
}"""


def open_map(page, run):
    page.set_viewport_size({"width": 1400, "height": 2400})
    page.goto(f"/topics?run={run.path.name}")
    wait_for_page(page, "Topics")
    frame = page.locator("iframe").element_handle().content_frame()
    expect(frame.locator(".bubble-tool")).to_contain_text(f"1. {load_topic_names(run.loaded)[0]}")
    return frame


def test_count_axis_matches_bars_when_topic_or_lambda_changes(page, served_demo):
    frame = open_map(page, served_demo)
    for topic in range(1, served_demo.loaded.context.topics.topic_count + 1):
        frame.locator(f"#map-topic{topic}").dispatch_event("mouseover")
        assert frame.evaluate(BARS_MATCH_AXIS)
    for key in ("Home", "End"):
        frame.locator("#map-lambda").press(key)
        frame.wait_for_function("[...document.querySelectorAll('svg *')].every((node) => !node.__transition)")
        assert frame.evaluate(BARS_MATCH_AXIS)


def test_rename_applies_to_clicked_circle(page, served_demo):
    expected_names = load_topic_names(served_demo.loaded)
    frame = open_map(page, served_demo)
    frame.locator("#map-topic5").click()
    name_field = page.get_by_role("textbox", name="Name")
    expect(name_field).to_have_value(expected_names[4])
    name_field.fill("Shipping")
    page.get_by_role("button", name="Rename").click()
    expect(page.frame_locator("iframe").locator(".bubble-tool")).to_contain_text("5. Shipping")
    expected_names[4] = "Shipping"
    assert load_topic_names(served_demo.loaded) == expected_names


def test_map_follows_list_and_keeps_lambda(page, served_demo):
    frame = open_map(page, served_demo)
    frame.locator("#map-lambda").press("End")
    page.locator('.rl-topic[data-value="3"]').click()
    heading = page.frame_locator("iframe").locator(".bubble-tool")
    expect(heading).to_contain_text(f"3. {load_topic_names(served_demo.loaded)[2]}")
    expect(page.frame_locator("iframe").locator("#map-lambda")).to_have_value("1")
    page.frame_locator("iframe").locator("#map-leftpanel > rect").dispatch_event("click")
    expect(heading).to_contain_text(f"3. {load_topic_names(served_demo.loaded)[2]}")


def test_rename_shows_message_when_pasted_name_is_too_long(page, served_demo):
    open_map(page, served_demo)
    name_field = page.get_by_role("textbox", name="Name")
    name_field.fill("x" * 90)
    page.get_by_role("button", name="Rename").click()
    expect(page.get_by_text("80 characters, and this one has 90")).to_be_visible()
    expect(name_field).to_have_value("x" * 90)
