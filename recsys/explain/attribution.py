"""Attribution by masking: the effect of an input is the score minus the score without it. It serves any model.

Shapes: B pairs, D sides, S sentences per side, M masks. A slot is an index into one pair's flattened (D * S) sentences.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from math import factorial
from typing import Literal, Protocol

import numpy as np
import torch

from recsys.core import ragged
from recsys.core.modes import RANKING
from recsys.explain.record import GroupAttribution
from recsys.models.base import InputGroup, ModelOutput, Recommender
from recsys.models.inputs import ModelInputs
from recsys.models.masks import InputMask
from recsys.text.segmentation import MAX_SENTENCE_WORDS

InputUnit = Literal["sentences", "topics", "history"]  # the fields of `InputMask` with one entry per element
IndexSets = Sequence[np.ndarray | Sequence[int]]  # each set holds the flat indices that one mask removes

MAX_BATCH_SENTENCES = 16_384  # per `score_masked` call, which infers the topics of all its masks at once
SOURCE_NAME_BY_GROUP: dict[InputGroup, str] = {
    "ids": "ids and factors",
    "sequence": "sequence",
    "topics": "topics",
    "text": "text",
}


class SupportsMaskedScoring(Protocol):
    """The methods of `Recommender` that `compute_removal_effects` calls."""

    def compute_scores(self, inputs: ModelInputs, /) -> np.ndarray: ...

    def score_masked(self, inputs: ModelInputs, mask: InputMask, /) -> np.ndarray: ...


def build_removal_mask(inputs: ModelInputs, unit: InputUnit, index_sets: IndexSets) -> InputMask:
    """Return one mask per index set, which hides those elements of `unit` and keeps all other inputs."""
    mask = InputMask.build_unmasked(inputs, len(index_sets))
    for keep_mask, indices in zip(getattr(mask, unit), index_sets, strict=True):
        keep_mask.flat[np.asarray(indices, int)] = False
    return mask


def build_singleton_sets(indices: np.ndarray) -> list[np.ndarray]:
    """Return the index sets of leave-one-out: one array of shape (1,) per element of `indices`."""
    return list(indices[:, None])


def compute_removal_effects(
    model: SupportsMaskedScoring,
    inputs: ModelInputs,
    index_sets_by_pair: Sequence[IndexSets],
    *,
    unit: InputUnit = "sentences",
    max_batch_sentences: int | None = MAX_BATCH_SENTENCES,
) -> list[np.ndarray]:
    """Compute each pair's score minus its score without each of its index sets. The pairs share batches.

    Args:
        model: The model that scores.
        inputs: A batch of B pairs.
        index_sets_by_pair: For each of the B pairs, the sets to remove. For sentences they hold slots.
        unit: The input that the indices refer to.
        max_batch_sentences: The limit on masks times D * S in one `score_masked` call, or None for a single call.

    Returns:
        For each pair, the unclipped effects, shape (its number of sets,).
    """
    set_counts = [len(index_sets) for index_sets in index_sets_by_pair]
    pair_indices = np.arange(len(inputs)).repeat(set_counts)
    all_sets = [indices for index_sets in index_sets_by_pair for indices in index_sets]
    if max_batch_sentences is None:
        batch_size = len(all_sets)
    else:
        batch_size = max_batch_sentences // inputs.sentence_indices[0].size

    effects = model.compute_scores(inputs)[pair_indices]
    for batch in ragged.iterate_chunks(np.arange(len(all_sets)), max(1, batch_size)):
        mask = build_removal_mask(inputs, unit, [all_sets[index] for index in batch])
        effects[batch] -= model.score_masked(inputs[pair_indices[batch]], mask)
    return np.split(effects, np.cumsum(set_counts)[:-1])


class _MemoizedModel:
    """Scores no mask twice. The cache key is the mask alone, so all `inputs` must be copies of one pair."""

    def __init__(self, model: Recommender) -> None:
        self._model = model
        self._score_by_fingerprint: dict[bytes, float] = {}

    def compute_scores(self, inputs: ModelInputs) -> np.ndarray:
        return self.score_masked(inputs, InputMask.build_unmasked(inputs, len(inputs)))

    def score_masked(self, inputs: ModelInputs, mask: InputMask) -> np.ndarray:
        fingerprints, cache = mask.compute_fingerprints(), self._score_by_fingerprint
        uncached = {fingerprint: index for index, fingerprint in enumerate(fingerprints) if fingerprint not in cache}
        if uncached:
            scores = self._model.score_masked(inputs, mask[list(uncached.values())])
            cache.update(zip(uncached, scores.tolist(), strict=True))
        return np.array([cache[fingerprint] for fingerprint in fingerprints])


class MaskedScorer:
    """Scores one pair with one model under masks, and caches the scores.

    Attributes:
        model: The model that scores.
        inputs: The inputs of the pair (B = 1).
        slots: The slots that hold a sentence, ascending.
        history_slots: The indices into `inputs.history_indices[0]` that hold a review, ascending.
    """

    def __init__(self, model: Recommender, inputs: ModelInputs) -> None:
        self.model = model
        self.inputs = inputs
        self.slots = np.flatnonzero(inputs.sentence_indices >= 0)
        self.history_slots = np.flatnonzero(inputs.history_indices[0] >= 0)
        self._memoized_model = _MemoizedModel(model)

    @cached_property
    def score(self) -> float:
        """The unmasked, unclipped score."""
        return float(self._memoized_model.compute_scores(self.inputs)[0])

    def prefetch_scores(self, index_sets_by_unit: dict[InputUnit, IndexSets]) -> None:
        """Score the Shapley coalitions and these removals in one call, as a call costs as much as dozens of masks."""
        _, coalition_mask = self._build_coalitions()
        masks = [build_removal_mask(self.inputs, unit, index_sets) for unit, index_sets in index_sets_by_unit.items()]
        self._memoized_model.score_masked(self.inputs, InputMask.concatenate([coalition_mask, *masks]))

    def score_removals(self, unit: InputUnit, index_sets: IndexSets) -> np.ndarray:
        """Return the score without each of the M `index_sets`, shape (M,)."""
        return self._memoized_model.score_masked(self.inputs, build_removal_mask(self.inputs, unit, index_sets))

    def compute_effects(self, unit: InputUnit, index_sets: IndexSets) -> np.ndarray:
        """Return `score` minus the score without each of the M `index_sets`, shape (M,)."""
        [effects] = compute_removal_effects(
            self._memoized_model, self.inputs, [index_sets], unit=unit, max_batch_sentences=None
        )
        return effects

    def compute_leave_one_out_effects(self, unit: InputUnit, indices: np.ndarray) -> dict[int, float]:
        """Return the effect of each element of `unit` in `indices`, keyed by its index."""
        effects = self.compute_effects(unit, build_singleton_sets(indices))
        return dict(zip(indices.tolist(), effects.tolist(), strict=True))

    def _build_coalitions(self) -> tuple[np.ndarray, InputMask]:
        """Return all subsets of the model's G input groups, empty set first, as (2 ** G, G) booleans and as masks."""
        groups = self.model.capabilities.input_groups
        coalitions = np.array(list(product((False, True), repeat=len(groups))))
        mask = InputMask.build_unmasked(self.inputs, len(coalitions))
        for group, is_member in zip(groups, coalitions.T, strict=True):
            getattr(mask, group).T[...] = is_member
        return coalitions, mask

    def compute_shapley_values(self, prediction: float) -> list[GroupAttribution]:
        """Compute the exact Shapley values of the model's input groups.

        Args:
            prediction: `score`, clipped to the rating scale unless the mode is ranking.

        Returns:
            The base value, one value per input group and, for a rating, the clipping. They sum to `prediction`.
        """
        groups = self.model.capabilities.input_groups
        coalitions, mask = self._build_coalitions()
        scores = self._memoized_model.score_masked(self.inputs, mask)
        group_count = len(groups)
        ordering_counts = [factorial(size) * factorial(group_count - size - 1) for size in range(group_count)]
        weight_by_size = np.array(ordering_counts) / factorial(group_count)

        sources = [GroupAttribution(name="base", value=scores[0])]
        for group, is_member in zip(groups, coalitions.T, strict=True):
            marginal_contributions = scores[is_member] - scores[~is_member]
            value = weight_by_size[coalitions[~is_member].sum(1)] @ marginal_contributions
            sources.append(GroupAttribution(name=SOURCE_NAME_BY_GROUP[group], value=value))
        if self.inputs.mode != RANKING:
            sources.append(GroupAttribution(name="clipping", value=prediction - self.score))
        return sources

    def compute_word_gradients(self) -> tuple[ModelOutput, np.ndarray | None]:
        """Differentiate the score with respect to a multiplicative gate of 1 on each word.

        Returns:
            The model output, and gradients of shape (D * S, MAX_SENTENCE_WORDS) that approximate the word effects to
            first order. The gradients are None if the model has no word attention.
        """
        word_gate = self.model.to_device(
            np.ones((*self.inputs.sentence_indices.shape, MAX_SENTENCE_WORDS))
        ).requires_grad_()
        with torch.enable_grad():
            output = self.model.score_batch(self.inputs, word_gate)
            if output.word_attention is None:
                return output, None
            (gradient,) = torch.autograd.grad(output.score.sum(), word_gate)
        return output, gradient.flatten(0, 2).cpu().numpy()
