"""Index structures over the reviews of a dataset.

A review index is a row of `Dataset.reviews`. User and item indices point into `Dataset.user_ids` and
`Dataset.item_ids`. An index of -1 means unknown, absent or padding.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from recsys.core.ragged import PADDING_INDEX, compute_offsets, concatenate_ranges

TRAIN, VALID, TEST = range(3)  # the values of `Dataset.partitions`, in order

# Maps (review_indices, target_indices) to a mask that is True for each review that may be used for its target.
VisibilityRule = Callable[[np.ndarray, np.ndarray | int], np.ndarray]


@dataclass(frozen=True)
class Pairs:
    """A batch of B user-item pairs. Indexing it with a slice, a mask or an index array selects pairs.

    Attributes:
        user_indices: Shape (B,); -1 for an unknown user.
        item_indices: Shape (B,); -1 for an unknown item.
        target_indices: The review that the user wrote of the item, shape (B,); -1 if there is none.
    """

    user_indices: np.ndarray
    item_indices: np.ndarray
    target_indices: np.ndarray

    def __len__(self) -> int:
        return len(self.user_indices)

    def __getitem__(self, index: Any) -> "Pairs":
        return Pairs(self.user_indices[index], self.item_indices[index], self.target_indices[index])


class ReviewGroups:
    """Review indices grouped by user or by item, the latest first, in compressed sparse row layout.

    Args:
        group_indices: The user or item index of each review, shape (review_count,).
        time_order: The rank of each review in time, shape (review_count,). No two are equal.
    """

    def __init__(self, group_indices: np.ndarray, time_order: np.ndarray) -> None:
        self._review_indices = np.argsort(group_indices * (time_order.max() + 1) - time_order)
        self._offsets = compute_offsets(np.bincount(group_indices))
        self._sorted_index_by_review = np.empty_like(self._review_indices)  # the inverse of `_review_indices`
        self._sorted_index_by_review[self._review_indices] = np.arange(len(group_indices))

    def __getitem__(self, group_index: int) -> np.ndarray:
        """Return the review indices of one group, the latest first. Group -1 is empty."""
        if group_index < 0:
            return self._review_indices[:0]
        return self._review_indices[self._offsets[group_index] : self._offsets[group_index + 1]]

    def filter_reviews(self, keep_mask: np.ndarray) -> Self:
        """Return the groups restricted to some reviews. A removed review can still be a target in `select_latest`.

        Args:
            keep_mask: True for each review that stays, shape (review_count,).
        """
        sorted_mask = keep_mask[self._review_indices]
        preceding_counts = compute_offsets(sorted_mask)
        filtered = copy(self)
        filtered._review_indices = self._review_indices[sorted_mask]
        filtered._offsets = preceding_counts[self._offsets]
        filtered._sorted_index_by_review = preceding_counts[self._sorted_index_by_review + 1] - 1
        return filtered

    def _get_ranges(self, group_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each group's start and end in `_review_indices`, both of shape (B,). Group -1 gets (0, 0)."""
        return np.where(group_indices >= 0, self._offsets[group_indices], 0), self._offsets[group_indices + 1]

    def gather_reviews(self, group_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Concatenate the reviews of a batch of groups.

        Args:
            group_indices: Shape (B,).

        Returns:
            Batch indices into `group_indices`, and review indices, both of shape (total review count,).
        """
        starts, ends = self._get_ranges(group_indices)
        batch_indices = np.repeat(np.arange(len(group_indices)), ends - starts)
        return batch_indices, self._review_indices[concatenate_ranges(starts, ends - starts)]

    def select_latest(
        self,
        group_indices: np.ndarray,
        target_indices: np.ndarray,
        rule: VisibilityRule,
        max_count: int,
        *,
        before_target: bool,
    ) -> np.ndarray:
        """Select the latest reviews of each group that pass `rule`.

        Args:
            group_indices: Shape (B,).
            target_indices: The target review of each group, shape (B,); -1 if there is none.
            rule: Decides which reviews may be used for a target.
            max_count: The maximum number of reviews for each group.
            before_target: If True, select only reviews that are earlier than the target, which must be in its group.

        Returns:
            Review indices of shape (B, L), the latest first, padded with PADDING_INDEX. L is the length of the
            longest selection, and at least 1.
        """
        batch_size = len(group_indices)
        starts, ends = self._get_ranges(group_indices)
        if before_target:
            starts = np.where(target_indices >= 0, self._sorted_index_by_review[target_indices] + 1, starts)
        width = max(1, min(max_count, (ends - starts).max(initial=0)))
        selected = np.full((batch_size, width), PADDING_INDEX)
        selected_counts = np.zeros(batch_size, int)
        # A group is scanned in windows until its row is full, so that a long group is not tested whole.
        while (window_sizes := np.where(selected_counts < width, np.minimum(ends - starts, 2 * width), 0)).any():
            batch_indices = np.repeat(np.arange(batch_size), window_sizes)
            review_indices = self._review_indices[concatenate_ranges(starts, window_sizes)]
            is_visible = rule(review_indices, target_indices[batch_indices])
            batch_indices, review_indices = batch_indices[is_visible], review_indices[is_visible]
            added_counts = np.bincount(batch_indices, minlength=batch_size)
            column_indices = concatenate_ranges(selected_counts, added_counts)
            in_bounds = column_indices < width
            selected[batch_indices[in_bounds], column_indices[in_bounds]] = review_indices[in_bounds]
            starts, selected_counts = starts + window_sizes, selected_counts + added_counts
        return selected[:, : max(1, selected_counts.max(initial=0))]
