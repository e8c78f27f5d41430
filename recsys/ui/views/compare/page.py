"""The Compare page: the text-benefit verdict, and a tab for each comparison of the run's models."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from recsys.core.modes import RANKING
from recsys.inference.held_out import describe_missing_held_out
from recsys.reporting.text.caveats import describe_small_catalogue
from recsys.reporting.text.comparison import format_metric_name
from recsys.reporting.text.text_benefit import TEXT_BENEFIT_TITLE, build_verdict
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.study_store import find_damaged_studies
from recsys.studies.comparison import RANKING_METRICS, RATING_METRICS
from recsys.studies.text_benefit import TextBenefitResult
from recsys.ui.components.errors import format_page_message
from recsys.ui.components.export_menu import render_export_menu, render_report_menu
from recsys.ui.components.html import render_callout, render_template
from recsys.ui.components.layout import render_tabs, render_title
from recsys.ui.session import get_current_run
from recsys.ui.views.compare.cache import build_comparison_document, get_text_benefits
from recsys.ui.views.compare.leaderboards import render_paper_tab, render_study_tab, render_sweep_tab
from recsys.ui.views.compare.pair import render_pair_tab
from recsys.ui.views.compare.study_form import render_latest_job
from recsys.ui.views.compare.training_cost import render_cost_tab, render_learning_curve_tab


def _select_metric(label: str, metrics: Sequence[str]) -> str:
    return st.selectbox(label, metrics, format_func=format_metric_name, key=f"by-{metrics[0]}", persist_state="session")


def _select_metrics() -> tuple[str, ...]:
    """Render the selectors of the rating metric and the ranking metric, and return both."""
    with st.popover("Measures", icon=":material/straighten:"):
        return _select_metric("Judge ratings by", RATING_METRICS), _select_metric("Judge rankings by", RANKING_METRICS)


def _render_text_benefits(run: LoadedRun, results: Sequence[TextBenefitResult]) -> None:
    st.subheader(TEXT_BENEFIT_TITLE, anchor=False)
    render_template("compare_verdict", verdicts=[build_verdict(result) for result in results])
    if (warning := describe_small_catalogue(run.data)) and run.get_default_model_name(RANKING):
        render_callout(warning, "warning")


def render_page() -> None:
    run = get_current_run()
    with render_title("Compare"):
        metrics = _select_metrics()
        render_export_menu(
            partial(build_comparison_document, run, metrics),
            f"comparison {run.provenance['run']}",
            key="comparison",
            label="Download all",
            has_users=False,
        )
        render_report_menu(run)

    for study_type in find_damaged_studies(run.path):
        message = f"The file of the {study_type} study is damaged. Start the study again: its fits are kept."
        render_callout(message, "warning")

    tabs: dict[str, Callable[[], None]] = {}
    if text_benefits := get_text_benefits(run):
        _render_text_benefits(run, text_benefits)
        tabs = {
            "Leaderboards": partial(render_study_tab, run, metrics, "baselines"),
            "Fusion": partial(render_study_tab, run, metrics, "fusion"),
            "Ablation": partial(render_study_tab, run, metrics, "ablation", "additions"),
            "Settings": partial(render_sweep_tab, run, metrics),
            "Learning curves": partial(render_learning_curve_tab, run, metrics),
            "Cost": partial(render_cost_tab, run, metrics),
        }
    else:
        render_callout(format_page_message(describe_missing_held_out(run.manifest.split)))
    tabs |= {"One pair": partial(render_pair_tab, run), "In the papers": render_paper_tab}
    with st.container():  # it exists with or without a job, so the tabs keep their index in Streamlit's element tree
        render_latest_job(run)
    render_tabs("compare-tab", tabs)
