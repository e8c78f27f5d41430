"""A model's inputs for a batch of pairs. A mask is an edit of them, so all models handle masks identically.

Shapes: B pairs, D sides, S sentences a side, H history items, K topics. Padding is PADDING_INDEX.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from recsys.core import ragged
from recsys.core.device import to_device
from recsys.core.modes import RANKING, REVIEW_GIVEN, Mode
from recsys.core.ragged import PADDING_INDEX
from recsys.data.dataset import Dataset
from recsys.data.indices import Pairs, VisibilityRule
from recsys.text.cache import CacheContext
from recsys.text.corpus import Corpus
from recsys.text.topics.model import TopicModel

USER_SIDE, ITEM_SIDE = 0, 1  # along dimension D, except in review-given mode
TOPIC_BATCH_SIZE = 1024


@dataclass(frozen=True)
class RunContext:
    """What the models of one run share."""

    data: Dataset
    corpus: Corpus
    topics: TopicModel
    encoder_revisions: dict[str, str]  # by encoder name
    device: torch.device
    seed: int
    cache_context: CacheContext = field(default_factory=CacheContext)
    # Objects that higher packages fit to this corpus on first use, by class. A copy of the context starts empty.
    fitted_helpers: dict[type, Any] = field(default_factory=dict, init=False, compare=False)

    def to_device(self, array: np.ndarray | Tensor) -> Tensor:
        return to_device(array, self.device)


@dataclass(frozen=True, kw_only=True)
class InputLimits:
    """The maximum size of a model's inputs. No limit depends on the target."""

    review_sentence_count: int = 0  # of the review, in review-given mode
    side_sentence_count: int = 0  # of the user's reviews, and of the item's
    sentences_per_review: int = 0  # within a side
    history_length: int = 0  # of the user's sequence


@dataclass(frozen=True, kw_only=True)
class ModelInputs:
    mode: Mode
    pairs: Pairs
    corpus: Corpus  # the run's, or custom text
    sentence_indices: np.ndarray  # (B, D, S)
    topic_distributions: np.ndarray  # (B, K); a topic with probability 0 is masked
    history_indices: np.ndarray  # (B, H) review indices, the latest first
    use_ids: np.ndarray  # (B,)
    use_sequence: np.ndarray  # (B,)

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: Any) -> Self:
        return replace(
            self,
            pairs=self.pairs[index],
            sentence_indices=self.sentence_indices[index],
            topic_distributions=self.topic_distributions[index],
            history_indices=self.history_indices[index],
            use_ids=self.use_ids[index],
            use_sequence=self.use_sequence[index],
        )

    @property
    def sequence_mask(self) -> np.ndarray:
        """Shape (B, H): True for each history item of a pair whose sequence is not masked."""
        return (self.history_indices >= 0) & self.use_sequence[:, None]


def collate_ids(context: RunContext, inputs: ModelInputs, side: int) -> Tensor:
    """Return the user or the item indices of `inputs` on the device, shape (B,).

    An id that is masked, or that has no training review and so no trained embedding, becomes PADDING_INDEX.
    """
    if side == USER_SIDE:
        indices, train_counts = inputs.pairs.user_indices, context.data.user_train_counts
    else:
        indices, train_counts = inputs.pairs.item_indices, context.data.item_train_counts
    return context.to_device(np.where(inputs.use_ids & (train_counts[indices] > 0), indices, PADDING_INDEX))


def collate_history_items(context: RunContext, inputs: ModelInputs) -> Tensor:
    """Return the unmasked history items on the device, shape (B, L): the latest first, padded at the end only."""
    mask = inputs.sequence_mask
    item_indices = context.data.item_indices[inputs.history_indices[mask]]
    return context.to_device(ragged.pad_sequences(item_indices, mask.sum(1)))


