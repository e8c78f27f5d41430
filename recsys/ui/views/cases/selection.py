"""The cases that the analyst has selected for the tables, which all three tabs edit."""

import streamlit as st

from recsys.explain.cases.case_study import Case
from recsys.explain.cases.store import list_saved_cases
from recsys.explain.explainer import ExplanationRequest
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.session import get_draft

CaseReference = ExplanationRequest | str  # the string is a saved case's id


def get_selection() -> list[CaseReference]:
    """Return the draft's mutable list, in the order of selection."""
    return get_draft().selection


def set_selected(reference: CaseReference, is_selected: bool) -> None:
    selection = get_selection()
    if is_selected and reference not in selection:
        selection.append(reference)
    elif not is_selected and reference in selection:
        selection.remove(reference)


def resolve_selection(run: LoadedRun) -> dict[CaseReference, Case]:
    """Return the selected cases, without deleted ones and those whose model a retraining has removed."""
    saved_cases = {case.case_id: case for case in list_saved_cases(run)}
    cases: dict[CaseReference, Case] = {}
    for reference in get_selection():
        if isinstance(reference, ExplanationRequest):
            if reference.model in run.model_names:
                cases[reference] = reference
        elif reference in saved_cases:
            cases[reference] = saved_cases[reference]
    return cases


def render_selection_checkbox(reference: CaseReference, key: str) -> None:
    st.session_state[key] = reference in get_selection()  # one pair can be on several cards
    st.checkbox("In the tables", key=key, on_change=lambda: set_selected(reference, st.session_state[key]))
