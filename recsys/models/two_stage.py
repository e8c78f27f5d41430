"""Ranking in two stages, for models whose text score depends on the pair: retrieve candidates, then re-rank them.

Shapes: B pairs, N candidates, S sentences a document.
"""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from recsys.core import ragged
from recsys.core.metrics import TOP_K
from recsys.models.base import Ranker
from recsys.models.inputs import InputLimits, ModelInputs, RunContext, build_item_documents
from recsys.models.scoring import compute_ranks, iterate_user_batches, mask_seen_items

RERANK_MARGIN = 1e-3  # between the lowest candidate and the highest other item


class ItemDocuments:
    """The sentence indices of items, padded to the model's limit, for a user who has reviewed none of them."""

    def __init__(self, context: RunContext, limits: InputLimits) -> None:
        self._context, self._limits = context, limits

    def build_documents(self, item_indices: np.ndarray) -> np.ndarray:
        """Return shape (N, S) for `item_indices` (N,)."""
        documents = build_item_documents(self._context, item_indices, self._limits)
        return ragged.pad_to_width(documents, max(1, self._limits.side_sentence_count))

    @cached_property
    def catalogue(self) -> np.ndarray:
        """Shape (item_count, S)."""
        return self.build_documents(np.arange(len(self._context.data.item_ids)))


def merge_rerank_scores(scores: Tensor, candidates: Tensor, rerank_scores: Tensor) -> Tensor:
    """Return the final scores, in which the other items follow the candidates in their retrieval order.

    Args:
        scores: The retrieval scores, shape (B, item_count).
        candidates: Item indices, shape (B, N).
        rerank_scores: What is added to the candidates' retrieval scores, shape (B, N).
    """
    lowered_scores = scores + rerank_scores.amin(1, keepdim=True).clamp(max=0) - RERANK_MARGIN
    return lowered_scores.scatter(1, candidates, scores.gather(1, candidates) + rerank_scores)


class TwoStageRanker(Ranker):
    """If `candidate_count` is None, retrieval is the whole model."""

    @abstractmethod
    def compute_retrieval_scores(self, inputs: ModelInputs) -> Tensor:
        """Return scores that are cheap for the whole catalogue, shape (B, item_count)."""

    def compute_rerank_scores(self, inputs: ModelInputs, candidates: np.ndarray, retrieval_scores: Tensor) -> Tensor:
        """Return what the full model adds to the `retrieval_scores` of the `candidates`. All three are (B, N)."""
        raise NotImplementedError

    @cached_property
    def item_documents(self) -> ItemDocuments:
        return ItemDocuments(self.context, self.input_limits)

    def build_candidate_documents(self, inputs: ModelInputs, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sentence indices of the users (B, 1, S) and of the `candidates` (B, N, S).

        The document of a pair's item comes from `inputs`, so that masks and leak rules apply to it.
        """
        pair_documents = ragged.pad_to_width(inputs.sentence_indices, self.input_limits.side_sentence_count)
        is_target = candidates == inputs.pairs.item_indices[:, None]
        item_indices, inverse = np.unique(candidates, return_inverse=True)
        documents = self.item_documents.build_documents(item_indices)[inverse.reshape(candidates.shape)]
        return pair_documents[:, :1], np.where(is_target[..., None], pair_documents[:, 1:], documents)

    def retrieve_candidates(self, inputs: ModelInputs) -> tuple[Tensor, Tensor]:
        """Return the retrieval scores (B, item_count), with -inf for seen items, and the candidates (B, N)."""
        scores = mask_seen_items(self.context, inputs.pairs, self.compute_retrieval_scores(inputs))
        return scores, scores.topk(min(self.candidate_count or 0, scores.shape[1])).indices

    def iterate_candidates(self, inputs: ModelInputs) -> Iterator[tuple[ModelInputs, Tensor, Tensor]]:
        """Yield each batch of `inputs` with the results of `retrieve_candidates`."""
        for batch_indices in iterate_user_batches(len(inputs), len(self.context.data.item_ids)):
            batch = inputs[batch_indices]
            yield batch, *self.retrieve_candidates(batch)

    def _rerank_candidates(self, inputs: ModelInputs, scores: Tensor, candidates: Tensor) -> Tensor:
        if not self.candidate_count:
            return scores
        retrieval_scores = scores.gather(1, candidates).nan_to_num(neginf=0)
        rerank_scores = self.compute_rerank_scores(inputs, candidates.cpu().numpy(), retrieval_scores)
        return merge_rerank_scores(scores, candidates, rerank_scores)

    def score_catalogue(self, inputs: ModelInputs) -> Tensor:
        return self._rerank_candidates(inputs, *self.retrieve_candidates(inputs))

    @torch.no_grad()
    def score_for_target_rank(self, inputs: ModelInputs) -> Tensor:
        scores, candidates = self.retrieve_candidates(inputs)
        if candidates.shape[1] < TOP_K or inputs.pairs.item_indices[0] in candidates.cpu().numpy():
            return self._rerank_candidates(inputs, scores, candidates)
        # The order of the candidates cannot change the rank of an item below them.
        return merge_rerank_scores(scores, candidates, scores.new_zeros(candidates.shape))

    @torch.no_grad()
    def compute_retrieval_ranks(self, inputs: ModelInputs) -> np.ndarray:
        """Return the rank of each pair's item before re-ranking, shape (B,)."""
        ranks = [
            compute_ranks(self.context, scores.cpu().numpy(), batch.pairs.item_indices)
            for batch, scores, _ in self.iterate_candidates(inputs)
        ]
        return np.concatenate(ranks)
