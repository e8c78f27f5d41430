"""The tabs of the Compare page that show study tables, and the tab with the paper's results."""

from functools import partial

import pandas as pd
import streamlit as st

from recsys.core.errors import Message
from recsys.core.modes import StudyType
from recsys.models.registry import format_model_name
from recsys.reporting.builders import paper_results
from recsys.reporting.builders.comparison import build_display_table, build_study_document
from recsys.reporting.text.comparison import (
    STUDY_DESCRIPTIONS,
    STUDY_TITLES,
    describe_failures,
    describe_sample_size,
    format_metric_name,
    format_p_value,
    get_model_summary,
)
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.study_store import read_study
from recsys.studies.comparison import get_mode_metrics
from recsys.ui.components.charts import render_chart
from recsys.ui.components.errors import format_page_message
from recsys.ui.components.export_menu import render_export_menu
from recsys.ui.components.html import render_callout, render_heading, render_template
from recsys.ui.views.compare.cache import get_study_table, get_variant_results
from recsys.ui.views.compare.charts import build_sweep_chart
from recsys.ui.views.compare.study_form import render_study_expander

TRACK_MARGIN_PERCENT = 4


def _render_study_header(run: LoadedRun, study_type: StudyType, table: pd.DataFrame) -> None:
    """Render the heading, the export menu, the form that starts the study, and any failures."""
    with st.container(horizontal=True, vertical_alignment="center"):
        render_heading(STUDY_TITLES[study_type], STUDY_DESCRIPTIONS[study_type])
        if len(table):
            build_document, file_name = (
                partial(build_study_document, run, table),
                f"{study_type} {run.provenance['run']}",
            )
            render_export_menu(build_document, file_name, key=f"study-{study_type}", has_users=False)
    study = read_study(run.path, run.manifest, study_type)
    if len(table) and not study:
        st.caption(
            "This study has not been run. It adds the papers' baselines to the run's own models, and more seeds."
        )
    render_study_expander(run, study_type, study, expanded=table.empty and not study)
    for label, description in describe_failures(table).items():
        results = [result for result in get_variant_results(run, study_type) if result.label == label]
        remedy = next((error.remedy for result in results for error in result.errors if error.remedy), None)
        render_callout(format_page_message(Message(description, remedy)), "warning")


def _render_leaderboard(table: pd.DataFrame) -> None:
    """Render the rows of one mode, with their differences from the reference on a common axis."""
    mode, metric, reference = table.iloc[0][["mode", "metric", "reference"]]
    values = table[["difference", "low", "high"]].stack().dropna()
    axis_min, axis_max = min([0, *values]), max([0, *values])

    def format_position(difference: float) -> str:
        fraction = (difference - axis_min) / (axis_max - axis_min) if axis_max > axis_min else 0.5
        return f"{TRACK_MARGIN_PERCENT + (100 - 2 * TRACK_MARGIN_PERCENT) * fraction:.1f}%"

    render_template(
        "compare_leaderboard",
        rows=table.astype(object).where(table.notna(), None).to_dict("records"),
        mode=mode,
        metric=metric,
        secondary_metric=next(name for name in get_mode_metrics(mode) if name != metric),
        reference=reference,
        sample_size=describe_sample_size(table),
        format_position=format_position,
        format_metric_name=format_metric_name,
        format_model_name=format_model_name,
        format_p_value=format_p_value,
        get_model_summary=get_model_summary,
    )


def render_study_tab(run: LoadedRun, metrics: tuple[str, ...], *study_types: StudyType) -> None:
    for study_type in study_types:
        table = get_study_table(run, study_type, metrics)
        _render_study_header(run, study_type, table)
        for _, mode_table in table.groupby("mode", sort=False):
            _render_leaderboard(mode_table)
        if len(table):
            with st.expander("Every figure"):
                st.dataframe(build_display_table(table), hide_index=True, placeholder="–")
    st.caption(
        "Lines are 95% intervals from resampling the users and the seeds; ± is the spread over the seeds. Better or "
        "worse needs p under 0.05. That is stricter than an interval clear of zero, since p also allows for the "
        "number of comparisons. Different questions cannot be set against each other."
    )


def render_sweep_tab(run: LoadedRun, metrics: tuple[str, ...]) -> None:
    table = get_study_table(run, "hyperparameters", metrics)
    _render_study_header(run, "hyperparameters", table)
    configs = {result.label: result.config for result in get_variant_results(run, "hyperparameters")}
    for mode, mode_table in table.groupby("mode", sort=False):
        reference = mode_table.reference.iloc[0]
        render_template("compare_sweep", mode=mode, sample_size=describe_sample_size(mode_table))
        columns = st.columns(2, gap="large")
        for index, (setting, sweep) in enumerate(mode_table[mode_table.setting != ""].groupby("setting")):
            with columns[index % 2]:
                st.text(f"{format_model_name(reference)}, {setting.replace('_', ' ')}")
                if sweep.difference.isna().all():
                    st.caption("Nothing to compare yet.")
                else:
                    render_chart(build_sweep_chart(sweep, configs[reference][setting]), 220, f"sweep-{mode}-{setting}")


def render_paper_tab() -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        render_heading(paper_results.TITLE, "Not measured here, and never mixed with what is.")
        render_export_menu(paper_results.build_paper_document, paper_results.TITLE, key="reported", has_users=False)
    render_template("notices", notices=paper_results.NOTES)
    render_template("compare_paper_results", tables=paper_results.load_paper_tables())