def normalize_ratings(data: Dataset, review_indices: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Return the reviews' ratings minus the training mean, in rating units, in the shape of `review_indices`."""
    return (data.ratings[review_indices] - data.mean_rating) / data.rating_unit


def _get_user_visibility_rule(data: Dataset, mode: Mode) -> VisibilityRule:
    visibility = data.visibility

    def get_ranking_mask(review_indices: np.ndarray, target_indices: Any) -> np.ndarray:
        is_input = (target_indices < 0) | visibility.get_input_mask(review_indices, target_indices)
        return visibility.get_history_mask(review_indices, target_indices) & is_input

    return get_ranking_mask if mode == RANKING else visibility.get_input_mask


def get_user_reviews(data: Dataset, mode: Mode, user_index: int, target_index: int) -> np.ndarray:
    """Return the indices of the user's reviews that may be inputs for `target_index`, the latest first."""
    review_indices = data.reviews_by_user[user_index]
    return review_indices[_get_user_visibility_rule(data, mode)(review_indices, target_index)]


def get_item_reviews(data: Dataset, item_index: int, target_index: int) -> np.ndarray:
    """Return the indices of the item's reviews that may be inputs for `target_index`, the latest first."""
    return data.visibility.filter_inputs(data.reviews_by_item[item_index], target_index)


def _select_leading_sentences(
    corpus: Corpus, review_indices: np.ndarray, max_count: int, max_per_review: int
) -> np.ndarray:
    """Return the first sentences of as many of each row's `review_indices` (B, R) as fit in `max_count`: (B, S)."""
    counts = corpus.sentence_counts[review_indices].clip(max=min(max_per_review, max_count))
    counts[review_indices < 0] = 0
    counts[counts.cumsum(1) > max_count] = 0
    sentence_indices = ragged.concatenate_ranges(corpus.first_sentence[review_indices].ravel(), counts.ravel())
    return ragged.pad_sequences(sentence_indices, counts.sum(1))


def _build_documents(context: RunContext, pairs: Pairs, mode: Mode, limits: InputLimits) -> np.ndarray:
    """Return the sentence indices of each pair's user and item, shape (B, 2, S)."""
    data, corpus, max_count = context.data, context.corpus, limits.side_sentence_count

    def require_text(rule: VisibilityRule) -> VisibilityRule:
        return lambda reviews, targets: rule(reviews, targets) & (corpus.sentence_counts[reviews] > 0)

    by_user, by_item = data.text_review_groups
    user_rule = require_text(_get_user_visibility_rule(data, mode))
    item_rule = require_text(data.visibility.get_input_mask)
    targets = pairs.target_indices
    user_reviews = by_user.select_latest(
        pairs.user_indices, targets, user_rule, max_count, before_target=mode == RANKING
    )
    item_reviews = by_item.select_latest(pairs.item_indices, targets, item_rule, max_count, before_target=False)
    return ragged.stack_sides(
        _select_leading_sentences(corpus, user_reviews, max_count, limits.sentences_per_review),
        _select_leading_sentences(corpus, item_reviews, max_count, limits.sentences_per_review),
    )


def build_catalogue_pairs(item_indices: np.ndarray) -> Pairs:
    """Return a pair with no user and no target for each of `item_indices`."""
    return Pairs(np.full(len(item_indices), PADDING_INDEX), item_indices, np.full(len(item_indices), PADDING_INDEX))


def build_item_documents(context: RunContext, item_indices: np.ndarray, limits: InputLimits) -> np.ndarray:
    """Return the sentence indices (N, S) of `item_indices` (N,), for a user who has reviewed none of them."""
    return _build_documents(context, build_catalogue_pairs(item_indices), RANKING, limits)[:, ITEM_SIDE]


def build_model_inputs(
    context: RunContext,
    pairs: Pairs,
    mode: Mode,
    limits: InputLimits,
    *,
    infer_topics: bool,
    custom_corpus: Corpus | None = None,
) -> ModelInputs:
    """Select each pair's inputs under the leak rules.

    Args:
        infer_topics: If False, the topic distributions have shape (B, 0).
        custom_corpus: In review-given mode, one text for each pair, which replaces its stored review.
    """
    data, corpus, pair_count = context.data, custom_corpus or context.corpus, len(pairs)
    if mode == REVIEW_GIVEN:
        review_indices = np.arange(pair_count) if custom_corpus else pairs.target_indices
        max_count = limits.review_sentence_count
        sentence_indices = _select_leading_sentences(corpus, review_indices[:, None], max_count, max_count)[:, None]
    elif limits.side_sentence_count:
        sentence_indices = _build_documents(context, pairs, mode, limits)
    else:
        sentence_indices = np.full((pair_count, 2, 1), PADDING_INDEX)

    topic_distributions = np.zeros((pair_count, context.topics.count if infer_topics else 0), "f4")
    if infer_topics:
        for batch in ragged.iterate_chunks(np.arange(pair_count), TOPIC_BATCH_SIZE):
            topic_distributions[batch] = context.topics.infer_distributions(corpus, sentence_indices[batch])

    history_indices = np.full((pair_count, 1), PADDING_INDEX)
    if limits.history_length and mode == RANKING:
        rule = data.visibility.get_history_mask
        history_indices = data.reviews_by_user.select_latest(
            pairs.user_indices, pairs.target_indices, rule, limits.history_length, before_target=True
        )
    return ModelInputs(
        mode=mode,
        pairs=pairs,
        corpus=corpus,
        sentence_indices=sentence_indices,
        topic_distributions=topic_distributions,
        history_indices=history_indices,
        use_ids=np.ones(pair_count, bool),
        use_sequence=np.ones(pair_count, bool),
    )
