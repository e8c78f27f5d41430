"""The title bar and the tabs of a page."""

from collections.abc import Callable, Mapping

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from recsys.ui.session import get_session


def render_title(text: str) -> DeltaGenerator:
    """Render the title, and return the container to its right for the page's actions."""
    title_bar = st.container(horizontal=True, vertical_alignment="center", key="title")
    title_bar.title(text, anchor=False)
    return title_bar


def render_tabs(key: str, panels: Mapping[str, Callable[[], None]]) -> None:
    """Render tabs and call only the open one's panel. The open tab persists across pages, and is in the URL."""
    session = get_session()
    previous_name = session.open_tabs.get(key, st.query_params.get("tab"))
    requested_name = session.requested_tabs.pop(key, None) or st.session_state.get(key, previous_name)
    if requested_name in panels and requested_name != st.session_state.get(key):
        st.session_state[key] = requested_name
    tabs = st.tabs(list(panels), key=key, on_change="rerun")
    for tab, (name, render_panel) in zip(tabs, panels.items(), strict=True):
        if tab.open:
            session.open_tabs[key] = name
            if st.query_params.get("tab") != name:
                st.query_params["tab"] = name
            with tab:
                render_panel()


def has_tabs(key: str) -> bool:
    """Return whether the tabs are already on screen, which is False when their page has just been opened."""
    return key in st.session_state


def request_tab(key: str, name: str) -> None:
    """Open the tab `name` at the next `render_tabs` with this `key`."""
    get_session().requested_tabs[key] = name
