"""Ratings and ranks from any model, for validation, evaluation and serving. B is the number of pairs."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from recsys.core import ragged
from recsys.core.modes import REVIEW_GIVEN, Mode
from recsys.data.indices import Pairs
from recsys.models.base import Recommender
from recsys.models.inputs import ModelInputs, RunContext

USER_BATCH_SIZE = 128
MAX_BATCH_SCORES = 4_000_000  # in memory at once, so a batch has fewer users in a large catalogue
MAX_VALIDATION_PAIRS = 5000  # a larger validation set is sampled


def get_scorable_indices(context: RunContext, partition: int, mode: Mode) -> np.ndarray:
    """Return the indices of the reviews in `partition` that `mode` can score. Review-given mode needs a sentence."""
    review_indices = context.data.get_partition_indices(partition)
    if mode == REVIEW_GIVEN:
        return review_indices[context.corpus.sentence_counts[review_indices] > 0]
    return review_indices


def compute_ratings(model: Recommender, inputs: ModelInputs) -> np.ndarray:
    """Return the predicted ratings, clipped to the rating scale, shape (B,)."""
    return model.compute_scores(inputs).clip(*model.context.data.scale)


def mask_seen_items(context: RunContext, pairs: Pairs, scores: Tensor) -> Tensor:
    """Return a copy of `scores` (B, item_count) with -inf for the items that each user is known to have reviewed."""
    scores = scores.clone()
    scores[context.data.visibility.get_seen_items(pairs)] = -torch.inf
    return scores


@lru_cache(maxsize=8)
def _get_tie_break_order(seed: int, item_count: int) -> np.ndarray:
    """A seeded permutation breaks ties, so that constant scores rank at chance."""
    return np.random.default_rng(seed).permutation(item_count).astype(np.int32)


def iterate_user_batches(user_count: int, item_count: int, max_scores: int = MAX_BATCH_SCORES) -> Iterator[np.ndarray]:
    """Yield `range(user_count)` in batches that have about `max_scores` catalogue scores at most."""
    return ragged.iterate_chunks(np.arange(user_count), min(USER_BATCH_SIZE, 1 + max_scores // item_count))


@torch.no_grad()
def score_unseen_items(
    context: RunContext, inputs: ModelInputs, score_catalogue: Callable[[ModelInputs], Tensor]
) -> np.ndarray:
    """Return `score_catalogue(inputs)`, shape (B, item_count), with -inf for each user's seen items."""
    return mask_seen_items(context, inputs.pairs, score_catalogue(inputs)).cpu().numpy()


def iterate_catalogue_scores(model: Recommender, inputs: ModelInputs) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, batch by batch, indices into `inputs` (b,) and their `score_unseen_items` (b, item_count)."""
    for batch_indices in iterate_user_batches(len(inputs), len(model.context.data.item_ids)):
        yield batch_indices, score_unseen_items(model.context, inputs[batch_indices], model.score_catalogue)


def compute_ranks(context: RunContext, scores: np.ndarray, target_items: np.ndarray) -> np.ndarray:
    """Return the 1-based rank of each target item, shape (B,).

    Args:
        context: Its seed determines the item permutation that breaks ties.
        scores: Shape (B, item_count); higher is better, and -inf excludes an item.
        target_items: Item indices, shape (B,).
    """
    tie_order = _get_tie_break_order(context.seed, scores.shape[1])

    def count_higher_ranked(row: np.ndarray, item: int) -> int:
        is_higher = ~(row <= row[item])  # a NaN counts against the target
        return int(np.count_nonzero(is_higher | ((row == row[item]) & (tie_order < tie_order[item]))))

    # One row at a time stays in the processor's cache.
    counts = (count_higher_ranked(row, item) for row, item in zip(scores, target_items, strict=True))
    return 1 + np.fromiter(counts, int)


def compute_target_ranks(model: Recommender, inputs: ModelInputs) -> np.ndarray:
    """Return the rank of each pair's item among the items that its user has not reviewed, shape (B,)."""
    ranks = [
        compute_ranks(model.context, scores, inputs.pairs.item_indices[batch_indices])
        for batch_indices, scores in iterate_catalogue_scores(model, inputs)
    ]
    return np.concatenate(ranks)


def select_top_items(context: RunContext, scores: np.ndarray, top: int) -> np.ndarray:
    """Return at most `top` item indices in the order of `compute_ranks`, for one user's `scores` (item_count,)."""
    count = min(top, len(scores))
    threshold = np.partition(scores, -count)[-count]
    item_indices = np.flatnonzero((scores >= threshold) & np.isfinite(scores))
    tie_order = _get_tie_break_order(context.seed, len(scores))
    return item_indices[np.lexsort((tie_order[item_indices], -scores[item_indices]))][:top]
