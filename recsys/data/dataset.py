"""A run's reviews as index arrays, and their files. The leak rules are in `visibility`."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from recsys.core.io import read_json, write_json
from recsys.data import defaults
from recsys.data.duplicates import compute_duplicate_groups
from recsys.data.indices import TRAIN, Pairs, ReviewGroups
from recsys.data.language import MIN_LANGUAGE_FRACTION, compute_foreign_fraction
from recsys.data.splitting import PARTITION_NAMES
from recsys.data.visibility import Visibility

SECONDS_PER_DAY = 86_400


class Dataset:
    """The split reviews of a run, with their users and items numbered.

    `user_id` and `item_id` are the file's strings. User, item and review indices are integers, with -1 for unknown.
    Shapes use N for the review count, U for the user count and I for the item count.

    Args:
        reviews: The result of `split_reviews`.
        items: The result of `read_items`, or None.
        dropped_counts: The number of the file's rows that were dropped, for each reason.
        scale: The lowest and the highest possible rating. The default is `training_range`.
        attributes: One row for each review. It is only passed for training: `load` does not read it.

    Attributes:
        user_ids: The sorted distinct user ids, shape (U,).
        item_ids: The sorted distinct item ids, shape (I,).
        items: The item metadata, indexed by `item_ids`.
        titles: Each item's title, or its id if it has none, shape (I,).
        user_indices: Each review's user, shape (N,).
        item_indices: Each review's item, shape (N,).
        ratings: Shape (N,).
        time_order: Each review's rank in time, shape (N,). Its column in `reviews` is `moment`.
        partitions: TRAIN, VALID or TEST, shape (N,).
        has_text: Shape (N,).
        is_dated: Whether any review has a timestamp.
        duplicate_groups: Equal for the reviews in which one author wrote the same text, shape (N,).
        reviews_by_user: The review indices of each user, the latest first.
        reviews_by_item: The review indices of each item, the latest first.
        visibility: The leak rules.
        train_indices: The review indices of the training partition.
        training_range: The lowest and the highest training rating.
        rating_unit: A quarter of the scale, which is 1 on a scale of 1 to 5.
        mean_rating: The mean training rating.
        user_train_counts: Each user's number of training reviews, shape (U,).
        item_train_counts: Each item's number of training reviews, shape (I,).
    """

    def __init__(
        self,
        reviews: pd.DataFrame,
        items: pd.DataFrame | None,
        dropped_counts: dict[str, int],
        *,
        scale: tuple[float, float] | None = None,
        attributes: pd.DataFrame | None = None,
    ) -> None:
        self.reviews = reviews
        self.attributes = pd.DataFrame(index=reviews.index) if attributes is None else attributes
        self.dropped_counts = dropped_counts
        self.user_indices, self.user_ids = pd.factorize(reviews.user_id, sort=True)
        self.item_indices, self.item_ids = pd.factorize(reviews.item_id, sort=True)
        self.set_items(items)
        self.ratings = reviews.rating.to_numpy(dtype=float)
        self.time_order = reviews.moment.to_numpy()
        self.partitions = pd.Index(PARTITION_NAMES).get_indexer(reviews.split)
        self.has_text = (reviews.text != "").to_numpy()
        self.is_dated = bool(reviews.timestamp.notna().any())
        self.duplicate_groups = compute_duplicate_groups(reviews)
        self.reviews_by_user = ReviewGroups(self.user_indices, self.time_order)
        self.reviews_by_item = ReviewGroups(self.item_indices, self.time_order)

        self.visibility = Visibility(
            partitions=self.partitions,
            duplicate_groups=self.duplicate_groups,
            time_order=self.time_order,
            item_indices=self.item_indices,
            reviews_by_user=self.reviews_by_user,
        )

        self.train_indices = self.get_partition_indices(TRAIN)
        train_ratings = self.ratings[self.train_indices]
        self.training_range = (float(train_ratings.min()), float(train_ratings.max()))
        self.scale = scale or self.training_range
        self.rating_unit = (self.scale[1] - self.scale[0]) / 4 or 1.0
        self.mean_rating = float(train_ratings.mean())
        self.user_train_counts = np.bincount(self.user_indices[self.train_indices], minlength=len(self.user_ids))
        self.item_train_counts = np.bincount(self.item_indices[self.train_indices], minlength=len(self.item_ids))

    def set_items(self, items: pd.DataFrame | None) -> None:
        """Replace the item metadata. Items that have no review are left out."""
        if items is None:
            items = pd.DataFrame(columns=["item_id", "title", "brand", "category", "image"], dtype=str)
        self.items = items.set_index("item_id").reindex(self.item_ids.rename("item_id"), fill_value="")
        self.titles = np.where(self.items.title == "", self.item_ids, self.items.title)

    @cached_property
    def text_review_groups(self) -> tuple[ReviewGroups, ReviewGroups]:
        """The reviews with text, by user and by item. Skipping the others for each pair would be quadratic."""
        if self.has_text.all():
            return self.reviews_by_user, self.reviews_by_item
        return self.reviews_by_user.filter_reviews(self.has_text), self.reviews_by_item.filter_reviews(self.has_text)

    @cached_property
    def has_histories(self) -> bool:
        """Whether any user has more than one review."""
        return len(self.user_ids) < len(self.user_indices)

    @cached_property
    def has_short_histories(self) -> bool:
        """Whether most users have only one review."""
        return defaults.has_short_histories(np.bincount(self.user_indices))

    @cached_property
    def is_english(self) -> bool:
        """Whether too few reviews are in other languages for a model to have learned them."""
        return compute_foreign_fraction(self.reviews.text[self.has_text].array) < MIN_LANGUAGE_FRACTION

    @property
    def has_one_item(self) -> bool:
        return len(self.item_ids) == 1

    @property
    def can_rank(self) -> bool:
        """Whether a ranking can be personal: there are several items, and histories to learn from."""
        return self.has_histories and not self.has_one_item

    def get_partition_indices(self, partition: int) -> np.ndarray:
        """Return the ascending review indices of TRAIN, VALID or TEST."""
        return np.flatnonzero(self.partitions == partition)

    @cached_property
    def _review_keys(self) -> pd.Index:
        return pd.Index(self._compute_pair_keys(self.user_indices, self.item_indices))

    def _compute_pair_keys(self, user_indices: np.ndarray, item_indices: np.ndarray) -> np.ndarray:
        return user_indices * len(self.item_ids) + item_indices

    def find_pairs(self, user_ids: Any, item_ids: Any) -> Pairs:
        """Look up B pairs by id.

        Args:
            user_ids: B strings.
            item_ids: B strings.

        Returns:
            The pairs, with -1 for an unknown user, an unknown item or a pair that has no review.
        """
        user_indices, item_indices = self.user_ids.get_indexer(user_ids), self.item_ids.get_indexer(item_ids)
        is_known = (user_indices >= 0) & (item_indices >= 0)
        keys = np.where(is_known, self._compute_pair_keys(user_indices, item_indices), -1)
        return Pairs(user_indices, item_indices, self._review_keys.get_indexer(keys))

    def is_training_pair(self, user_indices: np.ndarray, item_indices: np.ndarray) -> np.ndarray:
        """Return True for each pair that has a training review.

        Args:
            user_indices: Known users, of any shape.
            item_indices: Known items, broadcast against `user_indices`. The result has the broadcast shape.
        """
        keys = self._compute_pair_keys(user_indices, item_indices)
        return self.is_training_review(self._review_keys.get_indexer(keys.ravel()).reshape(keys.shape))

    def get_review_pairs(self, review_indices: np.ndarray) -> Pairs:
        """Return the pairs whose targets are `review_indices`, shape (B,)."""
        return Pairs(self.user_indices[review_indices], self.item_indices[review_indices], review_indices)

    def is_low_rating(self, rating: float) -> bool:
        """Return whether `rating` is below the midpoint of the scale."""
        return bool(rating < sum(self.scale) / 2)

    def is_training_review(self, review_indices: np.ndarray) -> np.ndarray:
        """Return a mask of the shape of `review_indices`: True for a training review, False for others and for -1."""
        return (review_indices >= 0) & (self.partitions[review_indices] == TRAIN)

    @cached_property
    def days(self) -> np.ndarray:
        """Each review's Unix time in days, shape (N,); NaN without a date."""
        return self.reviews.timestamp.to_numpy(dtype=float, na_value=np.nan) / SECONDS_PER_DAY

    def save(self, directory: Path) -> None:
        """Write the reviews and the dropped counts. Items and attributes are separate stages of a run."""
        self.reviews.to_parquet(directory / "reviews.parquet", compression="zstd")
        write_json(directory / "dropped.json", self.dropped_counts)

    def save_items(self, directory: Path) -> None:
        self.items.reset_index().to_parquet(directory / "items.parquet", compression="zstd")

    def save_attributes(self, directory: Path) -> None:
        self.attributes.to_parquet(directory / "attributes.parquet", compression="zstd")

    @classmethod
    def load(cls, directory: Path, items_directory: Path, scale: tuple[float, float] | None) -> Self:
        """Read what `save` wrote to `directory` and `save_items` wrote to `items_directory`."""
        reviews = pd.read_parquet(directory / "reviews.parquet")
        items = pd.read_parquet(items_directory / "items.parquet")
        return cls(reviews, items, read_json(directory / "dropped.json"), scale=scale)
