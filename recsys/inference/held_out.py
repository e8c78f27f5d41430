"""A model's predictions for the held-out reviews. They are stored with it, so that metrics and cases need no rerun."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from recsys.core.errors import Message, Remedy
from recsys.core.modes import RANKING, Mode
from recsys.data.dataset import Dataset
from recsys.data.indices import TEST, VALID
from recsys.models.base import Recommender
from recsys.models.inputs import RunContext
from recsys.models.scoring import compute_ratings, compute_target_ranks, get_scorable_indices

# Ranking scores every item for each review. Above this many scores, a sample of the reviews is ranked.
MAX_RANKING_SCORE_COUNT = 1_000_000_000
MIN_RANKING_SAMPLE_SIZE = 10_000

_MISSING_HELD_OUT_CAUSES = {
    "last": "no user has three reviews",
    "random": "there are too few reviews",
    "time": "the reviews have too few different dates",
    "column": "the split column marks every row as train",
}
_FALLBACK_SPLIT_STRATEGIES = {"last": "random", "time": "last"}


def describe_missing_held_out(split_strategy: str) -> Message:
    """Return why `split_strategy` held out no reviews, with another strategy as the remedy if one may succeed."""
    text = f"No rows are held out, so accuracy cannot be measured: {_MISSING_HELD_OUT_CAUSES[split_strategy]}."
    fallback = _FALLBACK_SPLIT_STRATEGIES.get(split_strategy)
    return Message(text, Remedy("set_option", "split", fallback) if fallback else None)


def get_held_out_partition(data: Dataset) -> int:
    """Return TEST, or VALID if the test partition is empty."""
    return TEST if len(data.get_partition_indices(TEST)) else VALID


def get_held_out_indices(context: RunContext, mode: Mode, partition: int | None = None) -> np.ndarray:
    """Return the reviews on which `mode` is evaluated.

    If ranking uses a sample, it is the same for every model and seed, so that comparisons stay paired.

    Args:
        context: The run's data.
        mode: The prediction mode.
        partition: The partition to evaluate. Defaults to `get_held_out_partition`.

    Returns:
        Review indices in ascending order, shape (N,).
    """
    if partition is None:
        partition = get_held_out_partition(context.data)
    review_indices = get_scorable_indices(context, partition, mode)
    if mode != RANKING:
        return review_indices
    sample_size = max(MIN_RANKING_SAMPLE_SIZE, MAX_RANKING_SCORE_COUNT // len(context.data.item_ids))
    return np.sort(np.random.default_rng(0).permutation(review_indices)[:sample_size])


def predict_held_out(
    model: Recommender, partition: int | None = None, modes: Collection[Mode] = ()
) -> tuple[pd.DataFrame, dict[str, float]]:
    """Predict the held-out reviews in each mode.

    Args:
        model: A trained model.
        partition: The partition to predict. Defaults to `get_held_out_partition`.
        modes: The prediction modes. Empty means every mode that the model supports.

    Returns:
        A table with the columns `row` (the review index), `mode` and `value` (a rating, or the target item's rank),
        and diagnostics. For a two-stage ranker they hold `retriever_recall`, the fraction of the target items that
        are among the retrieved candidates.
    """
    tables = []
    diagnostics: dict[str, float] = {}
    for mode in modes or model.capabilities.modes:
        review_indices = get_held_out_indices(model.context, mode, partition)
        predictions = np.empty(0)
        if len(review_indices):
            inputs = model.build_inputs(model.context.data.get_review_pairs(review_indices), mode)
            predictions = compute_target_ranks(model, inputs) if mode == RANKING else compute_ratings(model, inputs)
            if mode == RANKING and model.candidate_count:  # re-ranking keeps the candidates at the top
                diagnostics["retriever_recall"] = float(np.mean(predictions <= model.candidate_count))
        tables.append(pd.DataFrame({"row": review_indices, "mode": mode, "value": predictions.astype(float)}))
    return pd.concat(tables, ignore_index=True), diagnostics
