"""The Saved cases tab: view, annotate, select or delete a saved case."""

from functools import partial

import streamlit as st

from recsys.explain.cases import store
from recsys.explain.cases.case_study import build_case_studies
from recsys.explain.cases.store import SavedCase
from recsys.explain.draft import get_text_key
from recsys.reporting.builders.records import build_document
from recsys.reporting.text.cases import list_case_remarks
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.components import draft_fields
from recsys.ui.components.errors import catch_user_errors, format_page_message
from recsys.ui.components.export_menu import render_export_menu
from recsys.ui.components.html import render_callout, render_heading, render_template
from recsys.ui.session import get_draft
from recsys.ui.views.cases.preview import render_preview
from recsys.ui.views.cases.selection import render_selection_checkbox


@catch_user_errors()
def _save_note(run: LoadedRun, case: SavedCase, note_key: str) -> None:
    store.change_note(run, case, draft_fields.get_text(note_key))
    get_draft().texts.pop(note_key, None)


@catch_user_errors()
def _delete_case(run: LoadedRun, case_id: str) -> None:
    store.delete_case(run, case_id)


@st.dialog("Saved case", width="large")
def _render_case_dialog(run: LoadedRun, case: SavedCase) -> None:
    render_heading(case.explanation.title, "Frozen as it was saved.")
    render_export_menu(partial(build_document, run, case), case.explanation.title, key="saved-case")
    render_preview(build_document(run, case))


def _render_case_actions(run: LoadedRun, case: SavedCase) -> None:
    case_id, note_key = case.case_id, get_text_key("note", case.case_id)
    with st.container(horizontal=True, vertical_alignment="center"):
        render_selection_checkbox(case_id, f"tick-{case_id}")
        if st.button("View", icon=":material/visibility:", key=f"view-{case_id}"):
            _render_case_dialog(run, case)
        with st.popover("Edit note", icon=":material/edit:", key=f"edit-{case_id}"):
            draft_fields.render_text_area("Note", note_key, case.note, width=400)
            st.button("Save note", key=f"save-{case_id}", on_click=_save_note, args=(run, case, note_key))
        with st.popover("Delete", icon=":material/delete:", key=f"ask-{case_id}"):
            st.text("Delete this case and its note? This cannot be undone.")
            st.button(
                "Yes, delete it", type="primary", key=f"delete-{case_id}", on_click=_delete_case, args=(run, case_id)
            )


def render_saved_cases(run: LoadedRun) -> None:
    cases, damaged_paths = store.read_cases(run)
    cases.reverse()
    if damaged_paths:
        render_callout(format_page_message(store.describe_damaged_cases(damaged_paths)), "warning")
    if not cases:
        render_callout("No case is saved yet. On the Explain page, choose Save case.")
        return
    st.caption("The latest first. Each is frozen as it was saved, your edits included, and is in the report.")
    for case, study in zip(cases, build_case_studies(run, cases), strict=True):
        with st.container(border=True):
            render_template("saved_case", study=study, remarks=list_case_remarks(study))
            _render_case_actions(run, case)
