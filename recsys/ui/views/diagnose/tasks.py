"""Diagnostics that run on request in a server thread, so that they outlive a rerun, a page change and a session."""

import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path

import pandas as pd
import streamlit as st

from recsys.core.errors import UserError
from recsys.evaluation.diagnostics.cache import CachedDiagnostic
from recsys.ui.components.errors import format_page_message
from recsys.ui.components.html import render_callout
from recsys.ui.preload import pause_preloading

REFRESH_SECONDS = 1


class DiagnosticTask(threading.Thread):
    """Computes and stores one diagnostic. Cancellation takes effect after the current batch."""

    def __init__(self, diagnostic: CachedDiagnostic) -> None:
        super().__init__(name="diagnostic", daemon=True)
        self._diagnostic = diagnostic
        self.completed_fraction = 0.0
        self.error: Exception | None = None
        self.cancelled = threading.Event()

    @property
    def is_active(self) -> bool:
        return self.is_alive() and not self.cancelled.is_set()

    def _report_progress(self, fraction: float) -> None:
        if self.cancelled.is_set():
            raise CancelledError
        self.completed_fraction = fraction

    def run(self) -> None:
        try:
            with pause_preloading(), suppress(CancelledError):
                self._diagnostic.load_or_compute(self._report_progress)
        except Exception as error:
            self.error = error
        finally:
            del self._diagnostic  # releases the run and its models


_TASKS: dict[Path, DiagnosticTask] = {}  # by result path, for all viewers
_TASKS_LOCK = threading.Lock()


def _start_task(diagnostic: CachedDiagnostic) -> None:
    with _TASKS_LOCK:
        task = _TASKS.get(diagnostic.path)
        if task is None or not task.is_active:
            _TASKS[diagnostic.path] = task = DiagnosticTask(diagnostic)
            task.start()


@st.fragment(run_every=REFRESH_SECONDS)
def _render_progress(task: DiagnosticTask, key: str) -> None:
    if not task.is_active:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.progress(task.completed_fraction, "Testing the held-out pairs. It goes on if you leave this page.")
        st.button("Cancel", key=f"cancel-{key}", on_click=task.cancelled.set)


def load_on_request(diagnostic: CachedDiagnostic, key: str) -> pd.DataFrame | None:
    """Return the stored table. Until there is one, render the task's progress or a button that starts it."""
    task = _TASKS.get(diagnostic.path)
    if task and task.is_active:
        _render_progress(task, key)
        return None
    if (table := diagnostic.load_cached()) is not None:
        return table
    if task and isinstance(task.error, UserError):
        render_callout(format_page_message(task.error.message), "warning")
    elif task and task.error:
        st.exception(task.error)
    st.caption("This reads hundreds of shortened reviews again, which can take minutes. The result is kept.")
    st.button(
        "Run this test", key=f"measure-{key}", icon=":material/play_arrow:", on_click=_start_task, args=(diagnostic,)
    )
    return None
