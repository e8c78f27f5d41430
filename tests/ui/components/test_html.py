"""Template branches that the page tests do not reach. An undefined variable raises only when its branch renders."""

from types import SimpleNamespace

import pytest

from recsys.ui.components.html import format_template
from tests.ui.state_helpers import normalize_html


def build_item(item_id, **fields):
    defaults = {"title": f"Title of {item_id}", "image": "", "rating": 4.0, "reasons": [], "disliked": False}
    return SimpleNamespace(item_id=item_id, **defaults | fields)


def test_callout_template_escapes_text():
    assert "&lt;b&gt;" in format_template("callout", text="<b>", tone="note")


def test_history_template_marks_removed_and_unread_items():
    items = [build_item("a", is_read=True), build_item("b", is_read=True), build_item("c", is_read=False)]
    html = format_template("history", items=items, removed_item_ids=("b", "c"), large_effect=None)
    assert (html.count('aria-pressed="false"'), html.count('aria-pressed="true"')) == (1, 1)
    assert "Older items, which cannot be left out" in html


def test_job_template_shows_progress_and_remaining_time():
    job = SimpleNamespace(step="Encoding", progress=[SimpleNamespace(label="Text", fraction=0.25, seconds_left=120)])
    assert "Text: 25%, up to 2 min" in normalize_html(format_template("job", job=job))


def test_recommendations_template_tags_rank_changes():
    recommendations = [build_item("a", rank=1), build_item("b", rank=2), build_item("c", rank=3)]
    html = format_template("recommendations", recommendations=recommendations, unedited_ranks={"a": 1, "b": 7})
    assert (html.count("rl-tag"), html.count(">was 7<"), html.count(">new<")) == (2, 1, 1)


@pytest.mark.parametrize("is_enabled", [False, True])
def test_picture_template_includes_url_only_when_enabled(monkeypatch, is_enabled):
    session = SimpleNamespace(are_pictures_enabled=is_enabled)
    monkeypatch.setattr("recsys.ui.components.html.get_session", lambda: session)
    item = build_item("a", rank=1, image="https://127.0.0.1/a').png")
    html = format_template("recommendations", recommendations=[item], unedited_ranks={})
    assert ("url('https://127.0.0.1/a%27%29.png')" in html) == is_enabled
