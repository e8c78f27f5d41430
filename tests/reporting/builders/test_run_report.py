import io
import re
from html import escape

import docx
import numpy as np
import pytest

from recsys import export
from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN
from recsys.data.indices import TEST
from recsys.evaluation.case_selection import select_example_pair
from recsys.explain.cases.store import save_case
from recsys.explain.document import Bars, Table
from recsys.models.registry import MODELS, format_model_name
from recsys.reporting.builders.run_report import MEAN_BASELINE_NAME, build_report_document
from recsys.reporting.text.caveats import list_caveats
from recsys.reporting.text.comparison import get_model_summary


@pytest.fixture(scope="module")
def report(run):
    return build_report_document(run.loaded)


@pytest.fixture(scope="module")
def demo_report(demo):
    return build_report_document(demo.loaded)


@pytest.fixture
def saved_case(run_copy):
    user_id, item_id = select_example_pair(run_copy.loaded)
    return save_case(run_copy.loaded, run_copy.explain(user_id, item_id), f"<b>Ask</b> {user_id}")


def render_html(document):
    return export.render(document, "html").decode()


def find_tables(document, column_title):
    """Return the tables that have a column `column_title`, each as a dict of rows by their first cell."""
    return [
        {row[0]: row for row in block.rows}
        for block in document.blocks
        if isinstance(block, Table) and column_title in [column.title for column in block.columns]
    ]


def test_report_charts_plot_the_measured_values(run, report):
    ratings, review_given, history, ranking = (
        {name: number.value for name, number in block.values} for block in report.blocks if isinstance(block, Bars)
    )
    metrics = run.evaluate().set_index(["mode", "model"])
    test_ratings = run.data.ratings[run.data.get_partition_indices(TEST)]
    assert ratings["Rated 5"] == np.mean(run.data.ratings == 5)
    assert set(review_given) == {"HNNER", MEAN_BASELINE_NAME}
    assert review_given["HNNER"] == metrics.mae[REVIEW_GIVEN, "hnner"]
    assert history["HNNER"] == metrics.mae[HISTORY_ONLY, "hnner"]
    assert history[MEAN_BASELINE_NAME] == pytest.approx(np.abs(test_ratings - run.data.mean_rating).mean())
    assert ranking == {format_model_name(name): value for name, value in metrics["hr@10"][RANKING].items()}
    assert list(ranking.values()) == sorted(ranking.values(), reverse=True)


def test_report_lists_only_applicable_caveats(run, report):
    titles = set(report.value["caveats"])
    assert {"The split", "Review given", "One seed", "A small test", "Ranking"} <= titles
    assert ("Synthetic data" in titles) == run.manifest.synthetic
    assert not {"No dates", "Dropped rows", "No test rows"} & titles


def test_report_lists_data_caveats_when_dates_ratings_and_test_rows_are_missing(train, sample, tmp_path):
    reviews = sample.reviews[["user_id", "item_id", "rating", "text"]].astype({"rating": object})
    reviews.iloc[:2, 2] = None
    reviews["split"] = np.where(np.arange(len(reviews)) % 5, "train", "valid")
    run = train(tmp_path / "run", reviews, models="bias", split="column")
    caveats = build_report_document(run.loaded).value["caveats"]
    assert {"No dates", "No test rows"} <= set(caveats)
    assert not {"Review given", "Ranking", "Explanations"} & set(caveats)
    assert caveats["Dropped rows"].startswith("2 of the file's rows")
    assert "split column" in caveats["The split"]


def test_caveats_label_a_reconstruction(run):
    caveats = dict(list_caveats(run.loaded, run.evaluate().head(1).assign(model="safmr")))
    assert caveats["One seed"].startswith("SAFMR (reconstruction):")
    assert "Reconstructions" in caveats


def test_report_claims_no_accuracy_when_nothing_is_held_out(train, sample, tmp_path):
    run = train(tmp_path / "run", sample.reviews.assign(split="train"), models="bias", split="column")
    html = render_html(build_report_document(run.loaded))
    assert "no accuracy was measured" in html
    assert "missed" not in html


@pytest.mark.slow
def test_report_credits_no_model_with_text_when_no_review_has_any(train, sample, tmp_path):
    run = train(tmp_path / "run", sample.reviews.assign(text=""), models="bias,ease,dlur")
    report = build_report_document(run.loaded)
    details = [verdict["detail"] for verdict in report.value["verdict"]]
    assert details == ["No review has text, so no model could use any."] * 2
    assert ">Yes<" not in render_html(report)


def test_report_includes_saved_case_with_its_note(run_copy, saved_case):
    html = render_html(build_report_document(run_copy.loaded))
    assert f"&lt;b&gt;Ask&lt;/b&gt; {saved_case.explanation.user_id}" in html
    assert f"{saved_case.explanation.prediction:.2f}" in html
    assert "The largest part: " in html or "far from its starting point" in html


def test_report_has_no_user_id_when_users_are_hidden(run_copy, saved_case):
    report, user_id = build_report_document(run_copy.loaded, hide_users=True), saved_case.explanation.user_id
    word_document = docx.Document(io.BytesIO(export.render(report, "docx")))
    assert "The analyst's note: <b>Ask</b> •••••••••" in [paragraph.text for paragraph in word_document.paragraphs]
    assert user_id not in word_document.element.xml
    for output_format in ("html", "json"):
        assert user_id.encode() not in export.render(report, output_format)


def test_report_summarizes_every_model_of_the_run(run, report):
    html = render_html(report)
    assert [name for name in run.model_names if escape(get_model_summary(name)) not in html] == []


def test_report_tables_agree_with_verdicts_when_a_study_has_more_seeds(demo_report):
    review_given, history = find_tables(demo_report, "Typical error")
    (ranking,) = find_tables(demo_report, "Position score")
    details = {verdict["mode"]: verdict["detail"] for verdict in demo_report.value["verdict"]}
    assert (review_given["HNNER"][2].text, review_given["HNNER"][-1].text) == ("3", "0.4216")
    for mode, table in ((REVIEW_GIVEN, review_given), (HISTORY_ONLY, history), (RANKING, ranking)):
        quoted_values = {name: value for value, name in re.findall(r"(\d\.\d{4}) for ([A-Z]+)", details[mode])}
        assert quoted_values
        assert {name: table[name][-1].text for name in quoted_values} == quoted_values


def test_report_shows_each_verdict(demo_report):
    html = render_html(demo_report)
    assert [escape(verdict["detail"]) in html for verdict in demo_report.value["verdict"]] == [True] * 3


def test_report_defines_its_model_names_and_terms(demo_report):
    html = render_html(demo_report)
    (definitions,) = find_tables(demo_report, "What it goes by")
    assert {format_model_name(name) for name in MODELS if re.search(rf"\b{name.upper()}\b", html)} == set(definitions)
    assert "TFIDF" in definitions
    assert {"Ridge regression", "Encoder", "Biases"} <= {key.name for key in demo_report.legend}


def test_report_states_how_many_tested_models_a_table_omits(demo_report):
    html = render_html(demo_report)
    assert not re.search(r"best of \d+ models", html)
    assert "These are 3 of the 16 models tested" in html
