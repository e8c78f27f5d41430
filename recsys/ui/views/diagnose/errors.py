"""The Errors tab of the Diagnose page: the metric by slice, and the worst pairs of the selected slice."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import streamlit as st

from recsys.core.modes import RANKING, Mode
from recsys.evaluation.accuracy import load_predictions
from recsys.evaluation.case_selection import MAX_COLD_START_REVIEWS
from recsys.evaluation.diagnostics.slices import Dimension, ErrorAnalysis, Slice, analyze_errors, build_topic_diagnostic
from recsys.models.registry import format_model_name
from recsys.reporting.text.slices import DIMENSION_NAMES, format_error_summary, format_slice_metric, format_slice_name
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.cache import RUN_HASH_FUNCS
from recsys.ui.components.html import render_callout, render_clickable, render_heading
from recsys.ui.session import get_session
from recsys.ui.views.diagnose.common import check_held_out_reviews, load_with_progress, render_pair_list

AXIS_PADDING_FACTOR = 1.05


@st.cache_resource(max_entries=16, hash_funcs=RUN_HASH_FUNCS, show_spinner="Slicing the errors…")
def _get_error_analysis(run: LoadedRun, model_name: str, mode: Mode) -> ErrorAnalysis:
    return analyze_errors(run, model_name, mode, load_predictions(run, model_name, mode))


def _select_dimension(analysis: ErrorAnalysis, scope: str) -> Dimension | None:
    """Render the dimension selector, whose default is the first dimension that the summary names."""
    weak_slices = analysis.select_main_weaknesses()
    default = weak_slices[0].dimension if weak_slices else analysis.dimensions[0]
    selection = st.pills(
        "Slice by",
        analysis.dimensions,
        default=default,
        format_func=DIMENSION_NAMES.__getitem__,
        required=True,
        key=f"dimension-{scope}",
        persist_state="session",
        help=f"A cold user or item has at most {MAX_COLD_START_REVIEWS} training reviews. Length and topic are those "
        "of the held-out review, whether or not the model read it.",
    )
    return selection or default


def _render_metric_heading(mode: Mode) -> None:
    if mode == RANKING:
        title, definition = "Found in the top ten", "HR@10 over the whole catalogue: higher is better."
    else:
        title, definition = "Typical error", "RMSE: lower is better."
    st.subheader(
        title,
        help=f"{definition} Intervals are 95%, over users. “Weak spot” and “behind” mark gaps beyond chance, allowing "
        "for the number of slices.",
        anchor=False,
    )


def render_slice_table(
    analysis: ErrorAnalysis, slices_by_name: Mapping[str, Slice], selected_name: str, on_click: Callable[[str], None]
) -> None:
    axis_values = []
    for data_slice in slices_by_name.values():
        axis_values += [data_slice.metric.value, data_slice.baseline_metric or 0]
        if data_slice.has_enough_pairs:  # the wide interval of a small slice would compress the axis
            axis_values.append(data_slice.metric.high)
    render_clickable(
        "diagnose_slices",
        key="slices",
        on_click=on_click,
        analysis=analysis,
        slices_by_name=slices_by_name,
        selected_name=selected_name,
        axis_max=AXIS_PADDING_FACTOR * np.nanmax(axis_values) or 1,
        format_metric=partial(format_slice_metric, analysis.mode),
        format_model_name=format_model_name,
    )


def render_errors_tab(run: LoadedRun, model_name: str, mode: Mode) -> None:
    if not check_held_out_reviews(run, mode):
        return
    if topic_diagnostic := build_topic_diagnostic(run):  # computed first, because the analysis reports no progress
        load_with_progress(topic_diagnostic, "Finding each held-out review's topic")
    analysis = _get_error_analysis(run, model_name, mode)
    render_callout(format_error_summary(analysis))
    if run.list_study_models():
        st.caption(f"These figures are of one fit, from seed {run.manifest.seed}. Compare averages a study's seeds.")

    scope = f"{run.path.name}-{model_name}-{mode}"  # each summary names different slices, so each has a selection
    slices = analysis.get_slices(_select_dimension(analysis, scope))
    slices_by_name = {format_slice_name(data_slice): data_slice for data_slice in [*slices, analysis.overall]}
    selected_names = get_session().selected_slice_names
    selected_name = selected_names.get(scope, "")
    if selected_name not in slices_by_name:
        selected_name = format_slice_name(analysis.select_worst_slice(slices))
    _render_metric_heading(mode)
    render_slice_table(analysis, slices_by_name, selected_name, lambda name: selected_names.update({scope: name}))

    render_heading(f"The worst pairs of {selected_name}", "Click a slice to list its pairs, and a pair to explain it.")
    notes = {
        review_index: f"ranked {prediction:,.0f}" if mode == RANKING else f"predicted {prediction:.2f}"
        for review_index, prediction in slices_by_name[selected_name].worst_predictions.items()
    }
    render_pair_list(run, model_name, mode, notes, key="worst")
