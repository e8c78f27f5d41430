"""The Gallery tab: cards of the held-out pairs that each rule selects."""

import streamlit as st

from recsys.evaluation.case_selection import MAX_CASES_PER_GROUP, CaseSummary, select_case_groups
from recsys.explain.explainer import ExplanationRequest
from recsys.reporting.text.case_selection import (
    CASE_GROUP_TITLES,
    describe_case_rule,
    describe_empty_group,
    format_prediction_label,
    format_prediction_value,
)
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.cache import RUN_HASH_FUNCS
from recsys.ui.components.html import render_callout, render_heading, render_template
from recsys.ui.components.selectors import select_mode_and_model
from recsys.ui.session import open_page
from recsys.ui.views.cases.selection import render_selection_checkbox

_get_case_groups = st.cache_resource(max_entries=32, hash_funcs=RUN_HASH_FUNCS, show_spinner=False)(select_case_groups)


def _render_card(case: CaseSummary, key: str) -> None:
    predictions = [(format_prediction_label(entry), format_prediction_value(entry)) for entry in case.predictions]
    render_template("case_card", case=case, predictions=predictions)
    model, mode = case.predictions[0].model, case.predictions[0].mode
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        render_selection_checkbox(ExplanationRequest(case.user_id, case.item_id, model, mode), f"tick-{key}")
        if st.button("Explain", key=f"explain-{key}"):
            open_page("explain", user=case.user_id, item=case.item_id, model=model, mode=mode)


def render_gallery(run: LoadedRun) -> None:
    mode, model = select_mode_and_model(run)
    st.caption("Held-out pairs, picked by rule. They are the extremes, not a fair sample.")
    for group_index, group in enumerate(_get_case_groups(run, model, mode)):
        render_heading(CASE_GROUP_TITLES[group.rule], describe_case_rule(group))
        if not group.cases:
            render_callout(describe_empty_group(group))
            continue
        for case_index, (column, case) in enumerate(zip(st.columns(MAX_CASES_PER_GROUP), group.cases, strict=False)):
            with column.container(border=True, height="stretch", vertical_alignment="distribute"):
                _render_card(case, f"{group_index}-{case_index}")
