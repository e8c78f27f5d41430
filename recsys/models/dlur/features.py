"""Count features of DLUR's retrieval score, which embeddings do not learn from sparse data.

Each scores a training pair as if its review were held out. Their memory is linear in the reviews or in the items.
Shapes: B pairs, H history items with the latest first, N items to score, whose `item_indices` are sorted.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from recsys.core import ragged
from recsys.data.dataset import Dataset
from recsys.data.indices import Pairs
from recsys.models.features.cache import Tables
from recsys.models.features.sparse import (
    MIN_LARGE_CATALOGUE_SIZE,
    ItemMatrix,
    build_item_review_matrix,
    downcast_indices,
    multiply_columns,
)

MAX_DISTANCE = 20  # between two co-occurring items in one user's sequence
# Each view has one decay rate per step of a history item's age, and one per step of distance between two items.
AGE_DECAY_RATES = (1.0, 0.7, 0.3)
DISTANCE_DECAY_RATES = (1.0, 0.75, 0.5)
MIN_DECAYED_WEIGHT = 0.02
TIME_GAP_BOUNDS = np.expm1(np.arange(1, 16) / 1.6)  # in days; they nearly double, from one day to thirty years


def find_training_targets(data: Dataset, pairs: Pairs, item_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and column indices, in a (B, N) score matrix, of the targets that are training reviews."""
    columns = np.searchsorted(item_indices, pairs.item_indices).clip(max=len(item_indices) - 1)
    is_scored = item_indices[columns] == pairs.item_indices
    batch_indices = np.flatnonzero(data.is_training_review(pairs.target_indices) & is_scored)
    return batch_indices, columns[batch_indices]


def compute_popularity(data: Dataset, pairs: Pairs, item_indices: np.ndarray) -> np.ndarray:
    """Return the centered log(1 + training reviews) of each item, without the pair's review, shape (B, N)."""
    log_counts = np.log1p(data.item_train_counts, dtype="f4")
    scores = np.tile(log_counts[item_indices], (len(pairs), 1))
    batch_indices, columns = find_training_targets(data, pairs, item_indices)
    scores[batch_indices, columns] = np.log(data.item_train_counts[item_indices[columns]])
    return scores - log_counts.mean()


def compute_time_gap_buckets(data: Dataset, history_indices: np.ndarray) -> np.ndarray:
    """Return the bucket of each review's time before the latest unmasked one, shape (B, H). No date gives the last."""
    days = data.days[history_indices]
    latest_days = np.take_along_axis(days, (history_indices >= 0).argmax(1)[:, None], 1)
    return np.searchsorted(TIME_GAP_BOUNDS, latest_days - days)


def build_cooccurrence_tables(data: Dataset) -> Tables:
    """Return, for each view, the weighted items near each training review in its user's sequence.

    Returns:
        "by_row_<view>", shape (review_count, item_count), and its sums "by_item_<view>", (item_count, item_count).
    """
    review_count, item_count, train_indices = len(data.ratings), len(data.item_ids), data.train_indices
    # Sorted by user and then by time, a review's neighbors are one range, so the entries need no sorting.
    users = data.user_indices[train_indices]
    order = np.lexsort((data.time_order[train_indices], users))
    sorted_reviews, positions = train_indices[order], np.argsort(order)
    user_offsets = ragged.compute_offsets(data.user_train_counts)
    window_starts = np.maximum(positions - MAX_DISTANCE, user_offsets[users])
    window_sizes = np.minimum(positions + MAX_DISTANCE + 1, user_offsets[users + 1]) - window_starts
    row_sizes = np.zeros(review_count, int)
    row_sizes[train_indices] = window_sizes

    neighbors = ragged.concatenate_ranges(window_starts, window_sizes)
    distances = np.abs(neighbors - positions.repeat(window_sizes))
    neighbor_items = data.item_indices[sorted_reviews][neighbors]
    user_weights = (data.user_train_counts[users].clip(max=2 * MAX_DISTANCE) ** -0.5).repeat(window_sizes)
    groups = data.duplicate_groups
    # A review does not co-occur with itself or with its duplicates.
    user_weights[groups[sorted_reviews][neighbors] == groups[train_indices].repeat(window_sizes)] = 0

    tables: Tables = {}
    item_reviews, row_offsets = build_item_review_matrix(data), ragged.compute_offsets(row_sizes)
    for view, decay_rate in enumerate(DISTANCE_DECAY_RATES):
        distance_weights = decay_rate ** np.arange(-1.0, MAX_DISTANCE)
        distance_weights[distance_weights <= MIN_DECAYED_WEIGHT] = 0
        weights = (user_weights * distance_weights[distances]).astype("f4")
        by_review = sparse.csr_array((weights, neighbor_items, row_offsets), (review_count, item_count), copy=True)
        by_review = downcast_indices(by_review)
        by_review.eliminate_zeros()
        tables |= {f"by_row_{view}": by_review, f"by_item_{view}": item_reviews @ by_review}
    return tables


