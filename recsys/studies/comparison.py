"""A study as one table: each variant's metrics over its seeds, its difference from the full model, and its cost."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from recsys.core.metrics import CUTOFFS, compute_ranking_metrics
from recsys.core.modes import RANKING, SIDES_BY_MODE, Mode, StudyType
from recsys.data.indices import VALID
from recsys.data.splitting import PARTITION_NAMES
from recsys.evaluation.accuracy import compute_mode_metrics
from recsys.evaluation.statistics.significance import compute_differences
from recsys.inference.held_out import get_held_out_partition
from recsys.models.registry import DEFAULT_RANKING_MODEL, DEFAULT_RATING_MODEL, MODELS
from recsys.runs.loaded_run import LoadedRun
from recsys.studies.results import COST_COLUMNS, VariantResult, collect_variant_results

# The first metric of each tuple is the default for significance tests and sorting.
RATING_METRICS = ("rmse", "mae")
RANKING_METRICS = tuple(f"{name}@{cutoff}" for cutoff in CUTOFFS for name in ("ndcg", "hr", "mrr"))

# The values of the `finding` column for a variant that has no significance test.
REFERENCE = "reference"
FAILED = "failed"
PENDING = "not fitted yet"
NO_REFERENCE = "no reference yet"

COLUMNS = (
    *("study", "mode", "variant", "model", "setting", "value", "uses_text", "reconstruction", "split", "rows"),
    *("seeds", *(f"{name}{suffix}" for name in (*RATING_METRICS, *RANKING_METRICS) for suffix in ("", "_sd"))),
    *("reference", "metric", "difference", "low", "high", "p", "p_holm", "p_overall", "finding", *COST_COLUMNS),
    *("failed_seeds", "error"),
)


def get_mode_metrics(mode: str) -> tuple[str, ...]:
    return RANKING_METRICS if mode == RANKING else RATING_METRICS


def get_full_model_name(mode: str) -> str:
    """Return the reference model of every comparison in `mode`."""
    return DEFAULT_RANKING_MODEL if mode == RANKING else DEFAULT_RATING_MODEL


def _compute_metric_terms(metric: str, ratings: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Return each prediction's contribution to `metric`. The terms of RMSE are squared errors.

    Args:
        metric: One of RATING_METRICS or RANKING_METRICS.
        ratings: The true ratings, shape (N,).
        predictions: Ratings or ranks, shape (seeds, N), which is also the shape of the result.
    """
    if metric in RATING_METRICS:
        errors = np.abs(predictions - ratings)
        return errors**2 if metric == "rmse" else errors
    # All ranks past the largest cutoff contribute the same, so the metric is computed for a few distinct ranks only.
    ranks, rank_indices = np.unique(np.minimum(predictions, max(CUTOFFS) + 1), return_inverse=True)
    terms = np.array([compute_ranking_metrics(rank)[metric] for rank in ranks[:, None]])
    return terms[rank_indices.reshape(predictions.shape)]


def _get_initial_finding(result: VariantResult) -> str:
    if result.trials:
        return NO_REFERENCE
    return FAILED if result.errors else PENDING


def _build_variant_row(result: VariantResult) -> dict[str, Any]:
    """Return the columns that do not depend on the other variants."""
    return {
        "mode": result.mode,
        "variant": result.label,
        "model": result.model,
        "setting": result.setting or "",
        "value": str(result.config[result.setting]) if result.setting else "",
        "uses_text": result.uses_text,
        "reconstruction": result.model in MODELS and result.mode in MODELS[result.model].reconstructed_modes,
        "seeds": len(result.trials),
        "finding": _get_initial_finding(result),
        "failed_seeds": len(result.errors),
        "error": " ".join(dict.fromkeys(error.text for error in result.errors)),
        **result.compute_cost(),
    }


