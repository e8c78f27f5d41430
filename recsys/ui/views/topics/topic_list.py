"""The list of topics, beside the selected topic's typical sentences and its rename form."""

from functools import partial

import streamlit as st

from recsys.core.modes import REVIEW_GIVEN
from recsys.explain.topics import TopicOverview, TopicSummary
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.topic_names import MAX_TOPIC_NAME_LENGTH, rename_topic
from recsys.ui.components.errors import catch_user_errors
from recsys.ui.components.html import render_clickable, render_heading
from recsys.ui.session import get_session, open_page


def set_selected_topic(run: LoadedRun, topic_number: int | str) -> None:
    get_session().selected_topics[run.path] = int(topic_number)


@catch_user_errors()
def _render_rename_form(run: LoadedRun, topic: TopicSummary) -> None:
    key = hash((run.path, topic.topic, topic.name))
    with st.form(f"rename-{key}", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        # No max_chars: the widget would discard a longer paste without a message. rename_topic checks the length.
        name = st.text_input(
            "Name",
            topic.name,
            key=f"name-{key}",
            help=f"Up to {MAX_TOPIC_NAME_LENGTH} characters. The name shows on every page and export. "
            "An empty name restores the default.",
        )
        is_submitted = st.form_submit_button("Rename")
    if is_submitted:
        rename_topic(run, topic.topic, name)
        st.rerun()


def _render_topic_details(run: LoadedRun, topic: TopicSummary) -> None:
    render_heading(f"{topic.topic}. {topic.name}", ", ".join(topic.words))
    st.caption("Typical sentences. Click one to open its review in Explain.")
    if sentence_index := render_clickable("typical_sentences", key="typical", sentences=topic.typical):
        sentence = topic.typical[int(sentence_index)]
        open_page("explain", user=sentence.user_id, item=sentence.item_id, mode=REVIEW_GIVEN)
    _render_rename_form(run, topic)


def render_topic_list(run: LoadedRun, overview: TopicOverview) -> int:
    """Render the list and the details, and return the 1-based number of the selected topic."""
    topic_number = min(get_session().selected_topics.get(run.path, 1), len(overview.topics))
    topic = overview.topics[topic_number - 1]
    list_column, detail_column = st.columns(2, gap="large")
    with list_column:
        st.subheader(
            "What the reviews are about",
            help=f"LDA topics. A mean rating is that of {overview.reviews:,} training reviews, each weighted "
            "by the topic's share of it.",
            anchor=False,
        )
        render_clickable(
            "topic_list",
            key="topic-list",
            on_click=partial(set_selected_topic, run),
            overview=overview,
            selected_topic=topic.topic,
            rating_unit=run.data.rating_unit,
        )
    with detail_column, st.container(border=True):
        _render_topic_details(run, topic)
    return topic.topic
