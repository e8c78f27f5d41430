"""The Data page and the job panel in Chromium."""

import os
import shutil

import psutil
import pytest
from playwright.sync_api import expect

from recsys.core.paths import RUNS_VARIABLE
from recsys.jobs import manager
from recsys.jobs.manager import list_jobs
from tests.ui.browser import get_metric, upload_file, wait_for_page

pytestmark = pytest.mark.slow

REVIEWS_CSV = "user,item,rating\n" + "".join(f"u{index % 9},i{index % 7},{1 + index % 5}\n" for index in range(60))
REPORTING_COMMAND = """
import subprocess, sys, time
from recsys.cli import entry_point
from recsys.core import progress

def run_command(arguments):
    progress.log_message(str(subprocess.Popen([sys.executable, "-Sc", "import time; time.sleep(200)"]).pid))
    for _ in range(4000):
        progress.report_finished("fit")
        time.sleep(0.05)

entry_point.run_command = run_command
"""


@pytest.fixture
def start_reporting_job(page, served_demo, runs_directory, tmp_path, monkeypatch):
    """Start a job on `served_demo` that has a child process and reports finished work every 50 ms."""
    (tmp_path / "sitecustomize.py").write_text(REPORTING_COMMAND)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv(RUNS_VARIABLE, str(runs_directory))
    yield lambda *arguments: manager.start_job(list(arguments), run=served_demo.path, title=" ".join(arguments))
    for job in list_jobs():
        job.cancel()
        job.delete_record()


def wait_until(page, condition, timeout_seconds=30):
    for _ in range(timeout_seconds * 10):
        if condition():
            return
        page.wait_for_timeout(100)
    pytest.fail(f"The condition is still false after {timeout_seconds} s.")


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("command", "page_name"), [("train", "data"), ("study", "compare")])
def test_cancel_kills_job_when_it_keeps_reporting_finished_work(
    page, served_demo, start_reporting_job, command, page_name
):
    for delay_ms in (0, 400, 800, 1200, 1500):  # across one refresh interval
        job = start_reporting_job(command)
        wait_until(page, lambda job=job: job.finished_names)
        page.goto(f"/{page_name}?run={served_demo.path.name}")
        button = page.get_by_role("button", name="Cancel")
        expect(button).to_be_visible()
        page.wait_for_timeout(delay_ms)
        button.click()
        expect(page.get_by_text("It was cancelled.")).to_be_visible()
        assert job.status == "cancelled"
        for pid in (job.pid, int(str(job.log_messages[0]))):
            wait_until(page, lambda pid=pid: has_exited(pid))


def test_dismiss_and_resume_work_when_another_job_keeps_reporting(page, start_reporting_job, served_demo):
    start_reporting_job("train")
    other_run = shutil.copytree(served_demo.path, served_demo.path.with_name(f"{served_demo.path.name}-other"))
    for label in ("Dismiss", "Resume"):
        stopped_job = manager.start_job(["--version"], run=other_run, title="Other")
        stopped_job.cancel()
        page.goto(f"/data?run={served_demo.path.name}")
        page.get_by_role("button", name=label).click()
        wait_until(page, lambda job_id=stopped_job.id: job_id not in [job.id for job in list_jobs()])
    expect(page.get_by_text("Other: done.")).to_be_visible()


def test_titles_file_stays_selected_when_second_reviews_file_is_uploaded(page):
    page.goto("/data")
    for role, name, content in [
        ("reviews", "first.csv", REVIEWS_CSV),
        ("items", "names.csv", "item_id,title\ni1,Kite\n"),
        ("reviews", "second.csv", f"{REVIEWS_CSV}u99,i1,5\n"),
    ]:
        upload_file(page, role, name, content)
        expect(page.locator(f".st-key-file-{role} input")).to_have_value(name)
    expect(get_metric(page, "Reviews")).to_have_text("61")
    expect(page.get_by_role("combobox", name="Item titles")).to_have_value("names.csv")


def test_upload_shows_message_when_type_is_wrong(page, runs_directory):
    page.set_viewport_size({"width": 1400, "height": 2400})
    page.goto("/data")
    upload_file(page, "reviews", "typed.csv", REVIEWS_CSV)
    page.get_by_text("Encoder and settings").click()
    upload_file(page, "settings", "wrong.txt", "hnner.epochs = 1")
    expect(page.get_by_text("wrong.txt was not saved")).to_be_visible()
    upload_file(page, "reviews", "wrong.toml", "hnner.epochs = 1")
    expect(page.get_by_text("wrong.toml was not saved")).to_be_visible()
    expect(get_metric(page, "Reviews")).to_have_text("60")
    assert list((runs_directory / "_data").glob("wrong.*")) == []


def test_form_keeps_choices_when_tab_or_page_changes(page):
    page.set_viewport_size({"width": 1400, "height": 2400})
    page.goto("/data")
    upload_file(page, "reviews", "kept.csv", REVIEWS_CSV)
    expect(get_metric(page, "Reviews")).to_have_text("60")
    upload_file(page, "items", "kept-names.csv", "item_id,title\ni1,Kite\n")
    options = {
        "Title": "title",
        "Date order": "Day first: 31/12/2024",
        "Who reviewed": "(none: anonymous)",
        "Model size": "Paper: the papers' sizes, for a GPU",
    }
    expect(page.get_by_text("Columns of the item file")).to_be_visible()
    for label, option in options.items():
        wait_for_page(page, "Data")
        page.get_by_role("combobox", name=label, exact=True).click()
        page.get_by_role("option", name=option, exact=True).click()
    texts = {"Sample of users": "5", "Name of the run": "kept name"}
    for label, text in texts.items():
        wait_for_page(page, "Data")
        page.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")
    page.get_by_text("Encoder and settings").click()
    upload_file(page, "settings", "kept.toml", "hnner.epochs = 1")
    expected = (
        {"Reviews": "kept.csv", "Settings file": "kept.toml", "Item titles and images (optional)": "kept-names.csv"}
        | options
        | texts
    )

    def assert_choices():
        for label, value in expected.items():
            expect(page.locator(f'input[aria-label="{label}"]')).to_have_value(value)
        wait_for_page(page, "Data")

    assert_choices()
    page.get_by_role("tab", name="Runs").click()
    expect(page.get_by_role("button", name="Explore").first).to_be_visible()
    page.get_by_role("tab", name="Train on your reviews").click()
    assert_choices()
    for title in ("Topics", "Data"):
        page.get_by_test_id("stSidebarNavLink").filter(has_text=title).click()
        wait_for_page(page, title)
    assert_choices()
