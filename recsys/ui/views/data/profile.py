"""The profile of a review file, and the prompts that precede it."""

from itertools import cycle
from pathlib import Path

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from recsys.core.colors import ACCENT
from recsys.data.cleaning import BATCH_ROW_COUNT
from recsys.ui.components.charts import render_chart
from recsys.ui.components.controls import ZERO_LABELS
from recsys.ui.components.errors import format_page_message
from recsys.ui.components.html import render_callout, render_template
from recsys.ui.views.data.file_summary import FileSummary, InputFiles, round_row_count, summarize_files

MAX_EAGER_ROW_COUNT = 100_000  # a larger file is read entirely only on request


def _select_zero_meaning(path: Path, label: str) -> str | None:
    return st.radio(
        label,
        ZERO_LABELS,
        index=None,
        format_func=ZERO_LABELS.__getitem__,
        horizontal=True,
        key=f"zero-{path}",
        persist_state="session",
    )


def _select_head_only(path: Path, estimated_row_count: int) -> bool:
    """Return whether to read only the first batch, which is the default for a large file."""
    if estimated_row_count <= MAX_EAGER_ROW_COUNT:
        return False
    render_callout(
        f"This file has about {round_row_count(estimated_row_count):,} rows. To save time and memory, the page reads "
        f"only the first {BATCH_ROW_COUNT:,}. Training uses all of it, or the sample of users that you choose."
    )
    return not st.toggle("Read the whole file here", key=f"whole-{path}", persist_state="session")


def resolve_summary(files: InputFiles) -> FileSummary | None:
    """Summarize `files`, and render the prompts that this needs. Return None while the meaning of 0 is unset."""
    path = files.reviews_path
    head_only = _select_head_only(path, files.read_options.estimated_row_count)
    summary = summarize_files(files, None, head_only=head_only)
    zero_meaning = None
    if summary is None:
        zero_meaning = _select_zero_meaning(path, "Some reviews have the rating 0. What does it mean?")
    elif head_only:
        zero_meaning = _select_zero_meaning(path, "Optional: if a later review has the rating 0, what does it mean?")
    return summarize_files(files, zero_meaning, head_only=head_only) if zero_meaning else summary


def render_profile(summary: FileSummary) -> None:
    profile = summary.profile
    if summary.is_partial:
        st.caption(f"In the first {profile['rows_read']:,} rows:")
    with st.container(horizontal=True):
        for label, key in {"Reviews": "rows", "Users": "users", "Items": "items"}.items():
            st.metric(label, f"{profile[key]:,}")
        st.metric("Mean rating", f"{profile['mean_rating']:.2f}")
        if profile["items"] > 1:
            density_percent = 100 * profile["rows"] / (profile["users"] * profile["items"])
            st.metric(
                "Pairs rated",
                f"{np.format_float_positional(density_percent, 2, fractional=False, trim='-')}%",
                help="The share of all user and item pairs that have a review. The papers call the rest sparsity.",
            )
    for column, (title, counts) in zip(cycle(st.columns(2)), summary.histograms.items()):
        bars = go.Bar(x=counts.index, y=counts, marker={"color": ACCENT}, hovertemplate="%{x}: %{y:,}", name="")
        with column:
            st.caption(title)
            render_chart(go.Figure(bars, {"xaxis": {"type": "category", "nticks": 8}}), 130, title)
    render_template("data_profile", profile=profile, is_partial=summary.is_partial)
    for note in profile["notes"]:
        render_callout(format_page_message(note))
