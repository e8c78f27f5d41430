"""Explanation quality metrics with their targets, and the precomputation of a run's diagnostics."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, Protocol, get_args

import pandas as pd

from recsys.core.modes import RANKING, Mode
from recsys.core.progress import create_progress_bar
from recsys.data.dataset import Dataset
from recsys.evaluation.diagnostics.cache import DIAGNOSIS_DIRECTORY, SAMPLE_PAIR_COUNT, CachedDiagnostic
from recsys.evaluation.diagnostics.coverage import build_top_k_diagnostic
from recsys.evaluation.diagnostics.faithfulness import build_sentence_diagnostic, build_word_diagnostic
from recsys.evaluation.diagnostics.leakage import build_leakage_diagnostic
from recsys.evaluation.diagnostics.plausibility import build_planted_diagnostic, build_reason_diagnostic
from recsys.evaluation.diagnostics.seed_stability import build_seed_diagnostic
from recsys.evaluation.diagnostics.slices import build_topic_diagnostic
from recsys.evaluation.statistics.intervals import IntervalEstimate, estimate_mean, estimate_proportion, estimate_ratio
from recsys.explain.record import Verdict
from recsys.runs.loaded_run import LoadedRun

MetricType = Literal[
    "sentence_removal", "word_removal", "planted_sentence", "reason_overlap", "rank_correlation", "top_overlap"
]
Assessment = Literal["reaches_target", "inconclusive", "above_chance", "not_above_chance"]

ATTRIBUTION_METHODS = ("attention", "effect")
WORD_REMOVAL_TARGETS = {"attention": 2.0, "effect": 3.0}
RANKING_SENTENCE_REMOVAL_TARGET = 1.5
PLANTED_SENTENCE_TARGET = 0.9
REASON_OVERLAP_TARGET = 1.2


@dataclass(frozen=True, kw_only=True)
class DiagnosticMetric:
    """One measure of explanation quality over a sample of held-out pairs.

    Attributes:
        method: The attribution method that is measured, or "reasons".
        chance_value: The expected value of a random selection.
        target: The value that a good explanation reaches, if one is defined.
        ratio_terms: The mean of the method and that of a random selection, if `estimate` is their ratio.
    """

    metric_type: MetricType
    method: str
    estimate: IntervalEstimate
    pair_count: int
    chance_value: float
    target: float | None = None
    ratio_terms: tuple[float, float] | None = None

    @property
    def assessment(self) -> Assessment:
        if self.target is not None and self.estimate.value >= self.target:
            return "reaches_target"
        if not self.estimate.has_interval:
            return "inconclusive"
        return "above_chance" if self.estimate.low > self.chance_value else "not_above_chance"


def _select_measured_pairs(data: Dataset, table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return the rows of `table` that have a value in `column`, with their `user_index`."""
    if column not in table:
        return pd.DataFrame()
    pairs = table.dropna(subset=column)
    return pairs.assign(user_index=data.user_indices[pairs.row])


def _build_ratio_metric(
    metric_type: MetricType, pairs: pd.DataFrame, method: str, target: float | None
) -> DiagnosticMetric:
    return DiagnosticMetric(
        metric_type=metric_type,
        method=method,
        estimate=estimate_ratio(pairs[method], pairs.random, pairs.user_index),
        pair_count=len(pairs),
        chance_value=1,
        target=target,
        ratio_terms=(pairs[method].mean(), pairs.random.mean()),
    )


def _build_sentence_metrics(data: Dataset, mode: Mode, table: pd.DataFrame) -> Iterator[DiagnosticMetric]:
    for method in ATTRIBUTION_METHODS:
        if len(pairs := _select_measured_pairs(data, table, method)):
            target = RANKING_SENTENCE_REMOVAL_TARGET if (mode, method) == (RANKING, "attention") else None
            yield _build_ratio_metric("sentence_removal", pairs, method, target)


def _build_word_metrics(data: Dataset, mode: Mode, table: pd.DataFrame) -> Iterator[DiagnosticMetric]:
    for method in ATTRIBUTION_METHODS:
        if len(pairs := _select_measured_pairs(data, table, method)):
            yield _build_ratio_metric("word_removal", pairs, method, WORD_REMOVAL_TARGETS[method])


def _build_planted_metrics(data: Dataset, mode: Mode, table: pd.DataFrame) -> Iterator[DiagnosticMetric]:
    for method in ATTRIBUTION_METHODS:
        if len(pairs := _select_measured_pairs(data, table, method)):
            yield DiagnosticMetric(
                metric_type="planted_sentence",
                method=method,
                estimate=estimate_proportion(pairs[method], pairs.user_index),
                pair_count=len(pairs),
                chance_value=pairs.random.mean(),
                target=PLANTED_SENTENCE_TARGET,
            )


