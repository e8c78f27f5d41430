"""The order of reviews in time, the four split strategies, and the sampling of users.

Each `_split_*` function returns the partition of each of the N reviews, shape (N,).
"""

import re

import numpy as np
import pandas as pd

from recsys.core.errors import Remedy, UserError
from recsys.data.duplicates import compute_duplicate_groups
from recsys.data.indices import TEST, TRAIN, VALID

SPLIT_STRATEGIES = ("last", "random", "time", "column")
PARTITION_NAMES = ("train", "valid", "test")
PARTITION_BOUNDARIES = (0.7, 0.8)  # 70/10/20
_DROPPED = -1  # the partition of a review that is removed

_PARTITION_ALIASES = {"training": "train", "val": "valid", "validation": "valid", "dev": "valid", "testing": "test"}
PARTITION_NAME_PATTERN = re.compile("|".join([*PARTITION_NAMES, *_PARTITION_ALIASES]), re.IGNORECASE)


def hash_rows(keys: pd.DataFrame, seed: int) -> np.ndarray:
    """Return a uint64 hash of each row of `keys` and `seed`, shape (N,). It does not depend on the other rows."""
    return pd.util.hash_pandas_object(keys.assign(seed=seed), index=False).to_numpy()


def _compute_time_order(reviews: pd.DataFrame, seed: int, partitions: np.ndarray | None) -> np.ndarray:
    """Return each review's rank in time, shape (N,).

    Undated reviews come first, in file order. Ties are broken by `partitions`, if given, and then by a seeded hash.
    """
    times = reviews.timestamp.to_numpy(dtype=float, na_value=np.nan)
    times = np.where(np.isnan(times), np.arange(len(reviews)) - 1e12, times)
    hashes = hash_rows(reviews[["user_id", "item_id"]], seed)
    sort_keys = (hashes, times) if partitions is None else (hashes, partitions, times)
    return np.lexsort(sort_keys).argsort()


def _partition_by_rank(keys: pd.Series) -> np.ndarray:
    """Cut the sorted `keys` at PARTITION_BOUNDARIES. Equal keys get the same partition."""
    quantiles = (keys.rank(method="min").to_numpy() - 1) / len(keys)
    return np.searchsorted(PARTITION_BOUNDARIES, quantiles, side="right")


def _split_leave_last_out(reviews: pd.DataFrame) -> np.ndarray:
    """Hold out the latest two duplicate groups of each user who has at least three."""
    group_time_order = reviews.moment.groupby(compute_duplicate_groups(reviews)).transform("max")
    by_user = group_time_order.groupby(reviews.user_id)
    rank_from_end = by_user.rank(method="dense", ascending=False).to_numpy(dtype=int)
    partitions = np.select([rank_from_end == 1, rank_from_end == 2], [TEST, VALID], TRAIN)
    return np.where(by_user.transform("nunique") < 3, TRAIN, partitions)


def _split_randomly(reviews: pd.DataFrame, seed: int) -> np.ndarray:
    hashes = pd.Series(hash_rows(reviews[["user_id", "item_id"]], seed))
    return _partition_by_rank(hashes.groupby(compute_duplicate_groups(reviews)).transform("first"))


def _split_by_time(reviews: pd.DataFrame) -> np.ndarray:
    """A duplicate in a later partition than its original is dropped: in either partition it would leak."""
    is_fully_dated = reviews.timestamp.notna().all()
    partitions = _partition_by_rank(reviews.timestamp.astype("int64") if is_fully_dated else reviews.moment)
    first_partitions = pd.Series(partitions).groupby(compute_duplicate_groups(reviews)).transform("min")
    return np.where(partitions > first_partitions, _DROPPED, partitions)


def _split_by_column(reviews: pd.DataFrame) -> np.ndarray:
    remedy = Remedy("set_option", "split", purpose="To split the reviews in another way")
    if "split" not in reviews:
        raise UserError("The split 'column' needs a column named split, holding train, valid or test.", remedy=remedy)
    partitions = pd.Index(PARTITION_NAMES).get_indexer(reviews.split.replace(_PARTITION_ALIASES))
    if (partitions < 0).any():
        invalid_name = reviews.split[partitions < 0].iloc[0]
        raise UserError(f"The split column holds {invalid_name!r}, which is not train, valid or test.", remedy=remedy)
    if partitions.min() > TRAIN:
        raise UserError("The split column marks no row as train, so there is nothing to learn from.")
    return partitions


def count_crossing_copies(reviews: pd.DataFrame, duplicate_groups: np.ndarray) -> int:
    """Count the held-out reviews that have a duplicate in the training partition.

    Args:
        reviews: N rows with a `split` column.
        duplicate_groups: The result of `compute_duplicate_groups(reviews)`, shape (N,).
    """
    is_training = (reviews.split.replace(_PARTITION_ALIASES) == "train").to_numpy()
    return int(np.isin(duplicate_groups[~is_training], duplicate_groups[is_training]).sum())


def split_reviews(reviews: pd.DataFrame, split: str, seed: int) -> pd.DataFrame:
    """Assign each review to a partition.

    Args:
        reviews: The table of `read_reviews`.
        split: One of SPLIT_STRATEGIES.
        seed: Seed of the random split, and of the order of reviews with equal timestamps.

    Returns:
        The reviews with two more columns: `split`, the partition's name, and `moment`, the rank in time. Only the
        "time" strategy drops rows.
    """
    reviews = reviews.reset_index(drop=True)
    file_partitions = _split_by_column(reviews) if split == "column" else None
    reviews = reviews.assign(moment=_compute_time_order(reviews, seed, file_partitions))
    if file_partitions is not None:
        partitions = file_partitions
    elif split == "last":
        partitions = _split_leave_last_out(reviews)
    elif split == "random":
        partitions = _split_randomly(reviews, seed)
    elif split == "time":
        partitions = _split_by_time(reviews)
    else:
        raise UserError(f"There is no split {split!r}. Choose from {', '.join(SPLIT_STRATEGIES)}.")
    reviews = reviews.assign(split=np.array(PARTITION_NAMES)[partitions])
    return reviews[partitions != _DROPPED].reset_index(drop=True)


def filter_users(
    reviews: pd.DataFrame, *, min_review_count: int, sample: int | None, seed: int
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Drop the users with fewer than `min_review_count` reviews, then keep `sample` of the others; None keeps all.

    Returns:
        The remaining rows, and the number of dropped rows for each reason.
    """
    if sample is not None and sample < 1:
        raise UserError(f"`sample` is a number of users, so it must be at least 1, got {sample}.")
    eligible = reviews[reviews.groupby("user_id").user_id.transform("size") >= min_review_count]
    if eligible.empty:
        remedy = Remedy("set_option", "min_user_reviews", purpose="To require fewer")
        raise UserError(f"No user has {min_review_count} reviews.", remedy=remedy)
    users = eligible[["user_id"]].drop_duplicates()
    sampled_user_ids = users.user_id.iloc[hash_rows(users, seed).argsort()[:sample]]
    sampled = eligible[eligible.user_id.isin(sampled_user_ids)]
    dropped_counts = {
        f"user has under {min_review_count} reviews": len(reviews) - len(eligible),
        "user is not in the sample": len(eligible) - len(sampled),
    }
    return sampled, {reason: count for reason, count in dropped_counts.items() if count}
