"""Ranking losses: against the catalogue, or against the items of the other pairs in a batch of B."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from recsys.core.device import to_device
from recsys.core.ragged import ceil_div
from recsys.data.dataset import Dataset
from recsys.data.indices import Pairs

SOFTMAX_SAMPLE_COUNT = 2048


def compute_sampled_softmax_loss(
    data: Dataset,
    target_items: np.ndarray,
    score_items: Callable[[np.ndarray], Tensor],
    get_exclusion_mask: Callable[[np.ndarray], np.ndarray] | None = None,
    sample_count: int = SOFTMAX_SAMPLE_COUNT,
) -> Tensor:
    """Return the mean cross-entropy of the targets over the catalogue.

    Args:
        target_items: Item indices, shape (B,).
        score_items: Takes sorted item indices (N,), and returns their scores (B, N).
        get_exclusion_mask: Takes the same indices, and returns True (B, N) for the items that are not negatives.
            A row's target is never excluded.
        sample_count: A catalogue of more than twice as many items is replaced by the targets and this many draws.
    """
    item_count = len(data.item_ids)
    if item_count <= 2 * sample_count:
        item_indices = np.arange(item_count)
        scores = score_items(item_indices)
    else:
        item_indices = np.union1d(target_items, torch.randint(item_count, (sample_count,)).numpy())
        # The log-Q correction, where an item is included by being drawn or by being a target.
        expected_target_counts = len(target_items) * data.item_train_counts[item_indices] / len(data.train_indices)
        inclusion_probabilities = -np.expm1(-(sample_count / item_count + expected_target_counts))
        scores = score_items(item_indices)
        scores = scores - to_device(np.log(inclusion_probabilities), scores.device)
    target_columns = np.searchsorted(item_indices, target_items)
    if get_exclusion_mask:
        is_excluded = get_exclusion_mask(item_indices)
        is_excluded[np.arange(len(target_items)), target_columns] = False
        scores = scores.masked_fill(to_device(is_excluded, scores.device), -torch.inf)
    return functional.cross_entropy(scores, to_device(target_columns, scores.device))


def compute_bpr_loss(scores: Tensor, negative_weights: Tensor) -> Tensor:
    """Return the weighted mean BPR loss.

    Args:
        scores: Shape (B, N), with the positive in column 0.
        negative_weights: Shape (B, N); zero for a column that is not a negative.
    """
    losses = functional.softplus(scores - scores[:, :1])
    return (losses * negative_weights).sum() / negative_weights.sum().clamp(min=1e-9)


def compute_in_chunks(
    compute_rows: Callable[[slice], Tensor], row_count: int, chunk_size: int, device: torch.device
) -> Tensor:
    """Return `compute_rows` of all rows. Above `chunk_size` rows, the backward pass recomputes one chunk at a time."""
    if row_count <= chunk_size:
        return compute_rows(slice(None))
    chunks = (slice(start, start + chunk_size) for start in range(0, row_count, chunk_size))
    # checkpoint restores the random state, for dropout, only on the devices of its tensor arguments.
    device_marker = torch.empty(0, device=device)
    return torch.cat(
        [checkpoint(lambda rows, _: compute_rows(rows), rows, device_marker, use_reentrant=False) for rows in chunks]
    )


class InBatchNegatives:
    """A batch split into G groups of N pairs, in which each pair's negatives are the items of the other pairs.

    Every item is then the positive of some pair. Each item document therefore lacks exactly one review, and a
    missing review does not reveal the positive.

    Attributes:
        groups: Batch indices, shape (G, N). The last group is filled up from the start of the batch.
        anchor_indices: The batch index of each row's user, shape (G * N, 1).
        candidate_indices: The batch indices of each row's items, shape (G * N, N), with the positive in column 0.
        item_indices: Those items, shape (G * N, N).
        is_negative: Shape (G * N, N). False for an item that the user reviewed, whose document may hold their text.
    """

    def __init__(self, data: Dataset, pairs: Pairs, negative_count: int) -> None:
        group_size = min(len(pairs), 1 + negative_count)
        self.groups = np.resize(np.arange(len(pairs)), (ceil_div(len(pairs), group_size), group_size))
        self._rotations = (np.arange(group_size)[:, None] + np.arange(group_size)) % group_size
        self.anchor_indices = self.groups.reshape(-1, 1)
        self.candidate_indices = self.groups[:, self._rotations].reshape(-1, group_size)
        self.item_indices = pairs.item_indices[self.candidate_indices]
        self.is_negative = ~data.is_training_pair(pairs.user_indices[self.anchor_indices], self.item_indices)

    def compute_scores(
        self, score_groups: Callable[[np.ndarray], Tensor], micro_batch_size: int, device: torch.device
    ) -> Tensor:
        """Return the scores in the layout of `candidate_indices`, shape (G * N, N).

        Args:
            score_groups: Takes g rows of `groups`, and returns each user's score for each item, shape (g, N, N).
            micro_batch_size: The number of pairs whose activations are in memory at once.
        """
        group_count, group_size = self.groups.shape
        chunk_size = ceil_div(micro_batch_size, group_size)
        scores = compute_in_chunks(lambda rows: score_groups(self.groups[rows]), group_count, chunk_size, device)
        return scores.gather(2, to_device(self._rotations, device).expand_as(scores)).flatten(0, 1)
