"""The steps from a review file to a trained run, and the list of runs."""

import streamlit as st

from recsys.core.paths import get_data_directory
from recsys.jobs.manager import list_jobs
from recsys.ui.components.controls import CONTROLS
from recsys.ui.components.errors import catch_user_errors
from recsys.ui.components.html import render_template
from recsys.ui.components.layout import has_tabs, render_tabs, render_title, request_tab
from recsys.ui.views.data.column_mapping import select_item_columns, select_read_options
from recsys.ui.views.data.downloads import render_downloads
from recsys.ui.views.data.file_selector import ITEM_FILE_HELP, select_file
from recsys.ui.views.data.file_summary import InputFiles
from recsys.ui.views.data.profile import render_profile, resolve_summary
from recsys.ui.views.data.run_list import render_run_list
from recsys.ui.views.data.training_form import render_training_form

TABS_KEY = "data-tab"
TRAINING_TAB, RUNS_TAB = "Train on your reviews", "Runs"


@catch_user_errors()
def _render_training_steps() -> None:
    st.subheader("1. Choose a file", anchor=False)
    reviews_column, items_column = st.columns(2)
    render_template("data_directory", directory=get_data_directory())
    with catch_user_errors():
        render_downloads()
    with reviews_column:
        reviews_path = select_file(
            "reviews",
            "Reviews",
            "One row a review, with its rating. Text, a user, an item and a date are optional. CSV, TSV, JSON, "
            "JSON lines, Parquet or XLSX, plain or in gzip or zip.",
        )
    with items_column:
        items_path = select_file("items", f"{CONTROLS['items'].label} (optional)", ITEM_FILE_HELP)
    if not reviews_path:
        return

    st.subheader(f"2. {CONTROLS['columns'].label}", anchor=False)
    if not (read_options := select_read_options(reviews_path)):
        return
    files = InputFiles(
        reviews_path=reviews_path,
        read_options=read_options,
        items_path=items_path,
        item_columns=select_item_columns(items_path) if items_path else {},
    )
    if not (summary := resolve_summary(files)):
        return

    st.subheader("3. See what it holds", anchor=False)
    render_profile(summary)

    st.subheader("4. Train", anchor=False)
    if render_training_form(files, summary):
        request_tab(TABS_KEY, RUNS_TAB)
        st.rerun()


def render_page() -> None:
    render_title("Data")
    if not has_tabs(TABS_KEY) and any(job.run and job.status == "running" for job in list_jobs()):
        request_tab(TABS_KEY, RUNS_TAB)
    render_tabs(TABS_KEY, {TRAINING_TAB: _render_training_steps, RUNS_TAB: render_run_list})
