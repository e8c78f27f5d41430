from html import escape

import pytest

from recsys.evaluation.case_selection import select_case_groups, select_example_pair
from recsys.explain.cases.store import list_saved_cases, save_case
from recsys.reporting.text.case_selection import format_prediction_value
from recsys.ui.components.save_case import CASES_TABS_KEY
from tests.ui.app_helpers import click_button, find_widget, get_html, get_raw_html, open_tab
from tests.ui.state_helpers import get_component_html, get_view

MARKUP_NOTE = "paid 20$, worth 5$ *sigh* ![](x.png) <b>"


def open_cases_tab(app, name):
    return open_tab(app, CASES_TABS_KEY, name)


@pytest.fixture
def saved_case(run_copy):
    return save_case(run_copy.loaded, run_copy.explain(*select_example_pair(run_copy.loaded)), "First")


@pytest.fixture
def saved_cases_app(open_page, run_copy, saved_case):
    return open_page(run_copy, "cases", tab="Saved cases")


def test_card_opens_its_pair_in_explain(run, open_page):
    app = open_page(run, "cases", model="ease", mode="ranking")
    case = select_case_groups(run.loaded, "ease", "ranking")[1].cases[0]
    assert case.title in get_html(app)
    assert format_prediction_value(case.predictions[0]) in get_html(app)
    app.button(key="explain-1-0").click().run()
    assert app.title[0].value == "Explain"
    expected_view = {"user": case.user_id, "item": case.item_id, "model": "ease", "mode": "ranking"}
    assert get_view(app) == {"run": run.path.name, **expected_view}


def test_tables_list_pairs_cards_and_saved_cases_in_selection_order(run_copy, open_page):
    explanation = run_copy.explain(*select_example_pair(run_copy.loaded), text="Qwerty is all I can say.")
    saved_case = save_case(run_copy.loaded, explanation)
    app = open_page(run_copy, "cases", user="nobody", item="nothing")
    assert "No case is selected" in get_html(open_cases_tab(app, "Tables"))
    app.button(key="add").click()
    open_cases_tab(app, "Tables")
    open_cases_tab(app, "Gallery").checkbox(key="tick-0-0").check()
    open_cases_tab(app, "Saved cases").checkbox(key=f"tick-{saved_case.case_id}").check()
    html = get_html(open_cases_tab(app, "Tables"))
    card_title = select_case_groups(run_copy.loaded, "hnner", "review-given")[0].cases[0].title
    assert html.index("nothing") < html.index(card_title) < html.index("Qwerty")
    assert get_component_html(app, "chosen").count("(saved, review given)") == 1
    app.button(key="clear").click()
    assert "No case is selected" in get_html(open_cases_tab(app, "Tables"))


def test_selected_card_keeps_its_mode_after_reload(open_page, run_copy):
    case = select_case_groups(run_copy.loaded, "hnner", "review-given")[1].cases[0]
    app = open_page(run_copy, "cases")
    app.checkbox(key="tick-1-0").check().run()
    reloaded_app = open_page(run_copy, "cases", **open_cases_tab(app, "Tables").query_params)
    reloaded_app.session_state["table"] = "Answers and notes"
    rating = format_prediction_value(case.predictions[0])
    assert f"Review given mode. HNNER predicts {rating} out of 5" in get_html(reloaded_app.run())


def test_view_button_shows_saved_explanation(saved_cases_app, saved_case):
    saved_cases_app.button(key=f"view-{saved_case.case_id}").click()
    assert "Where the predicted rating comes from" in get_html(open_cases_tab(saved_cases_app, "Saved cases"))


def test_save_note_changes_only_note(saved_cases_app, saved_case, run_copy):
    saved_cases_app.text_area[0].set_value(MARKUP_NOTE)
    saved_cases_app.button(key=f"save-{saved_case.case_id}").click()
    assert escape(MARKUP_NOTE) in get_raw_html(open_cases_tab(saved_cases_app, "Saved cases"))
    [updated_case] = list_saved_cases(run_copy.loaded)
    assert (updated_case.note, updated_case.explanation) == (MARKUP_NOTE, saved_case.explanation)


def test_delete_button_removes_saved_case(saved_cases_app, saved_case, run_copy):
    saved_cases_app.button(key=f"delete-{saved_case.case_id}").click()
    assert "No case is saved yet" in get_html(open_cases_tab(saved_cases_app, "Saved cases"))
    assert list_saved_cases(run_copy.loaded) == []


@pytest.mark.parametrize("label", ["Save note", "Yes, delete it"])
def test_case_action_shows_message_when_run_is_read_only(saved_cases_app, monkeypatch, label):
    def raise_permission_error(*_, **__):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("pathlib.Path.write_bytes", raise_permission_error)
    monkeypatch.setattr("pathlib.Path.unlink", raise_permission_error)
    find_widget(saved_cases_app.text_area, "Note").set_value("Second")
    assert "Permission denied" in get_html(click_button(saved_cases_app, label))
    assert find_widget(saved_cases_app.text_area, "Note").value == "Second"
