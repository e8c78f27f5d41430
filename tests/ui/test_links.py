import shutil

import pytest

from recsys.ui.links import UNKNOWN_USER, decode_user, encode_user
from tests.ui.app_helpers import find_widget, get_html

REVIEW_TEXT = "The lid leaks badly."
NOTE = "Half a thought"


@pytest.fixture
def user_id(run_copy):
    return run_copy.data.user_ids[9]


@pytest.fixture
def edited_link(open_page, run_copy, user_id):
    """The URL parameters of Explain after a review and a note have been typed."""
    app = open_page(run_copy, user=user_id)
    find_widget(app.text_area, "Review").set_value(REVIEW_TEXT)
    find_widget(app.text_area, "Note").set_value(NOTE).run()
    return dict(app.query_params)


def test_decode_user_inverts_encode_user(run):
    user_id = run.data.user_ids[9]
    assert decode_user(run.loaded, encode_user(run.loaded, user_id)) == user_id


def test_encode_user_hides_unknown_id(run):
    assert encode_user(run.loaded, "nobody") == UNKNOWN_USER


def test_link_restores_edits_without_holding_user_id(open_page, run_copy, user_id, edited_link):
    assert set(edited_link) == {"run", "by", "item", "model", "mode", "draft"}
    assert user_id not in str(edited_link)
    app = open_page(run_copy, **edited_link)
    assert app.selectbox(key="pick-user").value == user_id
    assert [find_widget(app.text_area, label).value for label in ("Review", "Note")] == [REVIEW_TEXT, NOTE]
    assert app.metric[0].value == f"{run_copy.explain(user_id, edited_link['item'], text=REVIEW_TEXT).prediction:.2f}"


def test_link_shows_message_when_draft_is_deleted(open_page, run_copy, edited_link):
    shutil.rmtree(run_copy.path / "work")
    assert "no longer stored" in get_html(open_page(run_copy, **edited_link))


def test_reload_keeps_draft_of_another_run(open_page, run_copy):
    app = open_page(run_copy)
    find_widget(app.text_area, "Review").set_value("The lid leaks.").run()
    app.selectbox(key="pick-run").select("demo").run()
    link = dict(app.query_params)
    assert link["run"] == "demo"

    reloaded = open_page(run_copy, **link)
    reloaded.selectbox(key="pick-run").select(run_copy.path.name).run()
    assert find_widget(reloaded.text_area, "Review").value == "The lid leaks."
    assert "other-drafts" not in reloaded.query_params
