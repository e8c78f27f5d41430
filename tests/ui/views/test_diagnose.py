import json
import threading
from dataclasses import replace

import pytest

from recsys.core.errors import UserError
from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN
from recsys.evaluation.diagnostics import faithfulness, leakage
from recsys.ui.components.html import format_template
from recsys.ui.views.diagnose.page import TABS
from recsys.ui.views.diagnose.tasks import DiagnosticTask
from tests.ui.app_helpers import get_html, open_tab

MARKUP = "<b>$5 *or* $6"
ESCAPED_MARKUP = "&lt;b&gt;$5 *or* $6"


def get_tab_html(app, name):
    return get_html(open_tab(app, "diagnose-tab", name))


def get_clickable_fragments(app):
    return [json.loads(element.proto.json)["html"] for element in app.get("bidi_component")]


def wait_for_tasks():
    for thread in threading.enumerate():
        if isinstance(thread, DiagnosticTask):
            thread.join()


@pytest.mark.parametrize(
    ("mode", "expected_texts"),
    [
        (REVIEW_GIVEN, ["HNNER is typically off by", "real mean rating", "Sentences by attention", "No leak in"]),
        (RANKING, ["DLUR puts", "The top tens of", "Reasons against the real review", "stops before the target"]),
    ],
)
def test_each_tab_renders_its_result(open_page, run_copy, mode, expected_texts):
    app = open_page(run_copy, "diagnose", mode=mode)
    for tab, expected in zip(TABS, expected_texts, strict=True):
        assert expected in get_tab_html(app, tab)
    assert set(app.dataframe[0].value.split) <= ({"test"} if mode == REVIEW_GIVEN else {"train", "valid"})


def test_word_test_starts_only_on_request(open_page, run_copy):
    app = open_page(run_copy, "diagnose")
    html = get_tab_html(app, "Explanations")
    assert "Words by attention" not in html
    assert "A study on the Compare page" in html
    app.button(key="measure-words").click().run()
    wait_for_tasks()
    assert "Words by attention" in get_tab_html(app, "Explanations")
    assert not app.button


def test_tabs_explain_empty_state_when_model_reads_no_text_and_user_is_unknown(open_page, run_copy):
    app = open_page(run_copy, "diagnose", model="bias", user="<nobody>", item="item-0001")
    assert "BIAS reads no text" in get_tab_html(app, "Explanations")
    assert "no answer that could leak" in get_tab_html(app, "Leak audit")


def test_tabs_explain_empty_state_when_nothing_is_held_out(open_page, train, sample, tmp_path):
    reviews = sample.reviews.assign(split="train", text="")
    app = open_page(train(tmp_path / "run", reviews, split="column", models="ease"), "diagnose")
    for tab in TABS:
        assert ("have no text" if tab == "Explanations" else "No rows are held out") in get_tab_html(app, tab)


def test_slice_table_escapes_topic_name(open_page, run_copy):
    run_copy.rename_topic(1, MARKUP)
    app = open_page(run_copy, "diagnose", mode=RANKING, model="ease")
    slice_table, _ = get_clickable_fragments(app.pills[0].set_value("topic").run())
    assert ESCAPED_MARKUP in slice_table
    assert "<b>" not in slice_table


def test_pair_list_escapes_review_fields():
    pair = {"review_index": 0, "title": MARKUP, "user_id": MARKUP, "text": MARKUP, "rating": 1, "note": ""}
    assert format_template("diagnose_pairs", pairs=[pair]).count(ESCAPED_MARKUP) == 3


@pytest.mark.slow
def test_leak_audit_lists_failing_pairs_when_inputs_contain_the_target(open_page, run_copy, monkeypatch):
    list_input_reviews = leakage._list_input_reviews

    def list_with_target(inputs):
        return list_input_reviews(replace(inputs, history_indices=inputs.pairs.target_indices[:, None]))

    monkeypatch.setattr(leakage, "_list_input_reviews", list_with_target)
    app = open_page(run_copy, "diagnose", mode=HISTORY_ONLY)
    html = get_tab_html(app, "Leak audit")
    assert "A leak, so do not trust this score" in html
    assert "✕ fails" in html
    assert "the pair's own review is read" in app.dataframe[0].value.failed_checks.iloc[0]
    assert "leak: " in get_clickable_fragments(app)[0]


@pytest.mark.slow
def test_dimension_follows_summary_when_mode_changes(open_page, demo):
    app = open_page(demo, "diagnose", mode=HISTORY_ONLY)
    app.pills[0].set_value("topic").run()
    app.segmented_control(key="pick-mode").set_value(RANKING)
    assert " on items with 3 to 13 training reviews" in get_tab_html(app, "Errors")
    assert app.pills[0].value == "item_popularity"


@pytest.mark.slow
def test_page_diagnoses_a_study_variant(open_page, demo_copy):
    app = open_page(demo_copy, "diagnose", model="tfidf", mode=REVIEW_GIVEN)
    assert "TFIDF is typically off by 0.58" in get_tab_html(app, "Errors")
    assert "✓ all pass" in get_tab_html(app, "Leak audit")
    assert list((demo_copy.path / "diagnosis").glob("tfidf-*/review-given-audit-*.parquet"))


@pytest.mark.slow
def test_word_test_stores_nothing_when_it_is_cancelled(open_page, run_copy, monkeypatch):
    released, measure_word_removal = threading.Event(), faithfulness.measure_word_removal

    def measure_after_release(*arguments):
        assert released.wait(timeout=60)
        return measure_word_removal(*arguments)

    monkeypatch.setattr(faithfulness, "measure_word_removal", measure_after_release)
    app = open_tab(open_page(run_copy, "diagnose"), "diagnose-tab", "Explanations")
    app.button(key="measure-words").click().run()
    app.button(key="cancel-words").click().run()
    released.set()
    wait_for_tasks()
    assert "Words by attention" not in get_tab_html(app, "Explanations")


@pytest.mark.slow
def test_word_test_shows_its_error(open_page, run_copy, monkeypatch):
    def raise_error(*arguments):
        raise UserError("The encoder is not cached.")

    monkeypatch.setattr(faithfulness, "measure_word_removal", raise_error)
    app = open_tab(open_page(run_copy, "diagnose"), "diagnose-tab", "Explanations")
    app.button(key="measure-words").click().run()
    wait_for_tasks()
    assert "The encoder is not cached." in get_tab_html(app, "Explanations")


@pytest.mark.parametrize(("negligible_fraction", "expected"), [(0.15, True), (0.05, False)])
def test_small_change_warning_counts_only_tested_pairs(negligible_fraction, expected):
    fractions = {
        "text barely matters": negligible_fraction,
        "supported": 0.2 - negligible_fraction,
        "too little text": 0.8,
    }
    html = format_template(
        "diagnose_verdicts", fractions=fractions, pair_count=100, verdict_colors=dict.fromkeys(fractions, "")
    )
    assert ("two very small changes" in html) == expected
