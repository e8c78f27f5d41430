"""Sentence effects for many reviews, and the subsampling that bounds their cost."""

import numpy as np

from recsys.core.modes import REVIEW_GIVEN
from recsys.explain.attribution import build_singleton_sets, compute_removal_effects
from recsys.models.base import Recommender

# Costs are in sentences scored. A review of n sentences is scored n + 1 times, so its cost is quadratic in n.
MAX_COST = 150_000
MAX_COST_WITH_ENCODER = 600
COST_PER_SCORE = 8  # the overhead of scoring one mask


def _get_input_lengths(model: Recommender, review_indices: np.ndarray) -> np.ndarray:
    """Return the number of sentences that `model` reads of each review."""
    return model.context.corpus.sentence_counts[review_indices].clip(max=model.input_limits.review_sentence_count)


def subsample_within_budget(model: Recommender, review_indices: np.ndarray) -> np.ndarray:
    """Return the largest evenly spaced subset of the (N,) `review_indices` whose effects take about a second."""
    lengths = _get_input_lengths(model, review_indices)
    costs = (lengths + 1) * (lengths + COST_PER_SCORE)
    max_cost = MAX_COST_WITH_ENCODER if model.capabilities.encodes_each_mask else MAX_COST
    for count in range(min(len(review_indices), max_cost // COST_PER_SCORE), 1, -1):
        sample = np.linspace(0, len(review_indices) - 1, count).round().astype(int)
        if costs[sample].sum() <= max_cost:
            return review_indices[sample]
    return review_indices[:1]


def _compute_bucket_effects(model: Recommender, review_indices: np.ndarray) -> dict[int, float]:
    inputs = model.build_inputs(model.context.data.get_review_pairs(review_indices), REVIEW_GIVEN)
    is_sentence = inputs.sentence_indices >= 0
    slot_sets = [build_singleton_sets(np.flatnonzero(review_mask)) for review_mask in is_sentence]
    # `MAX_COST` already bounds the memory, so one call suffices.
    effects = np.concatenate(compute_removal_effects(model, inputs, slot_sets, max_batch_sentences=None))
    return dict(zip(inputs.sentence_indices[is_sentence].tolist(), effects.tolist(), strict=True))


def compute_sentence_effects(model: Recommender, review_indices: np.ndarray) -> dict[int, float]:
    """Compute the leave-one-out effect of each input sentence on the predicted rating of its review.

    Args:
        model: A model that supports the review-given mode.
        review_indices: Reviews that all have text, shape (N,).

    Returns:
        The effects by the sentence's index in the corpus, in the order of `review_indices`.
    """
    # Reviews are bucketed by length, so that little of a batch is padding.
    buckets = np.ceil(2 * np.log2(_get_input_lengths(model, review_indices)))
    effects: dict[int, float] = {}
    for bucket in np.unique(buckets):
        effects |= _compute_bucket_effects(model, review_indices[buckets == bucket])
    sentence_indices = model.context.corpus.get_review_sentences(
        review_indices, model.input_limits.review_sentence_count
    )
    return {index: effects[index] for index in sentence_indices.tolist()}
