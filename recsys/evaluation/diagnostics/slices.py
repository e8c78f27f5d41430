"""Error analysis: a model's held-out metric in slices of the data, compared with the run's simplest model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from recsys.core.metrics import TOP_K
from recsys.core.modes import HISTORY_ONLY, RANKING, Mode
from recsys.data.dataset import Dataset
from recsys.evaluation.accuracy import load_predictions
from recsys.evaluation.case_selection import MAX_COLD_START_REVIEWS
from recsys.evaluation.diagnostics.cache import CachedDiagnostic
from recsys.evaluation.statistics.intervals import (
    CONFIDENCE_LEVEL,
    IntervalEstimate,
    estimate_mean,
    estimate_proportion,
    estimate_rmse,
)
from recsys.inference.held_out import get_held_out_indices
from recsys.runs.config_resolution import TOPICS_STAGE
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.topic_names import load_topic_names

COUNT_QUANTILES = (0.25, 0.5, 0.75, 0.9)
MAX_RATING_LEVELS = 11  # ratings with more distinct values are rounded to whole rating units
MIN_PAIR_COUNT = 20  # a smaller slice is listed but not tested
WORST_PAIR_COUNT = 8
TOPIC_BATCH_SIZE = 1024
NO_TOPIC = -1

Dimension = Literal["user_activity", "item_popularity", "cold_start", "true_rating", "review_length", "topic"]
Category = Literal["new_item", "new_user", "cold_user_and_item", "cold_item", "cold_user", "warm", "no_topic", "all"]


@dataclass(frozen=True)
class CountRange:
    """Inclusive bounds on a number of training reviews or of words."""

    low: int
    high: int


@dataclass(frozen=True)
class RatingLevel:
    rating: float
    is_rounded: bool


@dataclass(frozen=True)
class Topic:
    number: int  # from 1
    name: str


SliceKey = CountRange | RatingLevel | Topic | Category
SliceMasks = Iterator[tuple[SliceKey, np.ndarray]]  # each mask has an entry for each held-out pair


@dataclass(frozen=True, eq=False, kw_only=True)
class Slice:
    """A subset of the held-out pairs.

    Attributes:
        dimension: None for the slice of all pairs.
        key: What the pairs have in common in `dimension`.
        metric: RMSE, or the hit rate at TOP_K in ranking mode.
        baseline_metric: The baseline's metric on the same pairs.
        is_weak: Whether the model is significantly worse here than on the other pairs.
        is_behind_baseline: Whether the model is significantly worse here than the baseline.
        worst_predictions: Those with the largest errors or ranks, indexed by review index.
    """

    dimension: Dimension | None
    key: SliceKey
    review_indices: np.ndarray
    metric: IntervalEstimate
    baseline_metric: float | None
    is_weak: bool
    is_behind_baseline: bool
    worst_predictions: pd.Series

    @property
    def pair_count(self) -> int:
        return len(self.review_indices)

    @property
    def has_enough_pairs(self) -> bool:
        return self.pair_count >= MIN_PAIR_COUNT

    def overlaps(self, other: "Slice") -> bool:
        """Return whether at least half of the smaller slice's pairs are in both slices."""
        common_count = np.isin(self.review_indices, other.review_indices).sum()
        return bool(common_count >= min(self.pair_count, other.pair_count) / 2)


