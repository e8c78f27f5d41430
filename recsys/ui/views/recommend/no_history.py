"""The Recommend page for a run whose data allows no personalized ranking."""

import pandas as pd
import streamlit as st

from recsys.explain.notices import describe_empty_recommendations
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.cache import RUN_HASH_FUNCS
from recsys.ui.components.errors import format_page_message
from recsys.ui.components.html import render_callout, render_clickable
from recsys.ui.queries import compute_item_statistics
from recsys.ui.session import open_page

MAX_ITEM_COUNT = 50


@st.cache_resource(max_entries=4, hash_funcs=RUN_HASH_FUNCS, show_spinner=False)
def _list_popular_items(run: LoadedRun) -> pd.DataFrame:
    statistics = compute_item_statistics(run)
    return statistics.sort_values(["review_count", "mean_rating"], ascending=False).head(MAX_ITEM_COUNT)


def render_alternatives(run: LoadedRun) -> None:
    """State why there are no recommendations, and link to the pages that work on `run`."""
    data = run.data
    if data.has_one_item:
        render_callout(format_page_message(describe_empty_recommendations(data, is_one_user=False)))
    else:
        render_callout(
            "No user has a second review, so there is no history to learn tastes from, and no personal "
            "recommendation. The best that these reviews allow is one list for everyone."
        )
    with st.container(horizontal=True):
        if st.button("See what lifts and sinks the rating", icon=":material/inventory_2:"):
            open_page("items")
        if st.button("Explain a review", icon=":material/ink_highlighter:"):
            open_page("explain")
    if not data.has_one_item:
        st.subheader("The most reviewed items", anchor=False)
        st.caption("Click an item to see what its reviewers praise and complain of.")
        if item_id := render_clickable("popular_items", key="popular", items=_list_popular_items(run).itertuples()):
            open_page("items", item=item_id)
