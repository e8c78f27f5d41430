"""Results that all viewers share through Streamlit's resource cache."""

from pathlib import Path

import streamlit as st

from recsys.core.device import select_device
from recsys.core.io import compute_fingerprint
from recsys.evaluation.case_selection import select_example_pair
from recsys.explain.explainer import ExplanationRequest, explain_pair
from recsys.explain.record import Explanation
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.topic_names import load_topic_names


@st.cache_resource(max_entries=4, show_spinner="Opening the run…")
def load_cached_run(path: Path, manifest_json: str) -> LoadedRun:
    """Load the run at `path`. `manifest_json` is only a cache key, so that a retrained run is loaded again."""
    return LoadedRun(path, select_device(None))


def compute_run_key(run: LoadedRun) -> str:
    """Hash what a cached result depends on: the run's path, stages and topic names."""
    return compute_fingerprint(str(run.path), run.manifest.stages, load_topic_names(run))


RUN_HASH_FUNCS: dict = {LoadedRun: compute_run_key}  # `hash_funcs` for Streamlit's caches


@st.cache_resource(max_entries=8, hash_funcs=RUN_HASH_FUNCS, show_spinner=False)
def get_example_pair(run: LoadedRun) -> tuple[str, str]:
    return select_example_pair(run)


@st.cache_resource(max_entries=64, hash_funcs=RUN_HASH_FUNCS, show_spinner=False)
def get_explanation(run: LoadedRun, request: ExplanationRequest) -> Explanation:
    return explain_pair(run, request)
