"""The form on a run's card that adds item titles to the run."""

from pathlib import Path

import streamlit as st

from recsys.jobs.manager import is_run_busy
from recsys.training.titles import add_titles
from recsys.ui.components.controls import CONTROLS
from recsys.ui.components.errors import catch_user_errors
from recsys.ui.components.html import render_callout
from recsys.ui.session import get_session
from recsys.ui.views.data.column_mapping import select_item_columns
from recsys.ui.views.data.file_selector import ITEM_FILE_HELP, select_file


def toggle_titles_form(run_directory: Path) -> None:
    """Open or close the run's form. At most one is open, because the forms share their widget keys."""
    session = get_session()
    session.titles_form_run = None if session.titles_form_run == run_directory else run_directory


@catch_user_errors()
def render_titles_form(run_directory: Path) -> None:
    """Render nothing unless `toggle_titles_form` has opened the form for `run_directory`."""
    if get_session().titles_form_run != run_directory:
        return
    st.caption("Nothing is retrained. Items that the file leaves out keep their titles.")
    if not (path := select_file("titles", CONTROLS["items"].label, ITEM_FILE_HELP)):
        return
    columns = select_item_columns(path)
    if is_run_busy(run_directory):
        st.caption("A job is working on this run. Titles can be added when it has ended.")
    elif st.button("Add to this run", type="primary"):
        with st.spinner("Adding the titles…", show_time=True):
            counts = add_titles(run_directory, path, columns)
        render_callout(
            f"Titles added or changed: {counts.changed_count:,}. "
            f"Items with a title: {counts.titled_count:,} of {counts.item_count:,}.",
            "good" if counts.changed_count else "note",
        )