@dataclass(frozen=True, kw_only=True)
class ErrorAnalysis:
    """The slices of one model in one mode. `baseline_name` is the result of `select_baseline`."""

    model_name: str
    mode: Mode
    baseline_name: str | None
    overall: Slice
    slices: list[Slice]

    @property
    def dimensions(self) -> list[Dimension]:
        return list(dict.fromkeys(data_slice.dimension for data_slice in self.slices if data_slice.dimension))

    def get_slices(self, dimension: Dimension | None) -> list[Slice]:
        return [data_slice for data_slice in self.slices if data_slice.dimension == dimension]

    def _get_severity(self, data_slice: Slice) -> float:
        """Return a value that is larger for a worse metric."""
        return -data_slice.metric.value if self.mode == RANKING else data_slice.metric.value

    def select_worst_slice(self, slices: Sequence[Slice]) -> Slice:
        """Return the slice with the worst metric, preferring weak slices and then those with enough pairs."""

        def get_sort_key(data_slice: Slice) -> tuple[bool, bool, float, int]:
            severity = self._get_severity(data_slice)
            return data_slice.is_weak, data_slice.has_enough_pairs, severity, data_slice.pair_count

        return max(slices, key=get_sort_key)

    def select_main_weaknesses(self) -> list[Slice]:
        """Return up to two weak slices: the worst, and the worst of another dimension that does not overlap it.

        Rare ratings are hard for every model, so the worst slice alone is often uninformative.
        """
        weak_slices = [data_slice for data_slice in self.slices if data_slice.is_weak]
        if not weak_slices:
            return []
        worst = self.select_worst_slice(weak_slices)
        distinct = [other for other in weak_slices if other.dimension != worst.dimension and not other.overlaps(worst)]
        return [worst, self.select_worst_slice(distinct)] if distinct else [worst]

    def find_worse_slice(self, data_slice: Slice) -> Slice | None:
        """Return the worst slice in the dimension of `data_slice`, significant or not, if its metric is worse."""
        worst = max(self.get_slices(data_slice.dimension), key=self._get_severity)
        return worst if self._get_severity(worst) > self._get_severity(data_slice) else None

    def list_slices_behind_baseline(self) -> list[Slice]:
        """Return the slices on which the baseline is significantly better, the largest difference first."""
        slices = [data_slice for data_slice in self.slices if data_slice.is_behind_baseline]
        return sorted(slices, key=lambda data_slice: -abs(data_slice.metric.value - (data_slice.baseline_metric or 0)))


def select_baseline(run: LoadedRun, model_name: str, mode: Mode) -> tuple[str, Mode] | None:
    """Return the run's simplest ranking or history-only model with its mode, or None if those are the arguments."""
    baseline_mode: Mode = RANKING if mode == RANKING else HISTORY_ONLY
    baseline = run.list_models(baseline_mode)[-1], baseline_mode
    return None if baseline == (model_name, mode) else baseline


def build_topic_diagnostic(run: LoadedRun) -> CachedDiagnostic | None:
    """Record the dominant `topic` of each held-out review, or NO_TOPIC. Return None if the run has no topics."""
    corpus, topics = run.context.corpus, run.context.topics
    if not topics.topic_count:
        return None

    def measure_batch(review_indices: np.ndarray) -> pd.DataFrame:
        distributions = topics.infer_distributions(corpus, corpus.build_documents(review_indices))
        dominant_topics = np.where(distributions.any(1), distributions.argmax(1), NO_TOPIC)
        return pd.DataFrame({"row": review_indices, "topic": dominant_topics})

    return CachedDiagnostic(
        run=run,
        stage=TOPICS_STAGE,
        name="main-topics",
        select_indices=lambda: get_held_out_indices(run.context, HISTORY_ONLY),
        measure_batch=measure_batch,
        batch_size=TOPIC_BATCH_SIZE,
    )


def _slice_by_count(counts: np.ndarray) -> SliceMasks:
    """Slice at the COUNT_QUANTILES. Equal counts stay in one slice."""
    edges = np.unique([-1, *np.quantile(counts, COUNT_QUANTILES, method="lower"), counts.max()])
    for low, high in pairwise(edges):
        mask = (counts > low) & (counts <= high)
        yield CountRange(int(counts[mask].min()), int(high)), mask


def _slice_by_cold_start(user_counts: np.ndarray, item_counts: np.ndarray) -> SliceMasks:
    is_cold_user, is_cold_item = user_counts <= MAX_COLD_START_REVIEWS, item_counts <= MAX_COLD_START_REVIEWS
    conditions: dict[Category, np.ndarray] = {
        "new_item": item_counts == 0,
        "new_user": user_counts == 0,
        "cold_user_and_item": is_cold_user & is_cold_item,
        "cold_item": is_cold_item,
        "cold_user": is_cold_user,
        "warm": ~is_cold_user,
    }
    first_matches = np.argmax(list(conditions.values()), axis=0)
    for index, category in enumerate(conditions):
        yield category, first_matches == index


def _slice_by_rating(data: Dataset, ratings: np.ndarray) -> SliceMasks:
    is_rounded = len(np.unique(ratings)) > MAX_RATING_LEVELS
    if is_rounded:
        ratings = data.scale[0] + data.rating_unit * ((ratings - data.scale[0]) / data.rating_unit).round()
    for rating in np.unique(ratings):
        yield RatingLevel(float(rating), is_rounded), ratings == rating


def _slice_by_topic(topic_indices: np.ndarray, topic_names: Sequence[str]) -> SliceMasks:
    for index, name in enumerate(topic_names):
        yield Topic(index + 1, name), topic_indices == index
    yield "no_topic", topic_indices == NO_TOPIC


