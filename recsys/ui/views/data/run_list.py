"""The Runs tab: open a run, follow or resume its jobs, add titles to it, or delete it."""

from pathlib import Path

import streamlit as st

from recsys.core.errors import UserError
from recsys.core.io import compute_fingerprint
from recsys.jobs.manager import list_run_jobs
from recsys.models.registry import MODELS, format_model_name
from recsys.reporting.text.labels import SPLIT_NAMES
from recsys.runs.discovery import find_runs
from recsys.runs.manifest import MANIFEST_FILE, read_manifest
from recsys.ui.components.errors import catch_user_errors, format_page_message
from recsys.ui.components.html import render_callout, render_template
from recsys.ui.components.job_status import render_job
from recsys.ui.session import get_session, get_view, open_page, select_run
from recsys.ui.views.data.run_directories import delete_run, describe_deletion_blocker, is_demo, list_runs
from recsys.ui.views.data.titles_form import render_titles_form, toggle_titles_form


def _set_run_to_delete(run_directory: Path | None) -> None:
    get_session().run_to_delete = run_directory


def _render_deletion_prompt(name: str, run_directory: Path) -> None:
    render_callout(f"Delete {name} for good, with its models, saved cases and topic names?", "warning")
    with st.container(horizontal=True):
        is_confirmed = st.button("Delete for good", type="primary")
        st.button("Keep it", on_click=_set_run_to_delete, args=(None,))
    if is_confirmed:
        _set_run_to_delete(None)
        delete_run(run_directory)
        if get_view()["run"] == name:
            select_run(next(iter(find_runs())))
            open_page("data")
        st.rerun()


def _describe_run(run_directory: Path) -> tuple[str, bool]:
    """Return a description of the run, and whether it can be opened."""
    if not (run_directory / MANIFEST_FILE).exists():
        return "No model is ready yet.", False
    try:
        manifest = read_manifest(run_directory)
    except UserError as error:
        return format_page_message(error.message), False
    models = ", ".join(format_model_name(name) for name in MODELS if name in manifest.configs)
    return f"From {manifest.source}, tested on {SPLIT_NAMES[manifest.split].lower()}. Ready: {models}.", True


def _render_run_header(name: str, run_directory: Path) -> None:
    description, can_open = _describe_run(run_directory)
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container():  # so that a long text wraps, and the buttons stay beside it
            render_template("data_run", name=name, description=description, is_selected=name == get_view()["run"])
        if st.button("Explore", key=f"explore-{name}", disabled=not can_open):
            select_run(name)
            open_page("explain")
        st.button(
            "Add titles",
            key=f"titles-{name}",
            disabled=not can_open or is_demo(run_directory),
            on_click=toggle_titles_form,
            args=(run_directory,),
        )
        blocker = describe_deletion_blocker(run_directory)
        st.button(
            "Delete",
            key=f"delete-{name}",
            disabled=bool(blocker),
            help=blocker,
            on_click=_set_run_to_delete,
            args=(run_directory,),
        )


def _render_run_card(name: str, run_directory: Path) -> None:
    _render_run_header(name, run_directory)
    if get_session().run_to_delete == run_directory:
        _render_deletion_prompt(name, run_directory)
    for index, job in enumerate(list_run_jobs(run_directory)):  # the latest is first
        if index == 0 or job.status == "running":
            render_job(job, "Resume")
    render_titles_form(run_directory)


def render_run_list() -> None:
    for name, run_directory in list_runs().items():
        with st.container(border=True, key=f"run-{compute_fingerprint(str(run_directory))}"), catch_user_errors():
            _render_run_card(name, run_directory)
