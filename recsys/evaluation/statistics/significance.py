"""Significance of the difference between two models: a paired bootstrap, a paired t-test and Holm's correction.

The rows of one user are not independent, so the user is the sampling unit.
"""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse, special

from recsys.core.ragged import ceil_div
from recsys.evaluation.statistics.intervals import CONFIDENCE_LEVEL, MIN_USER_COUNT

Finding = Literal["better", "worse", "no measurable difference", "too few users"]

ALPHA = round(1 - CONFIDENCE_LEVEL, 12)
RESAMPLE_COUNT = 2000
MAX_DRAWS_PER_BATCH = 2_000_000  # bounds the memory of the bootstrap
MAX_RESAMPLING_UNITS = (
    5000  # more users are pooled into this many resampling units, which are independent because users are
)
ROUNDING_DECIMALS = 12  # without rounding, floating-point error would separate identical models


def apply_holm_correction(p_values: np.ndarray) -> np.ndarray:
    """Return the p-values of one family of tests, shape (T,), adjusted by Holm's step-down method."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1)


def _compute_t_test_p_value(differences: np.ndarray) -> float:
    """Test two-sidedly for a mean of zero. Unlike scipy's test, this is defined when the variance is zero."""
    standard_error = differences.std(ddof=1) / math.sqrt(len(differences))
    if not standard_error:
        return 0.0 if differences.any() else 1.0
    return 2 * special.stdtr(len(differences) - 1, -abs(differences.mean()) / standard_error)


def _build_grouping_matrix(group_indices: np.ndarray) -> sparse.csr_array:
    """Return the (groups, N) matrix that sums N rows by their `group_indices`."""
    row_count = len(group_indices)
    return sparse.csr_array((np.ones(row_count), (group_indices, np.arange(row_count))))


def _bootstrap_users(term_sums: np.ndarray, row_counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Resample the users with replacement.

    Args:
        term_sums: Each user's sum of metric terms in each trial, shape (users, trials).
        row_counts: Each user's number of rows, shape (users,).
        rng: The source of the resamples.

    Returns:
        Each trial's mean term in each resample, shape (RESAMPLE_COUNT, trials).
    """
    unit_count = min(len(row_counts), MAX_RESAMPLING_UNITS)
    grouping = _build_grouping_matrix(np.arange(len(row_counts)) % unit_count)
    term_sums, row_counts = grouping @ term_sums, grouping @ row_counts
    batch_count = min(RESAMPLE_COUNT, ceil_div(RESAMPLE_COUNT * unit_count, MAX_DRAWS_PER_BATCH))
    means = []
    for batch in np.array_split(np.arange(RESAMPLE_COUNT), batch_count):
        # The offsets give each resample its own bins, so one bincount serves the whole batch.
        draws = rng.integers(unit_count, size=(len(batch), unit_count)) + unit_count * np.arange(len(batch))[:, None]
        weights = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(float)
        means.append(weights @ term_sums / (weights @ row_counts)[:, None])
    return np.concatenate(means)


def _add_seed_variance(resamples: np.ndarray, reference_resamples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Average a model's resamples over its seeds, and add the sampling error of that average.

    A few seeds estimate their variance poorly, so the error is drawn from Student's t instead of being resampled.

    Args:
        resamples: The model's metric, shape (RESAMPLE_COUNT, seeds).
        reference_resamples: The reference's metric. A model with one seed is assumed to have its seed variance.
        rng: The source of the errors.

    Returns:
        Shape (RESAMPLE_COUNT,).
    """
    seed_count = resamples.shape[1]
    seed_means = (resamples if seed_count > 1 else reference_resamples).mean(0)
    standard_error = seed_means.std(ddof=1) / math.sqrt(seed_count) if len(seed_means) > 1 else 0.0
    return resamples.mean(1) + standard_error * rng.standard_t(max(1, len(seed_means) - 1), len(resamples))


def _compute_percentile_interval(differences: np.ndarray) -> tuple[float, float, float]:
    """Return the bounds and a p-value, which is below ALPHA exactly when the interval excludes zero."""
    differences = np.sort(differences.round(ROUNDING_DECIMALS))
    tail_count = round(len(differences) * ALPHA / 2)
    p_value = min(1, 2 * min(np.mean(differences <= 0), np.mean(differences >= 0)))
    return differences[tail_count - 1], differences[-tail_count], p_value


def _classify_difference(upper_bound: float, p_value: float, lower_is_better: bool) -> Finding:
    if math.isnan(p_value):
        return "too few users"
    if p_value >= ALPHA:
        return "no measurable difference"
    return "better" if (upper_bound < 0) == lower_is_better else "worse"


def compute_differences(
    reference: np.ndarray,
    candidates: Sequence[np.ndarray],
    user_indices: np.ndarray,
    *,
    take_root: bool = False,
    lower_is_better: bool,
    families: Sequence[str] = (),
) -> pd.DataFrame:
    """Test each candidate model against the reference. An interval does not depend on the other candidates.

    Args:
        reference: The reference model's metric terms, shape (seeds, N). A seed's metric is the mean of its terms.
        candidates: The terms of each other model on the same N rows. The number of seeds may differ.
        user_indices: The user of each row, shape (N,).
        take_root: Whether the metric is the square root of the mean, as RMSE is.
        lower_is_better: The direction of the metric.
        families: Each candidate's family of tests for Holm's correction. By default there is one family.

    Returns:
        A row for each candidate: `difference` (candidate minus reference), its bootstrap interval `low` to `high`,
        the t-test's `p` and `p_holm`, `p_overall` (the larger of `p_holm` and the interval's p-value), and the
        `finding`, whose significance `p_overall` alone decides.
    """
    models, exponent = [reference, *candidates], 0.5 if take_root else 1
    clusters = np.unique(user_indices, return_inverse=True)[1]
    row_counts = np.bincount(clusters)
    term_sums = _build_grouping_matrix(clusters) @ np.concatenate(models).T  # (users, trials)
    model_offsets = np.cumsum([len(terms) for terms in models])[:-1]

    metrics = np.array([(terms.mean(1) ** exponent).mean() for terms in models])
    table = pd.DataFrame({"difference": metrics[1:] - metrics[0]})
    table[["low", "high", "p", "p_holm", "p_overall"]] = np.nan
    if len(row_counts) >= MIN_USER_COUNT and candidates:
        resamples = _bootstrap_users(term_sums, row_counts, np.random.default_rng(0)) ** exponent
        reference_resamples, *candidate_resamples = np.split(resamples, model_offsets, axis=1)
        reference_metric = _add_seed_variance(reference_resamples, reference_resamples, np.random.default_rng(1))
        intervals = []
        for model_resamples in candidate_resamples:
            candidate_metric = _add_seed_variance(model_resamples, reference_resamples, np.random.default_rng(2))
            intervals.append(_compute_percentile_interval(candidate_metric - reference_metric))
        table["low"], table["high"], interval_p_values = np.transpose(intervals)

        reference_sums, *candidate_sums = (sums.mean(1) for sums in np.split(term_sums, model_offsets, axis=1))
        table["p"] = [
            _compute_t_test_p_value((sums - reference_sums).round(ROUNDING_DECIMALS)) for sums in candidate_sums
        ]
        p_values_by_family = table.p.groupby(np.array(families or ["" for _ in candidates]))
        table["p_holm"] = p_values_by_family.transform(lambda p_values: apply_holm_correction(p_values.to_numpy()))
        table["p_overall"] = np.maximum(table.p_holm, interval_p_values)
    table["finding"] = [_classify_difference(row.high, row.p_overall, lower_is_better) for row in table.itertuples()]
    return table
