"""The papers' public data sets, which a background job downloads."""

import streamlit as st

from recsys.data.download import DATASETS, download_dataset
from recsys.jobs.manager import Job, list_run_jobs, start_job
from recsys.ui.components.job_status import render_job
from recsys.ui.views.data.file_selector import set_selected_file


def _select_downloaded_files(job: Job) -> None:
    reviews_path, items_path = download_dataset(job.arguments[-1])  # the job has cached them
    set_selected_file("reviews", reviews_path)
    set_selected_file("items", items_path)
    job.delete_record()
    st.rerun()


def render_downloads() -> None:
    """Render the download menu and its jobs. Call it before `select_file`, since it may set those widgets."""
    with st.popover("Download public reviews", icon=":material/download:"):
        dataset_name = st.selectbox(
            "Data set",
            list(DATASETS),
            format_func=lambda name: DATASETS[name].description,
            key="dataset",
            persist_state="session",
            width=640,
        )
        st.caption("From the McAuley Lab at UC San Diego, with item titles. The larger ones take gigabytes.")
        if st.button("Download"):
            start_job(["download", dataset_name], run=None, title=f"Download of {dataset_name}")
    download_jobs = [job for job in list_run_jobs(None) if job.arguments[0] == "download"]
    for job in download_jobs:
        render_job(job, "Try again")
        if job.status == "done" and st.button("Use these files", key=f"use-{job.id}", type="primary"):
            _select_downloaded_files(job)
