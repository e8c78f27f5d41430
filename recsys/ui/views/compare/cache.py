"""Study results, cached for all viewers until a study gains a trial."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from recsys.core.modes import STUDY_TYPES, StudyType
from recsys.explain.document import Document
from recsys.reporting.builders.comparison import build_study_document
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.study_store import compute_studies_fingerprint
from recsys.studies.comparison import RANKING_METRICS, RATING_METRICS, build_leaderboards, build_study_table
from recsys.studies.results import VariantResult, collect_variant_results, load_study_results
from recsys.studies.text_benefit import TextBenefitResult, assess_text_benefit
from recsys.ui.cache import compute_run_key


def _compute_studies_key(run: LoadedRun) -> str:
    return compute_run_key(run) + compute_studies_fingerprint(run.path)


STUDY_HASH_FUNCS: dict = {LoadedRun: _compute_studies_key}
DEFAULT_METRICS = (RATING_METRICS[0], RANKING_METRICS[0])


@st.cache_resource(max_entries=10, hash_funcs=STUDY_HASH_FUNCS, show_spinner=False)
def get_variant_results(run: LoadedRun, study_type: StudyType) -> list[VariantResult]:
    """Return every variant that the table of `study_type` can list."""
    return collect_variant_results(run, study_type)


@st.cache_resource(max_entries=10, hash_funcs=STUDY_HASH_FUNCS, show_spinner=False)
def get_study_results(run: LoadedRun, study_type: StudyType) -> list[VariantResult]:
    """Return only the variants of the study itself, fitted or pending."""
    return load_study_results(run, study_type)


def _build_table(run: LoadedRun, study_type: StudyType, metrics: Sequence[str]) -> pd.DataFrame:
    if study_type == "baselines":
        return build_leaderboards(run, metrics)
    return build_study_table(run, study_type, metrics)


@st.cache_resource(max_entries=32, hash_funcs=STUDY_HASH_FUNCS, show_spinner="Comparing…")
def get_study_table(run: LoadedRun, study_type: StudyType, metrics: Sequence[str]) -> pd.DataFrame:
    return _build_table(run, study_type, metrics)


@st.cache_resource(max_entries=4, hash_funcs=STUDY_HASH_FUNCS, show_spinner="Comparing…")
def get_text_benefits(run: LoadedRun) -> list[TextBenefitResult]:
    return assess_text_benefit(run, get_study_table(run, "baselines", DEFAULT_METRICS))


def build_comparison_document(run: LoadedRun, metrics: Sequence[str]) -> Document:
    """Lay out the verdict and every study. A download calls this outside the session, so it uses no cache."""
    tables = [_build_table(run, study_type, metrics) for study_type in STUDY_TYPES]
    non_empty_tables = [table for table in tables if len(table)]
    return build_study_document(run, pd.concat(non_empty_tables or tables, ignore_index=True), assess_text_benefit(run))
