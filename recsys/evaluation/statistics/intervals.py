"""Closed-form confidence intervals, fast enough for every slice of a large test set.

The pairs of one user are not independent, so the user is the sampling unit. Each estimator takes arrays of shape (N,),
with one entry for each pair.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

CONFIDENCE_LEVEL = 0.95
MIN_USER_COUNT = 5


class IntervalEstimate(NamedTuple):
    """A point estimate with its confidence interval. The bounds are NaN below MIN_USER_COUNT users."""

    value: float
    low: float = np.nan
    high: float = np.nan

    @property
    def has_interval(self) -> bool:
        return not np.isnan(self.low)


def _compute_ratio_and_margin(
    numerators: ArrayLike, denominators: ArrayLike, user_indices: ArrayLike, level: float
) -> tuple[float, float]:
    """Return the ratio of two sums and its margin of error, from the delta method's cluster-robust standard error."""
    clusters = np.unique(user_indices, return_inverse=True)[1]
    numerator_sums = np.bincount(clusters, np.asarray(numerators, float))
    denominator_sums = np.bincount(clusters, np.asarray(denominators, float))
    denominator = denominator_sums.sum()
    if not denominator:
        return np.nan, np.nan
    ratio, user_count = numerator_sums.sum() / denominator, len(numerator_sums)
    if user_count < MIN_USER_COUNT:
        return ratio, np.nan
    residuals = numerator_sums - ratio * denominator_sums
    standard_error = np.sqrt((residuals**2).sum() * user_count / (user_count - 1)) / denominator
    return ratio, special.stdtrit(user_count - 1, (1 + level) / 2) * standard_error


def estimate_mean(values: ArrayLike, user_indices: ArrayLike, level: float = CONFIDENCE_LEVEL) -> IntervalEstimate:
    """Estimate the mean of `values`, with a t interval at the confidence `level`."""
    mean, margin = _compute_ratio_and_margin(values, np.ones(np.shape(values)), user_indices, level)
    return IntervalEstimate(mean, mean - margin, mean + margin)


def estimate_ratio(
    numerators: ArrayLike, denominators: ArrayLike, user_indices: ArrayLike, level: float = CONFIDENCE_LEVEL
) -> IntervalEstimate:
    """Estimate the ratio of two sums of non-negative values. The interval is on the log scale, so it stays positive."""
    ratio, margin = _compute_ratio_and_margin(numerators, denominators, user_indices, level)
    factor = np.exp(margin / ratio) if ratio else np.nan
    return IntervalEstimate(ratio, ratio / factor, ratio * factor)


def estimate_rmse(
    squared_errors: ArrayLike, user_indices: ArrayLike, level: float = CONFIDENCE_LEVEL
) -> IntervalEstimate:
    """Estimate the square root of the mean of `squared_errors`."""
    mean_squared_error = estimate_ratio(squared_errors, np.ones(np.shape(squared_errors)), user_indices, level)
    return IntervalEstimate(*np.sqrt(mean_squared_error))


def estimate_proportion(hits: ArrayLike, user_indices: ArrayLike, level: float = CONFIDENCE_LEVEL) -> IntervalEstimate:
    """Estimate the mean of binary `hits`, with each user counted once.

    The interval is Wilson's, which has a positive width even if there is no hit.
    """
    proportion, user_count = float(np.mean(np.asarray(hits, float))), len(np.unique(user_indices))
    if user_count < MIN_USER_COUNT:
        return IntervalEstimate(proportion)
    correction = special.ndtri((1 + level) / 2) ** 2 / user_count  # z² / n
    center = proportion + correction / 2
    margin = np.sqrt(correction * proportion * (1 - proportion) + correction**2 / 4)
    low, high = (center - margin) / (1 + correction), (center + margin) / (1 + correction)
    return IntervalEstimate(proportion, max(0, low), min(1, high))
