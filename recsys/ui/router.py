"""The script that Streamlit runs for every page: navigation, the run selector and error handling."""

# ruff: noqa: E402

import streamlit as st

from recsys.ui.startup import wait_for_startup

wait_for_startup()

from recsys.ui import links
from recsys.ui.components.errors import catch_user_errors
from recsys.ui.components.html import render_page_assets
from recsys.ui.components.sidebar import render_run_details, render_run_selector
from recsys.ui.preload import import_lazy_libraries, pause_preloading, preload_run
from recsys.ui.session import get_current_run, get_page_path

PAGE_ICONS = {
    "explain": ":material/ink_highlighter:",
    "recommend": ":material/format_list_numbered:",
    "cases": ":material/bookmarks:",
    "topics": ":material/bubble_chart:",
    "items": ":material/inventory_2:",
    "compare": ":material/leaderboard:",
    "diagnose": ":material/troubleshoot:",
    "data": ":material/upload_file:",
}

st.set_page_config(page_title="ReviewLens", page_icon="🔍", layout="wide", initial_sidebar_state=250)
page = st.navigation(
    [
        st.Page(get_page_path(name), title=name.title(), icon=icon, default=name == "explain")
        for name, icon in PAGE_ICONS.items()
    ]
)
render_page_assets()
links.read_url(page.url_path)
render_run_selector()

if page.url_path:  # the home page needs none of them, and must not wait
    import_lazy_libraries()

run = None
with pause_preloading(), catch_user_errors():
    if page.url_path != "data":  # it needs no run, so it works when the selected one is damaged
        run = get_current_run()
        with st.container():
            links.resolve_link(run)
        render_run_details(run)
    links.write_url(run)  # before the page too, since a reload can interrupt it
    page.run()
    if run:
        preload_run(run)
links.write_url(run)
