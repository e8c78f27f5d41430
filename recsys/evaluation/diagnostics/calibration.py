"""Calibration: whether the mean true rating matches the predicted rating at each level of prediction."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from recsys.data.dataset import Dataset
from recsys.evaluation.diagnostics.slices import MIN_PAIR_COUNT
from recsys.evaluation.statistics.intervals import estimate_mean

MAX_BIN_COUNT = 10
MIN_MISCALIBRATION = 0.1  # in rating units


@dataclass(frozen=True, eq=False)
class Calibration:
    """Held-out predictions in equal-frequency bins.

    Attributes:
        bins: `pair_count`, the mean `predicted` rating, and the mean `actual` rating with its interval `low` to `high`.
        rating_unit: One step of the rating scale.
    """

    bins: pd.DataFrame
    rating_unit: float

    @property
    def is_conclusive(self) -> bool:
        return bool(self.bins.pair_count.sum() >= MIN_PAIR_COUNT and self.bins.low.notna().any())

    @property
    def absolute_errors(self) -> pd.Series:
        return (self.bins.predicted - self.bins.actual).abs()

    @property
    def expected_calibration_error(self) -> float:
        return float(np.average(self.absolute_errors, weights=self.bins.pair_count))

    @property
    def miscalibrated_bins(self) -> pd.DataFrame:
        """The bins whose error is both significant and at least MIN_MISCALIBRATION, the largest error first."""
        bins = self.bins.assign(error=self.absolute_errors)
        is_significant = (bins.predicted < bins.low) | (bins.predicted > bins.high)
        is_large = bins.error >= MIN_MISCALIBRATION * self.rating_unit
        return bins[is_significant & is_large].sort_values("error", ascending=False, kind="stable")


def compute_calibration(data: Dataset, predictions: pd.Series) -> Calibration:
    """Bin `predictions`, which are predicted ratings indexed by review index."""
    bin_count = int(np.clip(len(predictions) // MIN_PAIR_COUNT, 1, MAX_BIN_COUNT))
    bin_indices = (predictions.rank(method="min") - 1) * bin_count // len(predictions)  # ties stay in one bin
    rows = [
        (len(values), values.mean(), *estimate_mean(data.ratings[values.index], data.user_indices[values.index]))
        for _, values in predictions.groupby(bin_indices)
    ]
    bins = pd.DataFrame(rows, columns=["pair_count", "predicted", "actual", "low", "high"])
    return Calibration(bins, data.rating_unit)
