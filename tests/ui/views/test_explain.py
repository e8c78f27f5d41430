"""The Explain page in AppTest. What depends on timing or layout is in test_explain_browser.py."""

import shutil

import pytest

from recsys import UserError
from recsys.evaluation.case_selection import select_example_pair
from recsys.explain.cases.store import list_saved_cases
from recsys.explain.explainer import MAX_TEXT_LENGTH
from recsys.explain.recommendations import list_reviewed_items
from recsys.text.encoder.transformer import Encoder
from tests.ui.app_helpers import click_button, find_widget, get_html, get_metrics, switch_page
from tests.ui.state_helpers import get_component_html, get_draft, get_session, get_view

REVIEW_TEXT = "The lid leaks badly."


def get_review_box(app):
    return find_widget(app.text_area, "Review")


def test_home_page_explains_held_out_pair(open_page, demo):
    app = open_page(demo)
    explanation = demo.explain(get_view(app)["user"], app.query_params["item"])
    assert explanation.split == "test"
    assert get_metrics(app) == {
        "Predicted rating": f"{explanation.prediction:.2f}",
        "Actual rating": f"{explanation.actual:g}",
        "Rank": str(explanation.rank),
    }
    top_sentence = max(explanation.sentences, key=lambda sentence: abs(sentence.effect))
    assert f"The sentence that counts most is “{top_sentence.text[:20]}" in get_html(app)


def test_sidebar_says_that_demo_is_synthetic(open_page, demo):
    html = get_html(open_page(demo))
    assert "This data is synthetic" in html
    assert "recsys train" in html


@pytest.mark.parametrize(
    "text", ["", REVIEW_TEXT, "This sentence has just six words. " * 500], ids=["empty", "short", "long"]
)
def test_typed_review_is_rated_until_undone(open_page, run_copy, text):
    app = open_page(run_copy)
    unedited_metrics = get_metrics(app)
    get_review_box(app).set_value(text)
    html = get_html(click_button(app, "Rate this text"))
    expected = run_copy.explain(get_view(app)["user"], app.query_params["item"], text=text)
    assert get_metrics(app)["Predicted rating"] == f"{expected.prediction:.2f}"
    assert app.metric[0].delta == f"{expected.prediction - expected.unedited.prediction:+z.2f} by edits"
    assert unedited_metrics["Predicted rating"] == f"{expected.unedited.prediction:.2f}"
    assert [notice for notice in expected.notices if notice not in html] == []
    assert get_metrics(click_button(app, "Undo my edits")) == unedited_metrics


def test_heatmap_shows_unread_text_when_review_exceeds_model_limit(open_page, run_copy):
    app = open_page(run_copy)
    get_review_box(app).set_value("It leaks. " * 300 + "Qwerty.").run()
    assert "Qwerty." in get_component_html(app, "sentences").partition("Not read:")[2]


def test_typed_review_persists_when_mode_and_pair_change(open_page, run_copy):
    app = open_page(run_copy)
    initial_view = dict(get_view(app))
    edited_rating = get_review_box(app).set_value(REVIEW_TEXT).run().metric[0].value
    app.button_group(key="pick-mode").set_value("history-only").run()
    app.selectbox(key="pick-user").select(run_copy.data.user_ids[9]).run()
    get_session(app).view = initial_view
    app.run()
    assert (get_review_box(app).value, app.metric[0].value) == (REVIEW_TEXT, edited_rating)


def test_undo_keeps_removed_items_when_mode_is_rating(open_page, run_copy):
    user_id, _ = select_example_pair(run_copy.loaded)
    item_id = list_reviewed_items(run_copy.loaded, user_id)[0].item_id
    app = open_page(run_copy)
    draft = get_draft(app)
    draft.toggle_item(user_id, item_id)
    get_review_box(app).set_value(REVIEW_TEXT).run()
    click_button(app, "Undo my edits")
    assert (draft.texts, draft.get_removed_items(user_id)) == ({}, (item_id,))


def test_history_removal_is_marked_and_announced_once(open_page, run_copy):
    user_id, item_id = select_example_pair(run_copy.loaded)
    app = open_page(run_copy, mode="ranking")
    removed_item_id = run_copy.explain(user_id, item_id, mode="ranking").sentences[0].item_id
    get_draft(app).toggle_item(user_id, removed_item_id)
    assert [len(app.run().toast) for _ in range(2)] == [1, 0]
    assert 'aria-pressed="true"' in get_component_html(app, "history")
    assert "Click to put it back, with its item" in get_component_html(app, "sentences")


def test_heatmap_shades_sentences_by_effect_when_selected(open_page, run):
    app = open_page(run)
    assert "share of the attention" in get_component_html(app, "sentences")
    app.button_group(key="measure").set_value("effect")
    app.button_group(key="level").set_value("Sentences").run()
    html = get_component_html(app, "sentences")
    assert "Sentence effects are exact" in html
    assert f"{run.explain(*select_example_pair(run.loaded)).sentences[0].text[-12:]}</span>" in html


def test_editor_keeps_text_and_shows_no_change_when_scoring_fails(open_page, run_copy, monkeypatch):
    def raise_unavailable(*_):
        raise UserError("The encoder is unavailable.")

    monkeypatch.setattr(Encoder, "encode_custom_text", raise_unavailable)
    app = open_page(run_copy)
    causes = {REVIEW_TEXT: "The encoder is unavailable.", "a" * (MAX_TEXT_LENGTH + 1): f"{MAX_TEXT_LENGTH:,}"}
    for text, cause in causes.items():
        get_review_box(app).set_value(text).run()
        assert cause in get_html(app).split("The figures below are without your edits. ")[1].partition("</div>")[0]
        assert (get_review_box(app).value, app.metric[0].delta, len(app.toast)) == (text, "", 0)


def test_save_stores_case_and_opens_its_tab(open_page, run_copy):
    app = open_page(run_copy)
    find_widget(app.text_area, "Note").set_value("Look at this")
    click_button(app, "Save")
    [case] = list_saved_cases(run_copy.loaded)
    assert (case.note, case.explanation.item_id) == ("Look at this", app.query_params["item"])
    for page_name in ("cases", "recommend", "cases"):  # the tab also persists across pages
        switch_page(app, page_name)
    assert "Look at this" in get_html(app)


def test_save_shows_message_when_run_is_deleted(open_page, run_copy):
    app = open_page(run_copy)
    shutil.rmtree(run_copy.path)
    assert "has been deleted" in get_html(click_button(app, "Save"))
    assert not run_copy.path.exists()