def _align_predictions(
    results: Sequence[VariantResult], review_indices: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the N `review_indices` that every trial predicted, and the (seeds, N) predictions by variant label."""
    tables = {result.label: result.build_prediction_table() for result in results if result.trials}
    for table in tables.values():
        review_indices = np.intersect1d(review_indices, table.index, assume_unique=True)
    review_indices = review_indices.astype(int)
    if not len(review_indices):
        return review_indices, {}
    return review_indices, {label: table.loc[review_indices].to_numpy().T for label, table in tables.items()}


def compare_variants(
    run: LoadedRun, results: Sequence[VariantResult], reference: str, metric: str, partition: int
) -> pd.DataFrame:
    """Compare variants on the reviews of `partition` that all of them predicted.

    Args:
        run: The source of the true ratings.
        results: Variants of one mode.
        reference: The label of the variant that the others are tested against.
        metric: The metric that is tested and sorted by.
        partition: VALID or TEST.

    Returns:
        The COLUMNS, with a row for each variant, best first.
    """
    mode = results[0].mode
    review_indices, predictions_by_label = _align_predictions(results, run.data.get_partition_indices(partition))
    ratings = run.data.ratings[review_indices]
    common_columns = {
        "split": PARTITION_NAMES[partition],
        "rows": len(review_indices),
        "reference": reference,
        "metric": metric,
    }
    rows = {result.label: _build_variant_row(result) | common_columns for result in results}
    for label, predictions in predictions_by_label.items():
        seed_metrics = pd.DataFrame([compute_mode_metrics(mode, ratings, values) for values in predictions])
        rows[label] |= seed_metrics.mean().to_dict() | seed_metrics.std().add_suffix("_sd").to_dict()
    if reference in predictions_by_label:
        terms = {
            label: _compute_metric_terms(metric, ratings, values) for label, values in predictions_by_label.items()
        }
        reference_terms = terms.pop(reference)
        families = {result.label: result.test_family for result in results}
        differences = compute_differences(
            reference_terms,
            list(terms.values()),
            run.data.user_indices[review_indices],
            take_root=metric == "rmse",
            lower_is_better=mode != RANKING,
            families=[families[label] for label in terms],
        )
        rows[reference]["finding"] = REFERENCE
        for label, difference in zip(terms, differences.to_dict("records"), strict=True):
            rows[label] |= difference
    table = pd.DataFrame(list(rows.values()), columns=COLUMNS)
    return table.sort_values(metric, ascending=mode != RANKING, kind="stable", ignore_index=True)


def _select_metric(mode: Mode, preferred_metrics: Collection[str]) -> str:
    metrics = get_mode_metrics(mode)
    return next((metric for metric in metrics if metric in preferred_metrics), metrics[0])


def _build_table(
    run: LoadedRun,
    study_type: StudyType,
    is_listed: Callable[[VariantResult], bool],
    preferred_metrics: Collection[str],
) -> pd.DataFrame:
    partition = VALID if study_type == "hyperparameters" else get_held_out_partition(run.data)
    all_results, tables = collect_variant_results(run, study_type), []
    mode: Mode
    for mode in SIDES_BY_MODE:
        mode_results = [result for result in all_results if result.mode == mode]
        listed = {result.label: result for result in mode_results if is_listed(result)}
        if not listed:
            continue
        reference = get_full_model_name(mode)
        # Unlisted members of a listed variant's family are tested too, so its corrected p is the same in every table.
        families = {result.test_family for label, result in listed.items() if label != reference}
        tested = [result for result in mode_results if result.label in listed or result.test_family in families]
        table = compare_variants(run, tested, reference, _select_metric(mode, preferred_metrics), partition)
        if table.rows.any():
            tables.append(table[table.variant.isin(list(listed))].assign(study=study_type))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)


def build_study_table(run: LoadedRun, study_type: StudyType, preferred_metrics: Collection[str] = ()) -> pd.DataFrame:
    """Return the COLUMNS for each variant and mode of a study, or no rows if it was never run.

    Args:
        run: The run with its studies.
        study_type: The study.
        preferred_metrics: The metrics to test and sort by in place of RMSE and NDCG@10.
    """
    return _build_table(run, study_type, lambda result: study_type in result.study_types, preferred_metrics)


def build_leaderboards(run: LoadedRun, preferred_metrics: Collection[str] = ()) -> pd.DataFrame:
    """Return the table that the text benefit and the report are based on, in the form of `build_study_table`.

    It lists the run's models, the baselines study, and any fitted full model or ablation without text.
    """

    def is_listed(result: VariantResult) -> bool:
        if result.model in run.model_names or "baselines" in result.study_types:
            return True
        is_text_ablation = "ablation" in result.study_types and not result.uses_text
        return bool(result.trials) and (is_text_ablation or result.model == get_full_model_name(result.mode))

    return _build_table(run, "baselines", is_listed, preferred_metrics)


def find_pareto_front(table: pd.DataFrame, cost_column: str) -> pd.Series:
    """Return a mask of the rows that cost less than every better row. `table` holds one mode, sorted best first."""
    return table[cost_column] < table[cost_column].astype(float).cummin().shift(fill_value=np.inf)