def _list_dimensions(run: LoadedRun, review_indices: np.ndarray) -> Iterator[tuple[Dimension, SliceMasks]]:
    data = run.data
    user_counts = data.user_train_counts[data.user_indices[review_indices]]
    item_counts = data.item_train_counts[data.item_indices[review_indices]]
    if data.has_histories:
        yield "user_activity", _slice_by_count(user_counts)
    if not data.has_one_item:
        yield "item_popularity", _slice_by_count(item_counts)
    if data.has_histories:
        yield "cold_start", _slice_by_cold_start(user_counts, item_counts)
    yield "true_rating", _slice_by_rating(data, data.ratings[review_indices])
    if (word_counts := run.context.corpus.text_lengths[review_indices]).any():
        yield "review_length", _slice_by_count(word_counts)
    if diagnostic := build_topic_diagnostic(run):
        topic_indices = diagnostic.load_or_compute().set_index("row").topic[review_indices].to_numpy()
        yield "topic", _slice_by_topic(topic_indices, load_topic_names(run))


def _compute_losses(data: Dataset, mode: Mode, predictions: pd.Series) -> np.ndarray:
    """Return the squared errors, or in ranking mode 1 for a miss and 0 for a hit, shape (N,)."""
    losses = predictions > TOP_K if mode == RANKING else (predictions - data.ratings[predictions.index]) ** 2
    return losses.to_numpy(float)


def _estimate_metric(mode: Mode, losses: np.ndarray, user_indices: np.ndarray) -> IntervalEstimate:
    return estimate_proportion(1 - losses, user_indices) if mode == RANKING else estimate_rmse(losses, user_indices)


def analyze_errors(run: LoadedRun, model_name: str, mode: Mode, predictions: pd.Series) -> ErrorAnalysis:
    """Slice a model's held-out predictions along every dimension that the run's data supports.

    Args:
        run: The source of the data and of the baseline's predictions.
        model_name: The model that made `predictions`.
        mode: The prediction mode.
        predictions: Ratings or ranks indexed by review index, as from `load_predictions`. Must not be empty.
    """
    data, review_indices = run.data, predictions.index.to_numpy()
    baseline = select_baseline(run, model_name, mode)
    losses, baseline_losses = _compute_losses(data, mode, predictions), None
    if baseline:
        baseline_losses = _compute_losses(data, mode, load_predictions(run, *baseline)[review_indices])
    severities = predictions.to_numpy() if mode == RANKING else losses
    definitions = [
        (dimension, key, mask)
        for dimension, masks in _list_dimensions(run, review_indices)
        for key, mask in masks
        if mask.any()
    ]
    level = 1 - (1 - CONFIDENCE_LEVEL) / len(definitions)  # Bonferroni: each slice is one test
    estimate_loss = estimate_proportion if mode == RANKING else estimate_mean

    def build_slice(dimension: Dimension | None, key: SliceKey, mask: np.ndarray) -> Slice:
        user_indices, has_enough_pairs = data.user_indices[review_indices[mask]], mask.sum() >= MIN_PAIR_COUNT
        is_weak, is_behind_baseline, baseline_metric = False, False, None
        if has_enough_pairs and not mask.all():
            is_weak = bool(estimate_loss(losses[mask], user_indices, level).low > losses[~mask].mean())
        if baseline_losses is not None:
            baseline_metric = _estimate_metric(mode, baseline_losses[mask], user_indices).value
            # A constant beats any rating model on the ratings nearest the mean, so those slices are not tested.
            if has_enough_pairs and (mode == RANKING or dimension != "true_rating"):
                is_behind_baseline = bool(estimate_mean((losses - baseline_losses)[mask], user_indices, level).low > 0)
        return Slice(
            dimension=dimension,
            key=key,
            review_indices=review_indices[mask],
            metric=_estimate_metric(mode, losses[mask], user_indices),
            baseline_metric=baseline_metric,
            is_weak=is_weak,
            is_behind_baseline=is_behind_baseline,
            worst_predictions=predictions[mask].iloc[np.argsort(-severities[mask], kind="stable")[:WORST_PAIR_COUNT]],
        )

    return ErrorAnalysis(
        model_name=model_name,
        mode=mode,
        baseline_name=baseline[0] if baseline else None,
        overall=build_slice(None, "all", np.ones(len(review_indices), bool)),
        slices=[build_slice(*definition) for definition in definitions],
    )
