"""The tabs of the Compare page on training: learning curves, and accuracy against cost."""

import pandas as pd
import streamlit as st

from recsys.core.modes import SIDES_BY_MODE, STUDY_TYPES
from recsys.reporting.builders.comparison import add_megabytes_column, build_display_table
from recsys.reporting.text.comparison import COST_TITLES, STUDY_TITLES, describe_sample_size, format_variant_name
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.study_store import read_study
from recsys.studies.comparison import get_mode_metrics
from recsys.ui.components.charts import render_chart
from recsys.ui.components.html import render_callout
from recsys.ui.components.selectors import select_mode
from recsys.ui.views.compare.cache import get_study_table, get_variant_results
from recsys.ui.views.compare.charts import SERIES_STYLES, build_cost_chart, build_learning_curve_chart

DEFAULT_CURVE_COUNT = 4


def _select_study_table(run: LoadedRun, metrics: tuple[str, ...]) -> pd.DataFrame | None:
    """Render the study and mode selectors, and return the rows of the fitted variants, or None if there is none."""
    study_types = [name for name in STUDY_TYPES if name == "baselines" or read_study(run.path, run.manifest, name)]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        study_type = st.selectbox(
            "Study", study_types, format_func=STUDY_TITLES.__getitem__, key="study", width=180, persist_state="session"
        )
        table = get_study_table(run, study_type, metrics)
        table = table[table.seeds > 0]
        if table.empty:
            render_callout("No fit of this study has finished.")
            return None
        mode = select_mode(run, [mode for mode in SIDES_BY_MODE if (table["mode"] == mode).any()])
    return table[table["mode"] == mode]


def render_learning_curve_tab(run: LoadedRun, metrics: tuple[str, ...]) -> None:
    if (table := _select_study_table(run, metrics)) is None:
        return
    study_type, mode = table.iloc[0][["study", "mode"]]
    metric = get_mode_metrics(mode)[0]
    results = {result.label: result for result in get_variant_results(run, study_type) if result.mode == mode}
    curves = {}
    for row in sorted(table.itertuples(), key=lambda row: row.variant != row.reference):
        if len(curve := results[row.variant].build_learning_curve(metric)):
            curves[format_variant_name(row)] = curve
    if not curves:
        render_callout("These models have no learning curves: they are solved in one step, or had no validation rows.")
        return
    selected_names = st.multiselect(
        "Models",
        list(curves),
        list(curves)[:DEFAULT_CURVE_COUNT],
        max_selections=len(SERIES_STYLES),
        key=f"curves-{study_type}-{mode}-{run.path.name}",
        persist_state="session",
    )
    render_chart(build_learning_curve_chart({name: curves[name] for name in selected_names}, metric), 420, "curves")
    st.caption(
        "The first seed, on the validation reviews. Each model keeps the weights of its best point. A model that "
        "trains in stages shows them one after the other, and one that is solved in one step has no curve."
    )


def render_cost_tab(run: LoadedRun, metrics: tuple[str, ...]) -> None:
    if (table := _select_study_table(run, metrics)) is None:
        return
    table = add_megabytes_column(table)
    cost_columns = [column for column in COST_TITLES if table[column].notna().any()]
    selection = st.segmented_control(
        "Cost",
        cost_columns,
        default=cost_columns[0],
        format_func=COST_TITLES.__getitem__,
        required=True,
        key="cost-axis",
        persist_state="session",
    )
    cost_column = selection if selection in cost_columns else cost_columns[0]
    render_chart(build_cost_chart(table.dropna(subset=cost_column), cost_column, COST_TITLES[cost_column]), 420, "cost")
    st.caption(
        f"{describe_sample_size(table)} Costs are medians over the seeds. Times depend on what else the machine was "
        "doing, and leave out the topics and any text that was encoded before. Memory is the whole process's."
    )
    titles = ["Model", table.metric.iloc[0].upper(), *(COST_TITLES[column] for column in cost_columns)]
    st.dataframe(build_display_table(table)[titles], hide_index=True, height="content", placeholder="–")