def _build_reason_metrics(data: Dataset, mode: Mode, table: pd.DataFrame) -> Iterator[DiagnosticMetric]:
    if len(pairs := _select_measured_pairs(data, table, "reasons")):
        yield _build_ratio_metric("reason_overlap", pairs, "reasons", REASON_OVERLAP_TARGET)


def _build_seed_metrics(data: Dataset, mode: Mode, table: pd.DataFrame) -> Iterator[DiagnosticMetric]:
    for method in ATTRIBUTION_METHODS:
        if len(pairs := _select_measured_pairs(data, table, f"{method}_order")):
            yield DiagnosticMetric(
                metric_type="rank_correlation",
                method=method,
                estimate=estimate_mean(pairs[f"{method}_order"], pairs.user_index),
                pair_count=len(pairs),
                chance_value=0,
            )
            yield DiagnosticMetric(
                metric_type="top_overlap",
                method=method,
                estimate=estimate_mean(pairs[f"{method}_top"], pairs.user_index),
                pair_count=len(pairs),
                chance_value=pairs.random.mean(),
            )


# Each function summarizes the table of the diagnostic that has its key.
METRIC_BUILDERS: dict[str, Callable[[Dataset, Mode, pd.DataFrame], Iterator[DiagnosticMetric]]] = {
    "sentences": _build_sentence_metrics,
    "words": _build_word_metrics,
    "planted": _build_planted_metrics,
    "reasons": _build_reason_metrics,
    "seeds": _build_seed_metrics,
}


def list_explanation_diagnostics(
    run: LoadedRun, model_name: str, mode: Mode, pair_count: int = SAMPLE_PAIR_COUNT
) -> dict[str, CachedDiagnostic]:
    """Return the diagnostics that apply to the model in `mode`, by their keys in METRIC_BUILDERS."""
    if not run.get_capabilities(model_name).reads_text:
        return {}
    diagnostics = {
        "sentences": build_sentence_diagnostic(run, model_name, mode, pair_count),
        "words": build_word_diagnostic(run, model_name, mode, pair_count),
        "planted": build_planted_diagnostic(run, model_name, mode),
        "reasons": build_reason_diagnostic(run, model_name, mode, pair_count),
        "seeds": build_seed_diagnostic(run, model_name, mode, pair_count),
    }
    return {key: diagnostic for key, diagnostic in diagnostics.items() if diagnostic}


def compute_verdict_fractions(sentence_table: pd.DataFrame) -> dict[str, float]:
    """Return the fraction of pairs with each faithfulness verdict. A model without sentence attention has none."""
    if sentence_table.empty:
        return {}
    fractions = sentence_table.verdict.value_counts(normalize=True)
    return {verdict: fractions[verdict] for verdict in get_args(Verdict) if verdict in fractions}


def _list_run_diagnostics(run: LoadedRun) -> Iterator[CachedDiagnostic]:
    if topic_diagnostic := build_topic_diagnostic(run):
        yield topic_diagnostic
    for model_name in run.model_names:
        for mode in run.get_capabilities(model_name).modes:
            yield build_leakage_diagnostic(run, model_name, mode)
            yield from list_explanation_diagnostics(run, model_name, mode).values()
            if mode == RANKING:
                yield build_top_k_diagnostic(run, model_name)


def _delete_stale_diagnostics(run: LoadedRun) -> None:
    current_names = {*run.manifest.stages.values(), *(variant.key for variant, _ in run.list_study_models().values())}
    for directory in (run.path / DIAGNOSIS_DIRECTORY).glob("*"):
        if directory.name not in current_names:
            shutil.rmtree(directory, ignore_errors=True)


class PublicRun(Protocol):
    """`recsys.Run`, which this package cannot import."""

    loaded: LoadedRun


def precompute(run: PublicRun) -> None:
    """Compute and store every diagnostic of the Diagnose page, for each model and mode.

    The stored diagnostics of models that have since been replaced are deleted.

    Args:
        run: The result of `recsys.load` or `recsys.train`.
    """
    diagnostics = list(_list_run_diagnostics(run.loaded))
    with create_progress_bar("diagnosing", len(diagnostics), "measure") as progress_bar:
        for diagnostic in diagnostics:
            diagnostic.load_or_compute()
            progress_bar.update()
    _delete_stale_diagnostics(run.loaded)
