"""Elements of several Diagnose tabs: progress bars, empty states, and lists of pairs that open in Explain."""

from collections.abc import Mapping

import pandas as pd
import streamlit as st

from recsys.core.modes import Mode
from recsys.data.indices import TEST
from recsys.evaluation.diagnostics.cache import CachedDiagnostic
from recsys.inference.held_out import describe_missing_held_out, get_held_out_indices, get_held_out_partition
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.components.errors import format_page_message
from recsys.ui.components.html import render_callout, render_clickable
from recsys.ui.session import open_page


def load_with_progress(diagnostic: CachedDiagnostic, progress_label: str) -> pd.DataFrame:
    """Return the diagnostic's table. If it has to be computed, render a progress bar meanwhile."""
    if (table := diagnostic.load_cached()) is not None:
        return table
    text = f"{progress_label}. This is done once."
    progress_bar = st.progress(0.0, text)
    try:
        return diagnostic.load_or_compute(lambda fraction: progress_bar.progress(fraction, text))
    finally:
        progress_bar.empty()


def check_held_out_reviews(run: LoadedRun, mode: Mode) -> bool:
    """Return whether `mode` has held-out reviews. Render a message if it has none, or only validation reviews."""
    partition = get_held_out_partition(run.data)
    if not len(run.data.get_partition_indices(partition)):
        render_callout(format_page_message(describe_missing_held_out(run.manifest.split)))
        return False
    if not len(get_held_out_indices(run.context, mode)):
        render_callout("No held-out review has text, so this question cannot be tested. Choose another above.")
        return False
    if partition != TEST:
        render_callout(
            "This run has no test rows. These are the validation rows, which also decided when training stopped, "
            "so they flatter the model.",
            "warning",
        )
    return True


def render_pair_list(run: LoadedRun, model_name: str, mode: Mode, notes: Mapping[int, str], *, key: str) -> None:
    """Render the pair of each review index in `notes`, with its note. A click opens the pair in Explain."""
    data, review_indices = run.data, list(notes)
    pairs = data.reviews.iloc[review_indices].assign(
        review_index=review_indices, title=data.titles[data.item_indices[review_indices]], note=list(notes.values())
    )
    if clicked_index := render_clickable("diagnose_pairs", key=key, pairs=pairs.to_dict("records")):
        review = data.reviews.iloc[int(clicked_index)]
        open_page("explain", user=review.user_id, item=review.item_id, model=model_name, mode=mode)
