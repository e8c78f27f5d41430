"""The popover that saves an explanation as a case."""

import streamlit as st

from recsys.explain.cases import store
from recsys.explain.draft import get_text_key
from recsys.explain.record import Explanation
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.components import draft_fields
from recsys.ui.components.errors import catch_user_errors
from recsys.ui.components.layout import request_tab

CASES_TABS_KEY = "cases-tab"
SAVED_CASES_TAB = "Saved cases"
_POPOVER_KEY = "saving"


@catch_user_errors()
def _save_case(run: LoadedRun, explanation: Explanation, note_key: str) -> None:
    store.save_case(run, explanation, draft_fields.get_text(note_key))
    draft_fields.reset_text_area(note_key)
    st.session_state[_POPOVER_KEY] = False  # closes the popover
    request_tab(CASES_TABS_KEY, SAVED_CASES_TAB)
    st.toast("Saved. It is on the Cases page, and in the report.")


def render_save_popover(run: LoadedRun, explanation: Explanation) -> None:
    note_key = get_text_key("note", explanation.user_id, explanation.item_id)
    with st.popover("Save case", icon=":material/bookmark_add:", key=_POPOVER_KEY, on_change="rerun"):
        draft_fields.render_text_area("Note", note_key, width=400)
        st.button("Save", on_click=_save_case, args=(run, explanation, note_key))
