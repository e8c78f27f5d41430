"""Text areas whose content is stored in the draft, so that it persists across pages and reloads.

Each `text_key` comes from `explain.draft.get_text_key`.
"""

from typing import Any

import streamlit as st

from recsys.ui.session import get_draft, get_view


def _get_widget_key(text_key: str) -> str:
    return f"{get_view()['run']}-{text_key}"  # two runs can hold the same pair


def render_text_area(label: str, text_key: str, default: str = "", **options: Any) -> None:
    texts, widget_key = get_draft().texts, _get_widget_key(text_key)

    def store_text() -> None:
        texts[text_key] = st.session_state[widget_key]
        if texts[text_key] == default:
            del texts[text_key]

    st.session_state.setdefault(widget_key, texts.get(text_key, default))
    # No `max_chars`: the widget would discard a longer paste entirely.
    st.text_area(label, key=widget_key, on_change=store_text, **options)


def has_text_area(text_key: str) -> bool:
    """Return whether the text area is already on screen."""
    return _get_widget_key(text_key) in st.session_state


def get_text(text_key: str) -> str:
    return st.session_state[_get_widget_key(text_key)]


def reset_text_area(text_key: str, default: str = "") -> None:
    get_draft().texts.pop(text_key, None)
    st.session_state[_get_widget_key(text_key)] = default
