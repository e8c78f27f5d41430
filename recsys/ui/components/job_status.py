"""A background job on a page: its progress, its learning curves, and buttons to cancel and restart it."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from recsys.core.colors import ACCENT
from recsys.jobs.manager import Job, is_run_busy, start_job
from recsys.models.registry import format_model_name
from recsys.runs.manifest import MANIFEST_FILE
from recsys.ui.components.charts import render_chart
from recsys.ui.components.errors import catch_user_errors, format_page_message
from recsys.ui.components.html import render_callout, render_heading, render_template

REFRESH_SECONDS = 1.5
MAX_CURVE_COUNT = 3
# Field of an epoch record: axis title. The first field with a value is plotted.
METRIC_TITLES = {"rmse": "Validation RMSE", "ndcg@10": "Validation NDCG@10", "loss": "Training loss"}


def _group_latest_curves(epoch_records: list[dict[str, Any]]) -> list[pd.DataFrame]:
    """Return the most recently updated curves. Epoch 1 starts a new curve, as when another seed is fitted."""
    curves: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for record in epoch_records:
        curve_key = record["model"], record["task"]
        previous_records = curves.pop(curve_key, [])  # so that it is reinserted last
        curves[curve_key] = [*previous_records, record] if record["epoch"] > 1 else [record]
    return [pd.DataFrame(curve) for curve in list(curves.values())[-MAX_CURVE_COUNT:]]


def _build_curve_figure(curve: pd.DataFrame) -> go.Figure:
    metric = next(name for name in METRIC_TITLES if name in curve and curve[name].notna().any())
    trace = go.Scatter(
        x=curve.epoch.tolist(),
        y=curve[metric].tolist(),
        mode="lines+markers",
        line={"color": ACCENT},
        hovertemplate="%{y:.4f}",
        name="",
    )
    axes = {"xaxis": {"title": "Epoch", "dtick": 1 + len(curve) // 6}, "yaxis": {"title": METRIC_TITLES[metric]}}
    return go.Figure(trace, axes)


def _render_curves(job: Job) -> None:
    if not (curves := _group_latest_curves(job.curves)):
        return
    for index, (column, curve) in enumerate(zip(st.columns(MAX_CURVE_COUNT), curves, strict=False)):
        with column:
            st.text(f"{format_model_name(curve.model[0])}, {curve.task[0]}")
            render_chart(_build_curve_figure(curve), 180, f"curve-{job.id}-{index}")


@st.fragment(run_every=REFRESH_SECONDS)
def _render_progress(job: Job, finished_count: int, call_counter: Iterator[int]) -> None:
    # Call 0 is part of a full script run, where st.rerun would discard a click on any button further down.
    if next(call_counter) > 0 and (job.status != "running" or len(job.finished_names) != finished_count):
        st.rerun()
    render_template("job", job=job)
    _render_curves(job)


def _render_running_job(job: Job) -> None:
    with st.container(border=True, gap="xsmall"):
        # Cancel stays outside and above the fragment: Streamlit drops a click in a fragment that a rerun has
        # replaced, and the progress bars change height.
        with st.container(horizontal=True, vertical_alignment="center"):
            with st.container():
                render_heading(job.title)
            st.button("Cancel", key=f"cancel-{job.id}", help="Finished work is kept.", on_click=job.cancel)
        _render_progress(job, len(job.finished_names), count())


@catch_user_errors()
def _restart_job(job: Job) -> None:
    start_job(job.arguments, run=job.run, title=job.title)


def _render_stopped_job(job: Job, restart_label: str) -> None:
    render_callout(f"{job.title}: not finished. {format_page_message(job.message)}", "warning")
    with st.container(horizontal=True):
        if job.can_resume:
            is_busy = bool(job.run and is_run_busy(job.run))
            st.button(restart_label, key=f"again-{job.id}", disabled=is_busy, on_click=_restart_job, args=(job,))
        if not job.run or (job.run / MANIFEST_FILE).exists():  # a run with no manifest is listed only through its job
            st.button("Dismiss", key=f"dismiss-{job.id}", on_click=job.delete_record)


def render_job(job: Job, restart_label: str) -> None:
    """Render `job`. A running one is polled, and reruns the page when it ends or calls `report_finished`."""
    status = job.status
    if status == "running":
        _render_running_job(job)
    elif status == "done":
        render_callout(f"{job.title}: done.", "good")
    else:
        _render_stopped_job(job, restart_label)
