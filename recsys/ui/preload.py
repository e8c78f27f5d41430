"""Background loading of the libraries and models that later pages need. This module imports nothing large."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

from recsys.core.imports import import_without_gc

if TYPE_CHECKING:
    from recsys.runs.loaded_run import LoadedRun

Step = Callable[[], object]

# The libraries that pages import on first use. If two threads import these concurrently, one import can fail.
LAZY_LIBRARIES = (
    "altair",
    "scipy.stats",
    "gensim.parsing.porter",
    "pyLDAvis",
    "scipy.cluster.hierarchy",
    "sklearn.preprocessing",
)
IDLE_SECONDS = 1.5  # about how long the browser renders after a page's script has ended
GIL_SWITCH_SECONDS = 2e-4


@contextmanager
def _shorten_switch_interval() -> Iterator[None]:
    """At the default interval, a page would wait 5 ms for the GIL after each of its many small tensor operations."""
    previous_interval = sys.getswitchinterval()
    sys.setswitchinterval(GIL_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(previous_interval)


class Preloader:
    """Runs loading steps in one background thread, starting each only when no page has run for `idle_seconds`.

    A step's exception is not reported here: the page that needs the result repeats the work and reports it.
    """

    def __init__(self, idle_seconds: float = IDLE_SECONDS) -> None:
        self._idle_seconds = idle_seconds
        self._executor = ThreadPoolExecutor(1)
        self._import_lock = threading.Lock()
        self._startup: Future | None = None
        self._pausing_thread_ids: set[int] = set()
        self._was_paused = threading.Event()
        self._is_flushing = threading.Event()

    def submit_startup(self, step: Step) -> None:
        """Run `step` in the background without waiting for idle time."""
        self._startup = self._executor.submit(_shorten_switch_interval()(step))

    @property
    def is_starting(self) -> bool:
        return self._startup is not None and not self._startup.done()

    def wait_for_startup(self) -> None:
        if self._startup:
            wait([self._startup])

    def submit_steps(self, list_steps: Callable[[], Iterable[Step]]) -> Future:
        """Queue the steps that `list_steps` returns. It is called in the background too, since it may be slow."""
        return self._executor.submit(self._run_steps, list_steps)

    def _run_steps(self, list_steps: Callable[[], Iterable[Step]]) -> None:
        for step in list_steps():
            self._wait_until_idle()
            with _shorten_switch_interval():
                step()

    def _wait_until_idle(self) -> None:
        while (self._pausing_thread_ids or self._was_paused.is_set()) and not self._is_flushing.is_set():
            self._was_paused.clear()
            self._is_flushing.wait(self._idle_seconds)

    @contextmanager
    def pause(self) -> Iterator[None]:
        """Start no step during the block. It would slow the page, which also imports libraries for typed text."""
        self._pausing_thread_ids.add(threading.get_ident())
        try:
            yield
        finally:
            self._was_paused.set()
            self._pausing_thread_ids.discard(threading.get_ident())

    def flush_steps(self) -> None:
        """Run all queued steps without waiting for idle time, and block until they have finished."""
        self._is_flushing.set()
        self._executor.submit(self._is_flushing.clear).result()

    def import_library(self, name: str) -> None:
        with self._import_lock:
            import_without_gc(name)

    def wait_for_import(self) -> None:
        """Block while another thread is in `import_library`."""
        with self._import_lock:
            pass


PRELOADER = Preloader()


def pause_preloading() -> AbstractContextManager[None]:
    return PRELOADER.pause()


def finish_preloading() -> None:
    PRELOADER.flush_steps()


def import_lazy_libraries() -> None:
    for library in LAZY_LIBRARIES:
        PRELOADER.import_library(library)


def _list_run_steps(run: "LoadedRun") -> list[Step]:
    from recsys.explain.items.embeddings import get_stem_embeddings

    steps: list[Step] = [partial(PRELOADER.import_library, library) for library in LAZY_LIBRARIES]
    if run.context.topics.topic_count:
        steps.append(partial(get_stem_embeddings, run.context))
    return steps + [run.get_model(name).preload_encoder for name in run.model_names]


@st.cache_resource(max_entries=4, show_spinner=False)
def _submit_run_steps(path: Path, stages: dict[str, str], _run: "LoadedRun") -> Future:
    return PRELOADER.submit_steps(partial(_list_run_steps, _run))


def preload_run(run: "LoadedRun") -> None:
    """Queue the loading of what other pages need for `run`, once for all viewers."""
    _submit_run_steps(run.path, run.manifest.stages, run)
