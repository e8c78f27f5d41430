"""The pretrained factors and the losses of DLUR. B is the number of pairs in a batch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from recsys.core import metrics
from recsys.data.dataset import Dataset
from recsys.models.dlur.config import DlurConfig
from recsys.models.features.factorization import fit_implicit_factors_by_fold, fit_rating_factors_by_fold
from recsys.models.features.folds import FOLD_COUNT
from recsys.models.features.sparse import build_interaction_matrix
from recsys.models.inputs import ITEM_SIDE, USER_SIDE, ModelInputs, RunContext
from recsys.models.losses import InBatchNegatives, compute_bpr_loss, compute_in_chunks, compute_sampled_softmax_loss
from recsys.models.scoring import compute_ranks
from recsys.models.two_stage import TwoStageRanker, merge_rerank_scores

TEXT_WEIGHTS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
TEXT_WEIGHT_DECAY = 0.01
TEXT_EMA_EPOCHS = 0.2


def fit_item_factors(config: DlurConfig, data: Dataset, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rating factors and the implicit factors, each of shape (FOLD_COUNT + 1, item_count, size).

    Entry f excludes the users of fold f, and the last excludes no one.
    """
    rating_factors = np.zeros((FOLD_COUNT + 1, len(data.item_ids), config.factors), "f4")
    implicit_factors = np.zeros((FOLD_COUNT + 1, len(data.item_ids), 0), "f4")
    if config.use_ratings:
        rating_factors = fit_rating_factors_by_fold(data, config.factors, config.factor_penalty, seed)
    if config.use_sequence and config.implicit_factors:
        implicit_factors = fit_implicit_factors_by_fold(data, config.implicit_factors, seed)
    return rating_factors, implicit_factors


def build_text_config(config: DlurConfig) -> DlurConfig:
    """Return `config` with the training hyperparameters of the text factors."""
    overrides = {
        "epochs": config.text_epochs,
        "samples_per_epoch": config.text_samples_per_epoch,
        "batch_size": config.text_batch_size,
        "learning_rate": config.text_learning_rate,
        "weight_decay": TEXT_WEIGHT_DECAY,
        "ema_epochs": TEXT_EMA_EPOCHS,
    }
    return config.model_copy(update=overrides)


def group_hard_negatives(scores: np.ndarray, negative_count: int) -> np.ndarray:
    """Order a batch so that each run of `1 + negative_count` pairs scores each other's items highly.

    Args:
        scores: Each pair's user against each pair's item, shape (B, B).

    Returns:
        A permutation of the batch, shape (B,).
    """
    centered_scores = scores - scores.mean(1, keepdims=True)
    mutual_scores = centered_scores + centered_scores.T
    remaining, order = np.arange(len(scores)), []
    while len(remaining):
        anchor, candidates = remaining[0], remaining[1:]
        candidates = candidates[np.argsort(-mutual_scores[anchor, candidates], kind="stable")]
        order += [anchor, *candidates[:negative_count]]
        remaining = np.sort(candidates[negative_count:])
    return np.array(order)


