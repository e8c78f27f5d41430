"""Server startup: torch and pandas load in the background while the browser starts. It imports nothing large."""

import gc
import json
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import streamlit as st

from recsys.core.imports import import_without_gc
from recsys.ui.preload import PRELOADER

# The frontend modules of Streamlit that the first page needs. The browser would fetch each on its first use.
PREFETCHED_WIDGETS = ("Selectbox", "ButtonGroup", "Metric", "BidiComponent", "TextArea", "Button", "PlotlyChart")
WAIT_POLICY_VARIABLE = "OMP_WAIT_POLICY"


@contextmanager
def use_passive_wait_policy() -> Iterator[None]:
    """Make OpenMP threads sleep while they wait, unless the user has set a policy.

    By default torch's threads spin, which slows an explanation severalfold on cores shared with the browser.
    OpenMP reads the variable as it loads. It is removed after the block, so that training jobs do not inherit it.
    """
    was_set = WAIT_POLICY_VARIABLE in os.environ
    os.environ.setdefault(WAIT_POLICY_VARIABLE, "PASSIVE")
    try:
        yield
    finally:
        if not was_set:
            del os.environ[WAIT_POLICY_VARIABLE]


def _import_application() -> None:
    with use_passive_wait_policy():
        import_without_gc("recsys.ui.session")
    gc.freeze()  # the libraries are never freed, and a collection that scans them takes as long as a click


@asynccontextmanager
async def manage_lifespan(_: object) -> AsyncIterator[None]:
    PRELOADER.submit_startup(_import_application)
    yield


def wait_for_startup() -> None:
    """Block until the background import has ended, while the browser fetches its widgets.

    Call it before importing anything large. If that import has failed, the caller's own import reports the error.
    """
    placeholder = st.empty()
    if not PRELOADER.is_starting:
        return
    script_directory = Path(st.__file__).parent / "static" / "static" / "js"
    urls = [
        f"./static/js/{path.name}" for widget in PREFETCHED_WIDGETS for path in script_directory.glob(f"{widget}.*.js")
    ]
    with placeholder.container():
        st.caption("Starting…")
        st.html(f"<script>{json.dumps(urls)}.forEach((url) => import(url))</script>", unsafe_allow_javascript=True)
        PRELOADER.wait_for_startup()
    placeholder.empty()
