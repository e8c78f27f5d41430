"""The run's topics: their ratings, typical sentences, map and names, and a user's and an item's profile."""

from collections.abc import Mapping
from functools import partial

import pandas as pd
import streamlit as st

from recsys.data.anonymous import is_anonymous
from recsys.explain.topics import TopicOverview, build_topic_overview
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.cache import RUN_HASH_FUNCS
from recsys.ui.components.charts import render_chart
from recsys.ui.components.html import render_callout
from recsys.ui.components.layout import render_title
from recsys.ui.components.selectors import select_pair
from recsys.ui.queries import compute_item_topic_profile, compute_user_topic_profile
from recsys.ui.session import get_current_run, resolve_pair
from recsys.ui.views.topics import charts, ldavis, topic_list

_get_overview = st.cache_resource(max_entries=8, hash_funcs=RUN_HASH_FUNCS, show_spinner="Reading the topics…")(
    build_topic_overview
)


def _render_profiles(run: LoadedRun, overview: TopicOverview) -> None:
    user_id, _ = resolve_pair(run)
    is_identified = run.data.has_histories and not is_anonymous(pd.Index([user_id]))[0]
    user_noun = "user" if is_identified else "review"
    st.subheader(f"A {user_noun}'s and an item's topics", help="The mean topic shares of their reviews.", anchor=False)
    user_id, item_id = select_pair(run)
    user_profile, item_profile = compute_user_topic_profile(run, user_id), compute_item_topic_profile(run, item_id)
    for noun, profile in [(user_noun, user_profile), ("item", item_profile)]:
        if profile is None:
            render_callout(f"This run has no review text for this {noun}, so there is no profile.")
    figure = charts.build_profile_figure(overview, user_profile, item_profile, user_noun)
    render_chart(figure, 110 + 32 * len(overview.topics), "profiles")


def _render_coherence(coherence_by_count: Mapping[int, float], topic_count: int) -> None:
    st.subheader(f"Why {topic_count} topics", help="The c_v coherence of each LDA fit.", anchor=False)
    if len(coherence_by_count) <= 1:
        st.caption(f"Training tried only this count. Its coherence is {coherence_by_count[topic_count]:.2f}.")
        return
    st.caption("Coherence is higher when a topic's top words occur together. The best count was kept.")
    render_chart(charts.build_coherence_figure(coherence_by_count, topic_count), 340, "coherence")
    if topic_count == max(coherence_by_count):
        st.caption(
            "That is the most that were tried. To try more, train a run on the Data page with a settings file "
            f"that says `topics.most = {2 * topic_count}`."
        )


def render_page() -> None:
    run = get_current_run()
    render_title("Topics")
    overview = _get_overview(run)
    if not overview.topics:
        render_callout(
            "This run has no topics, because its reviews have too little text. Its ratings and recommendations "
            "still work. To get topics, train a run on the Data page and choose its “Review text” column."
        )
        return
    selected_topic = topic_list.render_topic_list(run, overview)
    st.subheader("Topic map", help="pyLDAvis. A lower λ favours the words that only this topic uses.", anchor=False)
    st.caption(
        "Topics that use like words lie close together. Click a circle to select its topic above, or point at a word."
    )
    map_container = st.container()

    profile_column, coherence_column = st.columns([3, 2], gap="large")
    with profile_column:
        _render_profiles(run, overview)
    with coherence_column:
        topic_model = run.context.topics
        _render_coherence(topic_model.coherence, topic_model.topic_count)

    # The map is rendered last, so that its first computation does not delay the rest.
    with map_container, st.spinner("Drawing the map…"):
        ldavis.render_map(run, selected_topic, partial(topic_list.set_selected_topic, run))