@dataclass(frozen=True, kw_only=True)
class DlurLosses:
    """The losses of a batch of training pairs. Both scoring functions must be out of fold.

    Attributes:
        score_items: Takes inputs and sorted item indices (N,), and returns the retrieval scores (B, N).
        score_documents: Takes the sentence indices of users (G, N, S) and of items (G, N, S), and the users (G, N)
            whose reviews of those items are the targets. Returns the text scores (G, N, N). None with no text.
    """

    context: RunContext
    negative_count: int
    score_items: Callable[[ModelInputs, np.ndarray], Tensor]
    score_documents: Callable[[np.ndarray, np.ndarray, np.ndarray], Tensor] | None

    @cached_property
    def _interactions(self) -> sparse.csr_array:
        return build_interaction_matrix(self.context.data, bool)

    def compute_retrieval_loss(self, inputs: ModelInputs) -> Tensor:
        """Return the softmax loss over the items that each user has not reviewed."""
        # Each user's items are looked up once: one user may have most of the batch, and thousands of items.
        user_indices, inverse = np.unique(inputs.pairs.user_indices, return_inverse=True)
        return compute_sampled_softmax_loss(
            self.context.data,
            inputs.pairs.item_indices,
            lambda item_indices: self.score_items(inputs, item_indices),
            lambda item_indices: self._interactions[user_indices][:, item_indices].toarray()[inverse],
        )

    def _score_batch_items(self, inputs: ModelInputs, micro_batch_size: int) -> Tensor:
        """Return the retrieval score of each pair's user for each pair's item, shape (B, B)."""
        item_indices, inverse = np.unique(inputs.pairs.item_indices, return_inverse=True)
        scores = compute_in_chunks(
            lambda rows: self.score_items(inputs[rows], item_indices),
            len(inputs),
            micro_batch_size,
            self.context.device,
        )
        return scores[:, self.context.to_device(inverse)]

    def _score_text(self, inputs: ModelInputs, negatives: InBatchNegatives, micro_batch_size: int) -> Tensor:
        """Return the text scores in the layout of `negatives.candidate_indices`."""
        score_documents = self.score_documents
        if score_documents is None:
            return self.context.to_device(np.zeros(negatives.item_indices.shape))

        def score_groups(groups: np.ndarray) -> Tensor:
            documents, user_indices = inputs.sentence_indices[groups], inputs.pairs.user_indices[groups]
            return score_documents(documents[:, :, USER_SIDE], documents[:, :, ITEM_SIDE], user_indices)

        return negatives.compute_scores(score_groups, micro_batch_size, self.context.device)

    def compute_joint_loss(self, inputs: ModelInputs, micro_batch_size: int) -> Tensor:
        """Eq. 20: the BPR loss of the retrieval score plus the text score."""
        to_device = self.context.to_device
        negatives = InBatchNegatives(self.context.data, inputs.pairs, self.negative_count)
        text_scores = self._score_text(inputs, negatives, micro_batch_size)
        batch_scores = self._score_batch_items(inputs, micro_batch_size)
        retrieval_scores = batch_scores[to_device(negatives.anchor_indices), to_device(negatives.candidate_indices)]
        return compute_bpr_loss(text_scores + retrieval_scores, to_device(negatives.is_negative))

    def compute_text_loss(self, inputs: ModelInputs, micro_batch_size: int) -> Tensor:
        """Return the softmax loss of the text score against hard negatives, so that it learns what retrieval lacks."""
        with torch.no_grad():
            retrieval_scores = self._score_batch_items(inputs, micro_batch_size).cpu().numpy()
        # A batch already samples items by their popularity.
        retrieval_scores -= np.log1p(self.context.data.item_train_counts[inputs.pairs.item_indices])
        inputs = inputs[group_hard_negatives(retrieval_scores, self.negative_count)]

        negatives = InBatchNegatives(self.context.data, inputs.pairs, self.negative_count)
        is_excluded = ~negatives.is_negative
        is_excluded[:, 0] = False  # the positive
        scores = self._score_text(inputs, negatives, micro_batch_size)
        return -scores.masked_fill(self.context.to_device(is_excluded), -torch.inf).log_softmax(1)[:, 0].mean()


@torch.no_grad()
def select_text_weight(
    ranker: TwoStageRanker, inputs: ModelInputs, score_candidates: Callable[[ModelInputs, np.ndarray], Tensor]
) -> tuple[float, float]:
    """Return the one of TEXT_WEIGHTS with the highest NDCG@10 on `inputs`, and that NDCG.

    Args:
        score_candidates: Takes a batch and its candidates (B, N), and returns their unweighted text scores (B, N).
    """
    ranks: dict[float, list[np.ndarray]] = {weight: [] for weight in TEXT_WEIGHTS}
    for batch, scores, candidates in ranker.iterate_candidates(inputs):
        text_scores = score_candidates(batch, candidates.cpu().numpy())
        for weight in TEXT_WEIGHTS:
            final_scores = merge_rerank_scores(scores, candidates, weight * text_scores).cpu().numpy()
            ranks[weight].append(compute_ranks(ranker.context, final_scores, batch.pairs.item_indices))
    ndcgs = {weight: metrics.compute_ndcg(np.concatenate(ranks[weight]), 10) for weight in TEXT_WEIGHTS}
    best_weight = max(ndcgs, key=ndcgs.__getitem__)
    return best_weight, ndcgs[best_weight]
