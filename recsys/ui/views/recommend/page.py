"""A user's history and top items, with reasons."""

from collections.abc import Sequence

import streamlit as st

from recsys.core.modes import RANKING
from recsys.explain.recommendations import Recommendation, ReviewedItem, build_recommendations, list_reviewed_items
from recsys.models.registry import format_model_name
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.cache import RUN_HASH_FUNCS
from recsys.ui.components.controls import CONTROLS
from recsys.ui.components.history import render_history
from recsys.ui.components.html import render_callout, render_clickable
from recsys.ui.components.layout import render_title
from recsys.ui.components.selectors import select_model, select_user
from recsys.ui.session import get_current_run, get_draft, open_page
from recsys.ui.views.recommend import item_comparison
from recsys.ui.views.recommend.no_history import render_alternatives

LIST_LENGTHS = [5, 10, 20, 50]

_get_recommendations = st.cache_resource(max_entries=64, hash_funcs=RUN_HASH_FUNCS, show_spinner=False)(
    build_recommendations
)


def _render_top_items(
    model: str, recommendations: Sequence[Recommendation], unedited_recommendations: Sequence[Recommendation]
) -> None:
    st.subheader(f"Top {len(recommendations)}", anchor=False)
    if not recommendations:
        st.caption("This user has reviewed every item.")
    elif any(item.reasons for item in recommendations):
        st.caption("Under each item are the sentences from its reviews that the model looked at most for this user.")
    unedited_ranks = {item.item_id: item.rank for item in unedited_recommendations}
    if item_id := render_clickable(
        "recommendations", key="offered", recommendations=recommendations, unedited_ranks=unedited_ranks
    ):
        open_page("explain", item=item_id, model=model, mode=RANKING)


def _render_history_panel(user_id: str, model: str, history: Sequence[ReviewedItem], *, has_removals: bool) -> None:
    st.subheader("History", anchor=False)
    if any(item.is_read for item in history):
        st.caption("The latest first. Click an item to leave it out and see the list change.")
    else:
        st.caption(f"The latest first. {format_model_name(model)} does not read single items, so none can be left out.")
    render_history(user_id, history)
    if has_removals:
        st.button("Put all back", icon=":material/undo:", on_click=get_draft().restore_items, args=(user_id,))


def _render_recommendations(run: LoadedRun) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container():
            user_id = select_user(run)
        model = select_model(run, RANKING, include_study_models=True)
        top = st.selectbox(CONTROLS["top"].label, LIST_LENGTHS, index=1, key="top", persist_state="session", width=100)

    history = list_reviewed_items(run, user_id, model=model)
    removable_ids = {item.item_id for item in history if item.is_read}
    removed_ids = tuple(item_id for item_id in get_draft().get_removed_items(user_id) if item_id in removable_ids)
    recommendations = _get_recommendations(run, user_id, model=model, top=top, without_history=removed_ids)
    unedited = _get_recommendations(run, user_id, model=model, top=top, without_history=()) if removed_ids else []
    if not history:
        render_callout("Unknown user: this is the fallback list for someone with no history.", "warning")
    elif len(history) == 1 and run.data.has_short_histories:
        render_callout("Like most users here, this one has a single review, so there is little history to go by.")

    list_column, detail_column = st.columns([3, 2], gap="large")
    with list_column:
        _render_top_items(model, recommendations, unedited)
    with detail_column:
        if history:
            _render_history_panel(user_id, model, history, has_removals=bool(removed_ids))
        if len(recommendations) > 1:
            st.subheader("Why one above another", anchor=False)
            item_ids = item_comparison.select_items(run, user_id, recommendations, unedited or recommendations)
            item_comparison.render_comparison(run, user_id, item_ids, model=model, removed_item_ids=removed_ids)


def render_page() -> None:
    run = get_current_run()
    render_title("Recommend")
    if run.data.can_rank:
        _render_recommendations(run)
    else:
        render_alternatives(run)
