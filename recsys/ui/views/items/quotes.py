"""An item's sentences: search results, and quotes by theme or by effect."""

from typing import Any

import streamlit as st

from recsys.core.modes import REVIEW_GIVEN
from recsys.core.ragged import ceil_div
from recsys.explain.items.schema import ItemAnalysis
from recsys.explain.items.search import Query
from recsys.reporting.builders.item_findings import (
    DIRECTION_COLORS,
    DIRECTION_HEADINGS,
    SENTENCE_EFFECT_MEANING,
    THEME_EFFECT_MEANING,
    UNTHEMED_HEADING,
    select_strongest_sentences,
)
from recsys.ui.components.html import render_clickable
from recsys.ui.session import open_page

PAGE_SIZE = 100
THEME_ORDER, EFFECT_ORDER = "By theme", "Strongest first"


def _render_quotes(analysis: ItemAnalysis, template: str, key: str, **values: Any) -> None:
    """Render `template`. A click on a quote opens its review in Explain."""
    if sentence_index := render_clickable(template, key=key, analysis=analysis, **values):
        user_id = analysis.sentences[int(sentence_index)].user_id
        open_page("explain", user=user_id, item=analysis.item_id, model=analysis.model, mode=REVIEW_GIVEN)


def _render_paginated_quotes(
    analysis: ItemAnalysis, key: str, sentence_indices: list[int], query: Query | None = None
) -> None:
    page_count, page_number = ceil_div(len(sentence_indices), PAGE_SIZE), 1
    if page_count > 1:
        page_key = f"page-{key}-{hash(tuple(sentence_indices))}"  # so that another result starts at page 1
        page_number = st.pagination(page_count, key=page_key, persist_state="session")
    page_indices = sentence_indices[(page_number - 1) * PAGE_SIZE : page_number * PAGE_SIZE]
    _render_quotes(analysis, "quote_list", key, sentence_indices=page_indices, query=query)


def _render_search_results(analysis: ItemAnalysis, search_text: str) -> None:
    query = Query(search_text)
    if not query.patterns:
        return
    if sentence_indices := analysis.search(search_text):
        st.caption(f"Found in {len(sentence_indices):,} of {len(analysis.sentences):,} sentences, the strongest first.")
        _render_paginated_quotes(analysis, "matches", sentence_indices, query)
    else:
        st.caption("No sentence holds all of these words.")


def _render_directions(analysis: ItemAnalysis, order: str | None) -> None:
    st.caption(
        "Orange sinks the rating and blue lifts it. A quote's number is its effect on its own review; a "
        "theme's is the mean over all the reviews read. Click a quote to open its review in Explain."
    )
    columns = st.container(key="themes").columns(2, gap="medium")
    for column, (direction, heading) in zip(columns, DIRECTION_HEADINGS.items(), strict=True):
        with column:
            st.subheader(heading, help=f"{THEME_EFFECT_MEANING} {SENTENCE_EFFECT_MEANING}", anchor=False)
            sentence_indices = []
            if order == EFFECT_ORDER:
                sentence_indices = select_strongest_sentences(analysis, direction, len(analysis.sentences))
            if sentence_indices:
                _render_paginated_quotes(analysis, direction, sentence_indices)
            else:
                color = DIRECTION_COLORS[direction]
                _render_quotes(
                    analysis, "themes", direction, direction=direction, color=color, unthemed_title=UNTHEMED_HEADING
                )


def render_quotes_panel(analysis: ItemAnalysis) -> None:
    with st.container(horizontal=True):
        search_text = st.text_input(
            "Search the sentences",
            placeholder='Search the sentences for words or a "quoted phrase"',
            icon=":material/search:",
            label_visibility="collapsed",
            key="search-sentences",
            persist_state="session",  # never bound to the URL: the text may quote a user
        )
        order = st.segmented_control(
            "Order of the quotes",
            [THEME_ORDER, EFFECT_ORDER],
            default=THEME_ORDER,
            required=True,
            label_visibility="collapsed",
            key="quote-order",
            persist_state="session",
        )
    _render_search_results(analysis, search_text)
    _render_directions(analysis, order)
