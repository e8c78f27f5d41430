"""The sidebar: the run selector, the run's summary and the toggle for item pictures."""

import streamlit as st

from recsys.runs.discovery import find_runs
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.components.html import render_callout, render_template
from recsys.ui.components.selectors import render_view_selectbox
from recsys.ui.queries import has_item_images
from recsys.ui.session import get_session, get_view, select_run


def render_run_selector() -> None:
    """Render the selector. If the view names an unknown run, select the default one and warn in the main area."""
    runs = find_runs()
    default_name = next(iter(runs))
    requested_name = get_view().setdefault("run", default_name)
    if requested_name not in runs:
        render_callout(f"There is no run named {requested_name} here, so this is {default_name}.", "warning")
        select_run(default_name)
    with st.sidebar:
        render_view_selectbox(
            "Run", "run", {name: name for name in runs}, reset_fields=("user", "item", "model", "mode", "by", "draft")
        )


def _render_picture_toggle(run: LoadedRun) -> bool:
    """Pictures are opt-in, since their hosts learn which items are on screen. No link carries the value."""
    return st.toggle(
        "Load item pictures",
        key=f"pictures-{run.path}",
        persist_state="session",
        help="Your browser fetches them from the addresses in the item file. Those hosts then see which items "
        "you look at, and so what a customer is recommended.",
    )


def render_run_details(run: LoadedRun) -> None:
    with st.sidebar:
        render_template("run_summary", data=run.data, manifest=run.manifest, device=run.context.device)
        get_session().are_pictures_enabled = has_item_images(run) and _render_picture_toggle(run)
