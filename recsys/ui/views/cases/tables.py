"""The Tables tab: the papers' case-study tables for the selected cases."""

from dataclasses import replace
from functools import partial

import streamlit as st

from recsys.explain.cases.case_study import build_case_studies, build_default_request
from recsys.reporting.builders.cases.tables import (
    TABLE_BUILDERS,
    build_case_studies_document,
    build_cases_document,
    build_overview_table,
)
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.cache import get_explanation
from recsys.ui.components.export_menu import render_export_menu
from recsys.ui.components.html import render_callout, render_clickable
from recsys.ui.components.selectors import select_pair
from recsys.ui.views.cases.preview import render_preview
from recsys.ui.views.cases.selection import get_selection, resolve_selection, set_selected


def _render_pair_form(run: LoadedRun) -> None:
    pair_column, button_column = st.columns([4, 1], vertical_alignment="bottom")
    with pair_column:
        request = build_default_request(run, *select_pair(run))
    button_column.button(
        "Add pair",
        icon=":material/add:",
        key="add",
        on_click=set_selected,
        args=(request, True),
        disabled=request in get_selection(),
        width="stretch",
    )


def render_tables(run: LoadedRun) -> None:
    _render_pair_form(run)
    selected_cases = resolve_selection(run)
    references, cases = list(selected_cases), list(selected_cases.values())
    if not cases:
        render_callout("No case is selected. Add the pair above, or tick cards in the gallery or saved cases.")
        return
    with st.spinner("Explaining the cases…"):
        studies = build_case_studies(run, cases, explain=get_explanation)
    render_clickable(
        "selected_cases",
        key="chosen",
        on_click=lambda index: set_selected(references[int(index)], False),
        studies=studies,
    )
    builders = {**TABLE_BUILDERS, "Answers and notes": build_overview_table}
    default_name = next(iter(builders))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        table_name = st.segmented_control(
            "Table", list(builders), default=default_name, required=True, key="table", persist_state="session"
        )
        with st.container(horizontal=True, horizontal_alignment="right"):
            st.button("Clear", key="clear", on_click=get_selection().clear)
            render_export_menu(partial(build_cases_document, run, cases), "case studies", key="cases")
    blocks = list(builders[table_name or default_name](studies))
    render_preview(replace(build_case_studies_document(run, studies), blocks=blocks))
