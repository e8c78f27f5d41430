"""The search on the Items page in Chromium."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.ui.browser import wait_for_page

pytestmark = pytest.mark.slow


def test_search_persists_after_back_and_paginates_matches(page, demo):
    item_id = demo.data.item_ids[np.bincount(demo.data.item_indices).argmax()]
    expected_indices = demo.findings(item_id).search("t")
    assert len(expected_indices) > 100
    page.goto(f"/items?item={item_id}")
    wait_for_page(page, "Items")
    url = page.url
    search_box = page.get_by_role("textbox", name="Search the sentences")
    search_box.fill("t")
    search_box.press("Enter")
    rows = page.locator(".st-key-matches .rl-row")
    expect(rows).to_have_count(100)
    assert page.url == url
    rows.first.click()
    wait_for_page(page, "Explain")
    page.go_back()
    wait_for_page(page, "Items")
    expect(search_box).to_have_value("t")
    page.get_by_role("button", name="Page 2", exact=True).click()
    expect(rows.first).to_have_attribute("data-value", str(expected_indices[100]))
