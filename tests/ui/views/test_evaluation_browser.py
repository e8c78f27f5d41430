"""Compare and Diagnose in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect

from recsys.jobs.manager import list_run_jobs
from tests.ui.browser import wait_for_page

pytestmark = pytest.mark.slow


def open_tab(page, title, name):
    wait_for_page(page, title)
    page.get_by_role("tab", name=name).click()
    expect(page.get_by_role("tab", name=name)).to_have_attribute("aria-selected", "true")


def open_sidebar_link(page, title):
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
    wait_for_page(page, title)


@pytest.fixture
def served_run(run, runs_directory, tmp_path):
    """The path of a copy of `run`, which has no study and no stored diagnostic."""
    path = shutil.copytree(run.path, runs_directory / tmp_path.name)
    yield path
    for job in list_run_jobs(path):
        job.cancel()


@pytest.mark.parametrize("seeds", ["0", "500"])
def test_start_launches_no_job_when_seeds_is_invalid(page, served_run, seeds):
    page.goto(f"/compare?run={served_run.name}")
    open_tab(page, "Compare", "Fusion")
    start_button = page.get_by_role("button", name="Start the study")
    expect(start_button).to_be_enabled()
    page.get_by_role("spinbutton", name="Seeds").fill(seeds)
    start_button.click()
    expect(page.get_by_text(f"Seeds must be between 1 and 100, not {seeds}.")).to_be_visible()
    expect(start_button).to_be_disabled()
    assert list_run_jobs(served_run) == []


def test_compare_keeps_its_selections_when_the_page_changes(page):
    page.goto("/compare")
    wait_for_page(page, "Compare")
    page.get_by_text("Add seeds to this study").click()
    page.get_by_role("spinbutton", name="Seeds").fill("7")
    page.keyboard.press("Enter")
    open_tab(page, "Compare", "Cost")
    page.get_by_role("radio", name="Parameters").click()
    expect(page.get_by_text("Parameters, on a log scale")).to_be_visible()
    open_sidebar_link(page, "Diagnose")
    open_sidebar_link(page, "Compare")
    expect(page.get_by_text("Parameters, on a log scale")).to_be_visible()
    open_tab(page, "Compare", "Leaderboards")
    expect(page.get_by_role("spinbutton", name="Seeds")).to_have_value("7")


def test_word_test_finishes_when_its_tab_is_left_and_the_page_reloaded(page, served_run):
    page.goto(f"/diagnose?run={served_run.name}")
    open_tab(page, "Diagnose", "Explanations")
    page.get_by_role("button", name="Run this test").click()
    expect(page.get_by_text("Testing the held-out pairs")).to_be_visible()
    page.get_by_role("tab", name="Errors").click()
    page.reload()
    open_tab(page, "Diagnose", "Explanations")
    expect(page.get_by_text("Words by attention")).to_be_visible(timeout=90_000)


@pytest.mark.parametrize(("title", "selector"), [("Compare", ".rl-variant"), ("Diagnose", ".rl-slice")])
def test_table_rows_fit_the_viewport_when_it_is_390_px_wide(page, title, selector):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(f"/{title.lower()}")
    wait_for_page(page, title)
    rows = page.locator(selector)
    expect(rows.nth(2)).to_be_attached()
    assert rows.evaluate_all("rows => Math.max(...rows.map(row => row.scrollWidth - row.clientWidth))") == 0
