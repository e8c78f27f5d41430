"""Look-ups in a run by user id and item id, so that views handle no indices."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from recsys.explain.topics import compute_topic_profile
from recsys.runs.loaded_run import LoadedRun


def get_user_review_indices(run: LoadedRun, user_id: str) -> np.ndarray:
    """Return the indices of the user's reviews, latest first, shape (N,). N is 0 for an unknown `user_id`."""
    return run.data.reviews_by_user[run.data.user_ids.get_indexer([user_id])[0]]


def get_latest_item_id(run: LoadedRun, user_id: str) -> str | None:
    review_indices = get_user_review_indices(run, user_id)
    return run.data.item_ids[run.data.item_indices[review_indices[0]]] if len(review_indices) else None


def get_earliest_review_id(run: LoadedRun, user_id: str) -> str | None:
    review_indices = get_user_review_indices(run, user_id)
    return run.data.reviews.review_id.array[review_indices[-1]] if len(review_indices) else None


def find_review_author(run: LoadedRun, review_id: str) -> str | None:
    reviews = run.data.reviews
    return next(iter(reviews.user_id[reviews.review_id == review_id]), None)


def has_review(run: LoadedRun, user_id: str, item_id: str) -> bool:
    return bool(run.data.find_pairs([user_id], [item_id]).target_indices[0] >= 0)


def has_items(run: LoadedRun, item_ids: Sequence[str]) -> bool:
    return all(item_id in run.data.item_ids for item_id in item_ids)


def has_item_images(run: LoadedRun) -> bool:
    return bool(run.data.items.image.any())


def get_item_title(run: LoadedRun, item_id: str) -> str:
    return run.data.titles[run.data.item_ids.get_loc(item_id)]


def get_item_image_url(run: LoadedRun, item_id: str) -> str:
    return run.data.items.image[item_id]


def compute_item_statistics(run: LoadedRun) -> pd.DataFrame:
    """Return one row for each item, in index order: `review_count`, `mean_rating`, `item_id` and `title`."""
    data = run.data
    statistics = pd.Series(data.ratings).groupby(data.item_indices).agg(review_count="size", mean_rating="mean")
    return statistics.assign(item_id=data.item_ids, title=data.titles)


def compute_user_topic_profile(run: LoadedRun, user_id: str) -> Sequence[float] | None:
    """Return the mean topic distribution of the user's reviews, or None if they have no text."""
    return compute_topic_profile(run.context, get_user_review_indices(run, user_id))


def compute_item_topic_profile(run: LoadedRun, item_id: str) -> Sequence[float] | None:
    """Return the mean topic distribution of the item's reviews, or None if they have no text."""
    return compute_topic_profile(run.context, run.data.reviews_by_item[run.data.item_ids.get_indexer([item_id])[0]])
