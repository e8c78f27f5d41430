import shutil
from unittest.mock import Mock, create_autospec

import pytest
import torch

import recsys
from recsys.cli.parser import build_parser
from recsys.core.errors import Message, Remedy
from recsys.core.modes import HISTORY_ONLY
from recsys.evaluation.case_selection import select_example_pair
from recsys.explain.notices import RECONSTRUCTION
from recsys.jobs.manager import Job
from recsys.runs.study_store import Trial, write_study, write_trial
from recsys.studies.planning import plan_studies
from recsys.studies.workers import fit_variant
from recsys.ui.components.errors import format_page_message
from recsys.ui.views.compare import study_form
from recsys.ui.views.compare.cache import build_comparison_document
from tests.ui.app_helpers import get_html, get_raw_html, open_tab

FITTED_MODELS = ("hnner", "bias", "tfidf", "safmr", "attrec")
FAILURE = Message("<b>It diverged.</b>", Remedy("rerun_study"))


@pytest.fixture(scope="module")
def studied_run(run, tmp_path_factory):
    """A run with unfinished studies: a few real trials, one swept setting, and a failure."""
    run_copy = recsys.load(shutil.copytree(run.path, tmp_path_factory.mktemp("compared") / "run"), device="cpu")
    studies = plan_studies(run_copy.loaded, ["baselines", "hyperparameters"], 1, encoders=()).studies
    variants = {variant.label: variant for study in studies for variant in study.variants}
    device, thread_count = run_copy.loaded.context.device, torch.get_num_threads()
    trials = {name: fit_variant(run_copy.path, variants[name], 0, device, thread_count) for name in FITTED_MODELS}
    trials |= {"hnner.heads=4": trials["hnner"], "narre": Trial.from_failure(0, FAILURE)}
    for label, trial in trials.items():
        write_trial(run_copy.path, variants[label], trial)
    for study in studies:
        write_study(run_copy.path, study)
    return run_copy


def open_compare_tab(app, name):
    return open_tab(app, "compare-tab", name)


def test_tabs_render_when_studies_are_unfinished(open_page, studied_run):
    app = open_page(studied_run, "compare", mode=HISTORY_ONLY)
    assert "NARRE failed on 1 of 1 seeds. &lt;b&gt;It diverged." in get_raw_html(app)
    for expected in (format_page_message(FAILURE), "SAFMR (reconstruction)", "not fitted yet"):
        assert expected in get_html(app)
    assert "NDCG@10" in app.dataframe[0].value

    assert "validation reviews" in get_html(open_compare_tab(app, "Settings"))
    assert len(app.get("plotly_chart")) == 1
    assert open_compare_tab(app, "Learning curves").multiselect[0].value == ["HNNER", "SAFMR (reconstruction)"]
    cost_table = open_compare_tab(app, "Cost").dataframe[0].value
    assert set(cost_table.Model) == {"HNNER", "BIAS", "TFIDF", "SAFMR (reconstruction)"}
    paper_html = get_html(open_compare_tab(app, "In the papers"))
    assert "DLUR paper has no tables" in paper_html
    assert "<td>NARRE</td><td>0.676</td>" in paper_html


def test_comparison_document_has_every_study_and_the_verdict(studied_run):
    document = build_comparison_document(studied_run.loaded, ())
    assert set(document.frame.study) == {"baselines", "hyperparameters"}
    assert len(document.value["verdict"]) == 3


def test_pair_tab_shows_each_variant_and_opens_it_in_explain(open_page, studied_run):
    user_id, item_id = select_example_pair(studied_run.loaded)
    app = open_page(studied_run, "compare", mode=HISTORY_ONLY, user=user_id, item=item_id)
    app.session_state["compare-measure"] = "attention"
    html = get_html(open_compare_tab(app, "One pair"))
    for model_name in ("hnner", "tfidf", "safmr"):
        explanation = studied_run.explain(user_id, item_id, model=model_name, mode=HISTORY_ONLY)
        assert f">{explanation.prediction:.2f}<" in html
        assert (RECONSTRUCTION in explanation.notices) == (model_name == "safmr")
    assert "It has no attention, so these are effects." in html

    app.button(key="open-safmr").click()
    assert RECONSTRUCTION in get_html(open_compare_tab(app, "One pair"))
    assert app.selectbox(key="pick-model").options == ["HNNER", "BIAS", "TFIDF", "SAFMR (reconstruction)"]


def test_recommend_page_offers_ranker_of_a_study(open_page, studied_run):
    assert open_page(studied_run, "recommend", model="attrec").selectbox(key="pick-model").value == "attrec"


def test_page_shows_verdict_and_starts_study_when_there_is_none(open_page, run_copy, monkeypatch):
    start_job = Mock()
    monkeypatch.setattr(study_form, "start_job", start_job)
    app = open_page(run_copy, "compare")
    assert "rests on one seed" in get_html(app)
    assert "Against DLUR" in get_html(app)
    assert "35 fits to make" in get_html(open_compare_tab(app, "Fusion"))
    app.number_input(key="seeds-fusion-copy").set_value(2)
    assert "14 fits to make" in get_html(open_compare_tab(app, "Fusion"))
    app.button(key="start-fusion").click()
    open_compare_tab(app, "Fusion")
    start_job.assert_called_once()
    command = start_job.call_args.args[0]
    assert command == ["study", str(run_copy.path.resolve()), "fusion", "--seeds=2", "--encoders"]
    build_parser().parse_args(command)  # exits if the CLI rejects it


@pytest.mark.parametrize("only", [None, pytest.param("ranking", marks=pytest.mark.slow)])
def test_leaderboards_list_models_of_the_run_when_study_has_no_trial(open_page, run_copy, only):
    write_study(run_copy.path, plan_studies(run_copy.loaded, ["baselines"], 2, only=only).studies[0])
    app = open_page(run_copy, "compare")
    metrics, html = run_copy.evaluate(), get_html(app)
    assert [value for value in metrics.rmse.fillna(metrics["ndcg@10"]) if f">{value:.4f}<" not in html] == []
    assert "This study is not finished" in [expander.label for expander in app.expander]


@pytest.mark.slow
def test_finished_study_is_reported_until_it_is_dismissed(open_page, run, monkeypatch):
    job = create_autospec(Job, instance=True)
    job.configure_mock(arguments=["study"], status="done", title="Fusion study", id="job")
    jobs = [job]
    job.delete_record.side_effect = jobs.clear
    monkeypatch.setattr(study_form, "list_run_jobs", lambda path: list(jobs))
    app = open_page(run, "compare")
    assert "Fusion study: done." in get_html(open_compare_tab(app, "In the papers"))
    app.button(key="dismiss-studies").click()
    assert "Fusion study: done." not in get_html(open_compare_tab(app, "In the papers"))


def test_page_warns_and_shows_verdict_when_a_study_file_is_corrupt(open_page, demo_copy):
    (demo_copy.path / "studies" / "fusion.json").write_text("{")
    app = open_page(demo_copy, "compare")
    assert "The file of the fusion study is damaged" in get_html(app)
    assert app.subheader[0].value == "Is the text worth it?"