class Cooccurrence:
    """How often other users reviewed an item near the user's history items. The user's contribution is subtracted.

    Args:
        tables: The result of `build_cooccurrence_tables`.
        min_large_size: From this number of items, counts for the whole catalogue are returned sparse.
    """

    def __init__(self, data: Dataset, tables: Tables, min_large_size: int = MIN_LARGE_CATALOGUE_SIZE) -> None:
        self._data, self._min_large_size = data, min_large_size
        self._views = [
            (decay_rate, tables[f"by_row_{view}"], ItemMatrix(tables[f"by_item_{view}"], min_large_size))
            for view, decay_rate in enumerate(AGE_DECAY_RATES)
        ]

    def _build_history_weights(
        self, history_indices: np.ndarray, decay_rate: float
    ) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Return the weights of the history by review (B, review_count), and the same by item (B, item_count)."""
        data, mask, pair_count = self._data, history_indices >= 0, len(history_indices)
        recency_weights = decay_rate ** (mask.cumsum(1) - 1.0) * mask
        is_counted = recency_weights > MIN_DECAYED_WEIGHT
        review_indices, offsets = history_indices[is_counted], ragged.compute_offsets(is_counted.sum(1))
        item_indices = data.item_indices[review_indices]
        weights = (recency_weights[is_counted] / np.sqrt(1 + data.item_train_counts[item_indices])).astype("f4")
        return (
            sparse.csr_array((weights, review_indices, offsets), (pair_count, len(data.item_indices))),
            sparse.csr_array((weights, item_indices, offsets), (pair_count, len(data.item_ids))),
        )

    def is_sparse(self, item_indices: np.ndarray) -> bool:
        """Whether `item_indices` are all items of a large catalogue, where nearly all counts are zero."""
        return self._min_large_size <= len(item_indices) == len(self._data.item_ids)

    def compute_dense_counts(self, history_indices: np.ndarray, item_indices: np.ndarray) -> np.ndarray:
        """Return shape (views, B, N), for the padded review indices `history_indices` (B, H)."""
        counts = np.empty((len(self._views), len(history_indices), len(item_indices)), "f4")
        for view, (decay_rate, by_review, by_item) in enumerate(self._views):
            review_weights, item_weights = self._build_history_weights(history_indices, decay_rate)
            user_counts = multiply_columns(review_weights, by_review, item_indices)
            counts[view] = by_item.multiply_columns(item_weights, item_indices) - user_counts
        return counts.clip(min=0, out=counts)

    def iterate_sparse_counts(self, history_indices: np.ndarray) -> Iterator[sparse.coo_array]:
        """Yield each view's counts for the whole of a large catalogue, shape (B, item_count)."""
        for decay_rate, by_review, by_item in self._views:
            weights = self._build_history_weights(history_indices, decay_rate)
            review_weights, item_weights = map(downcast_indices, weights)
            counts = (item_weights @ by_item.matrix - review_weights @ by_review).tocoo()
            counts.data.clip(min=0, out=counts.data)
            yield counts
