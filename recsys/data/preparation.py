"""Construction of a run's Dataset from the reader's table."""

import math

import pandas as pd

from recsys.core.errors import Remedy, UserError
from recsys.data.dataset import Dataset
from recsys.data.readers.attributes import drop_attributes, get_attributes
from recsys.data.readers.items import merge_items
from recsys.data.readers.ratings import infer_scale
from recsys.data.readers.reviews import ReviewTable
from recsys.data.splitting import split_reviews


def validate_scale(scale: tuple[float, float], lowest_rating: float, highest_rating: float) -> None:
    """Raise UserError unless `scale` is two finite, increasing numbers that enclose the ratings."""
    if len(scale) != 2 or not all(map(math.isfinite, scale)) or scale[0] >= scale[1]:
        raise UserError(
            f"The rating scale must be the lowest and the highest rating, such as 1,5, got {scale}.",
            remedy=Remedy("set_option", "scale", purpose="To correct it"),
        )
    if lowest_rating < scale[0] or highest_rating > scale[1]:
        raise UserError(
            f"The ratings run from {lowest_rating:g} to {highest_rating:g}, which is outside the rating scale "
            f"{scale[0]:g},{scale[1]:g}.",
            remedy=Remedy("set_option", "scale", purpose="To widen it"),
        )


def build_dataset(
    reviews: ReviewTable, items: pd.DataFrame | None, *, split: str, seed: int, scale: tuple[float, float] | None
) -> Dataset:
    """Split the reviews and attach their items and attributes. With no `scale`, the training ratings decide it."""
    if "item_id" in reviews.columns:
        table = split_reviews(reviews.table, split, seed)
    else:  # the item is named after the file, and renaming a file must not change its split
        table = split_reviews(reviews.table.assign(item_id=""), split, seed)
        table["item_id"] = reviews.table.item_id.iloc[0]
    dropped_counts = dict(reviews.dropped_counts)
    if len(table) < len(reviews.table):
        dropped_counts["copy of a review from before a date cut"] = len(reviews.table) - len(table)
    train_ratings = table.rating[table.split == "train"].to_numpy()
    if scale is None:
        scale = infer_scale(train_ratings, reviews.stated_maximum)
    else:
        validate_scale(scale, train_ratings.min(), train_ratings.max())
    return Dataset(
        drop_attributes(table),
        merge_items(items, reviews.titles),
        dropped_counts,
        scale=(float(scale[0]), float(scale[1])),
        attributes=get_attributes(table),
    )
