"""Helpers that drive the dashboard in Chromium. The fixtures are in conftest.py."""

import re
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from recsys.ui.links import decode_user

expect.set_options(timeout=30_000)


def wait_for_page(page, title):
    expect(page.get_by_role("heading", name=title, level=1)).to_be_visible()
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def get_query(page):
    return {name: values[0] for name, values in parse_qs(urlsplit(page.url).query).items()}


def get_user(page, run):
    return decode_user(run.loaded, get_query(page)["by"])


def get_metric(page, label):
    return page.get_by_test_id("stMetric").filter(has_text=label).get_by_test_id("stMetricValue")


def download_export(page, suffix):
    button = page.get_by_role("button", name=re.compile(rf"\(\.{suffix}\)$"))
    if not button.is_visible():
        page.get_by_role("button", name="Download").click()
    with page.expect_download() as waiting:
        button.click()
    return waiting.value.path().read_text(encoding="utf-8")


def choose_option(page, label, option, title="Data"):
    wait_for_page(page, title)
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()
    expect(page.get_by_role("combobox", name=label)).to_have_value(option)


def upload_file(page, role, name, content):
    wait_for_page(page, "Data")
    box = page.get_by_test_id("stFileUploader").filter(has=page.get_by_label(f"Upload {role}"))
    box.locator("input").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content.encode()})
