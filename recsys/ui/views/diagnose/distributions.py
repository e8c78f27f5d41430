"""The second tab of the Diagnose page: calibration for a rating mode, and catalogue coverage for ranking."""

import streamlit as st

from recsys.core.modes import RANKING, Mode
from recsys.evaluation.accuracy import load_predictions
from recsys.evaluation.diagnostics.calibration import compute_calibration
from recsys.evaluation.diagnostics.coverage import build_top_k_diagnostic, compute_coverage
from recsys.evaluation.diagnostics.slices import select_baseline
from recsys.models.registry import format_model_name
from recsys.reporting.text.diagnosis import format_calibration_summary, format_coverage_summary
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.components.charts import render_chart
from recsys.ui.components.html import render_callout
from recsys.ui.views.diagnose.charts import build_calibration_chart, build_coverage_chart
from recsys.ui.views.diagnose.common import check_held_out_reviews, load_with_progress


def _render_calibration(run: LoadedRun, model_name: str, mode: Mode) -> None:
    st.subheader(
        "Is a predicted rating right on average?",
        help="Calibration: the held-out pairs in up to ten equal groups, by predicted rating.",
        anchor=False,
    )
    calibration = compute_calibration(run.data, load_predictions(run, model_name, mode))
    render_callout(format_calibration_summary(calibration))
    render_chart(build_calibration_chart(calibration, model_name), 420, "calibration")
    caption = "Under the dashed line the model promises too much."
    if run.list_models(RANKING):
        caption += " For catalogue coverage, choose the ranking question."
    st.caption(caption)


def _render_coverage(run: LoadedRun, model_name: str) -> None:
    st.subheader(
        "How much of the catalogue is recommended?",
        help="Catalogue coverage and popularity bias of the top tens that the held-out users were tested on. "
        "Coverage grows with the number of lists.",
        anchor=False,
    )
    baseline = select_baseline(run, model_name, RANKING)
    coverages = {}
    for name in [model_name, baseline[0]] if baseline else [model_name]:
        recommendations = load_with_progress(build_top_k_diagnostic(run, name), "Making each user's top ten")
        coverages[name] = compute_coverage(run.data, recommendations)
    render_callout(format_coverage_summary(coverages[model_name]))
    for column, (name, coverage) in zip(st.columns(2), coverages.items(), strict=False):
        label = f"Catalogue reached by {format_model_name(name)}"
        column.metric(label, f"{coverage.catalogue_fraction:.1%}", border=True)
    render_chart(build_coverage_chart(coverages), 360, "coverage")


def render_distribution_tab(run: LoadedRun, model_name: str, mode: Mode) -> None:
    if not check_held_out_reviews(run, mode):
        return
    if mode == RANKING:
        _render_coverage(run, model_name)
    else:
        _render_calibration(run, model_name, mode)
