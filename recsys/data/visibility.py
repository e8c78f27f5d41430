"""The leak rules: which reviews a model may use when it predicts a target review.

There are three, each a mask over candidate reviews:

- input: the reviews whose text and rating a model may read.
- known: the reviews of a user whose items count as seen, and so are not ranked.
- history: the reviews that form a user's sequence.

A target index of -1 means that the pair has no review, as when recommending.
"""

from dataclasses import dataclass

import numpy as np

from recsys.data.indices import TRAIN, VALID, Pairs, ReviewGroups


@dataclass(frozen=True, kw_only=True)
class Visibility:
    """The leak rules of one `Dataset`, whose attributes of the same names it holds."""

    partitions: np.ndarray
    duplicate_groups: np.ndarray
    time_order: np.ndarray
    item_indices: np.ndarray
    reviews_by_user: ReviewGroups

    def get_input_mask(self, review_indices: np.ndarray, target_indices: np.ndarray | int) -> np.ndarray:
        """Return True for each review that may be a model input without leaking the target.

        A review qualifies if it is in the training partition and outside the target's duplicate group.

        Args:
            review_indices: Candidate reviews, of any shape. The result has this shape.
            target_indices: The review being predicted, or -1; broadcast against `review_indices`.
        """
        is_distinct = self.duplicate_groups[review_indices] != self.duplicate_groups[target_indices]
        return (self.partitions[review_indices] == TRAIN) & ((target_indices < 0) | is_distinct)

    def get_known_mask(self, review_indices: np.ndarray, target_indices: np.ndarray | int) -> np.ndarray:
        """Return True for each review of a user that is known when the target is predicted.

        The training reviews other than the target are known. A test target also knows the validation reviews, and
        with no target all reviews are known.

        Args:
            review_indices: Reviews of the target's user, of any shape. The result has this shape.
            target_indices: The review being predicted, or -1; broadcast against `review_indices`.
        """
        first_hidden_partition = np.maximum(self.partitions[target_indices], VALID)
        is_known = (self.partitions[review_indices] < first_hidden_partition) & (review_indices != target_indices)
        return (target_indices < 0) | is_known

    def get_history_mask(self, review_indices: np.ndarray, target_indices: np.ndarray | int) -> np.ndarray:
        """Return True for each known review that is earlier than the target and outside its duplicate group.

        Args:
            review_indices: Reviews of the target's user, of any shape. The result has this shape.
            target_indices: The review being predicted, or -1; broadcast against `review_indices`.
        """
        is_earlier = self.time_order[review_indices] < self.time_order[target_indices]
        is_distinct = self.duplicate_groups[review_indices] != self.duplicate_groups[target_indices]
        is_known = self.get_known_mask(review_indices, target_indices)
        return is_known & ((target_indices < 0) | (is_earlier & is_distinct))

    def filter_inputs(self, review_indices: np.ndarray, target_index: int) -> np.ndarray:
        """Return the `review_indices`, shape (N,), that pass `get_input_mask`, in their order."""
        return review_indices[self.get_input_mask(review_indices, target_index)]

    def get_known_reviews(self, user_index: int, target_index: int) -> np.ndarray:
        """Return the user's review indices that pass `get_known_mask`, the latest first."""
        review_indices = self.reviews_by_user[user_index]
        return review_indices[self.get_known_mask(review_indices, target_index)]

    def get_history(self, user_index: int, target_index: int) -> np.ndarray:
        """Return the user's review indices that pass `get_history_mask`, the latest first."""
        review_indices = self.reviews_by_user[user_index]
        return review_indices[self.get_history_mask(review_indices, target_index)]

    def get_seen_items(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """Return the items of the known reviews of each pair's user.

        Args:
            pairs: A batch of B pairs.

        Returns:
            Batch indices and item indices of equal length, which together index a (B, item_count) score matrix.
        """
        batch_indices, review_indices = self.reviews_by_user.gather_reviews(pairs.user_indices)
        is_known = self.get_known_mask(review_indices, pairs.target_indices[batch_indices])
        return batch_indices[is_known], self.item_indices[review_indices[is_known]]
