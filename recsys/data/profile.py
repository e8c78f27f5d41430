"""Summary statistics of a file of reviews, and notes on it. A note is a string, or a Message if it has a remedy."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from recsys.core.errors import Message, Remedy
from recsys.core.formatting import pluralize
from recsys.data import defaults
from recsys.data.anonymous import is_anonymous
from recsys.data.duplicates import compute_duplicate_groups
from recsys.data.language import MIN_LANGUAGE_FRACTION, compute_foreign_fraction
from recsys.data.readers.attributes import get_attributes
from recsys.data.readers.items import merge_items
from recsys.data.readers.ratings import infer_scale
from recsys.data.readers.reviews import ReviewTable
from recsys.data.readers.table import Layout
from recsys.data.readers.timestamps import find_peak_day
from recsys.data.splitting import count_leaking_duplicates

MIN_RELIABLE_ROW_COUNT = 200
MAX_LISTED_PLACEHOLDER_COUNT = 5


def compute_profile(reviews: ReviewTable, items: pd.DataFrame | None) -> dict[str, Any]:
    """Return the statistics of a file, with its notes under "notes". They do not depend on the file's format."""
    table = reviews.table
    dates = pd.to_datetime(table.timestamp.dropna().astype("int64"), unit="s")
    is_multilingual = defaults.needs_multilingual_encoder(table.text)
    encoder = defaults.MULTILINGUAL_ENCODER if is_multilingual else defaults.ENGLISH_ENCODER
    duplicate_groups = compute_duplicate_groups(table)
    scale = infer_scale(table.rating.to_numpy(), reviews.stated_maximum)
    split = defaults.select_split(table)
    facts = {
        "rows": len(table),
        "users": table.user_id.nunique(),
        "items": table.item_id.nunique(),
        "mean_rating": float(table.rating.mean()),
        "lowest_rating": float(table.rating.min()),
        "highest_rating": float(table.rating.max()),
        "rows_with_text": int((table.text != "").sum()),
        "rows_with_date": len(dates),
        "copied_reviews": len(table) - len(np.unique(duplicate_groups)),
        "anonymous_reviews": int(is_anonymous(table.user_id).sum()),
        "first_date": f"{dates.min():%Y-%m-%d}" if len(dates) else None,
        "last_date": f"{dates.max():%Y-%m-%d}" if len(dates) else None,
        "rows_read": reviews.rows_read,
        "columns": reviews.columns,
        "attributes": list(get_attributes(table)),
        "title_column": reviews.title_column,
        "unused_columns": reviews.unused_columns,
        "dropped": reviews.dropped_counts,
        "scale": list(scale),
        "split": split,
        "encoder": encoder if (table.text != "").any() else None,
    }
    if items is not None:
        facts["item_columns"] = items.attrs["columns"]
    if (titles := merge_items(items, reviews.titles)) is not None:
        facts["items_with_title"] = int(titles.item_id[titles.title != ""].isin(table.item_id).sum())
    limitations = describe_limitations(
        table, split=split, scale=scale, is_multilingual=is_multilingual, duplicate_groups=duplicate_groups
    )
    return facts | {"notes": [*describe_reading(reviews, items), *limitations]}


def describe_layout(layout: Layout) -> list[str]:
    """Describe where the table is in its file, unless it starts in the first row of the only sheet."""
    notes = []
    if len(layout.all_sheets) > 1:
        skipped_sheets = [sheet for sheet in layout.all_sheets if sheet not in layout.sheets]
        note = f"Sheets read: {', '.join(layout.sheets)}."
        notes.append(f"{note} Not read: {', '.join(skipped_sheets)}." if skipped_sheets else note)
    if layout.header_row == 0:
        notes.append("The file has no header row, so its columns are numbered.")
    elif layout.header_row and layout.header_row > 1:
        notes.append(f"The header is in row {layout.header_row}.")
    if layout.title_row_count:
        notes.append(f"Title rows above the table: {layout.title_row_count}.")
    return notes


def describe_choices(
    reviews: ReviewTable, items: pd.DataFrame | None, *, split: str, scale: tuple[float, float], encoders: list[str]
) -> list[str]:
    """List the columns, the split, the scale and the encoder that a training uses, one line each."""

    def format_mapping(columns: dict[str, str]) -> str:
        return ", ".join(f"{field}={name}" for field, name in columns.items())

    lines = {
        "Columns": format_mapping(reviews.columns),
        "Item titles": reviews.title_column,
        "Item columns": None if items is None else format_mapping(items.attrs["columns"]),
        "Attributes": ", ".join(get_attributes(reviews.table)),
        "Unused columns": ", ".join(reviews.unused_columns) or "none",
        "Split": split,
        "Rating scale": f"{scale[0]:g} to {scale[1]:g}",
        "Encoder": ", ".join(encoders) or "none",
    }
    return [*describe_layout(reviews.layout), *(f"{label}: {text}" for label, text in lines.items() if text)]


def describe_reading(reviews: ReviewTable, items: pd.DataFrame | None) -> list[str | Message]:
    """Describe the reader's choices that the user should check."""
    notes = list(reviews.column_notes)
    if "user_id" not in reviews.columns:
        notes.append("No column names a user, so each review counts as its own anonymous user.")
    elif reviews.placeholder_counts:
        notes.append(_describe_placeholders(reviews.placeholder_counts))
    if items is not None and not items.item_id.isin(reviews.table.item_id).any():
        notes.append(
            f"No id in the items file, such as '{items.item_id.iloc[0][:40]}', is an item of the reviews, such as "
            f"'{reviews.table.item_id.iloc[0][:40]}'. So it gives no titles. Check the id columns of both files."
        )
    elif items is not None and not (items.title != "").any():
        remedy = Remedy("set_option", "item_columns", purpose="To name the title column")
        notes.append(Message("The items file gives no titles.", remedy))
    return notes


def _describe_placeholders(placeholder_counts: dict[str, int]) -> str:
    entries = [
        f"'{name[:40]}' ({count:,})" if name else f"no name ({count:,})" for name, count in placeholder_counts.items()
    ]
    listing = ", ".join(entries[:MAX_LISTED_PLACEHOLDER_COUNT])
    if len(entries) > MAX_LISTED_PLACEHOLDER_COUNT:
        listing += f" and {len(entries) - MAX_LISTED_PLACEHOLDER_COUNT:,} more"
    return (
        f"{sum(placeholder_counts.values()):,} reviews have a user that stands for many people, so each "
        f"counts as its own anonymous user: {listing}."
    )


def describe_limitations(
    table: pd.DataFrame,
    *,
    split: str | None = None,
    scale: tuple[float, float] | None = None,
    is_multilingual: bool | None = None,
    duplicate_groups: np.ndarray | None = None,
) -> list[str | Message]:
    """Describe the properties of the reviews that limit the models.

    Args:
        table: N reviews.
        split: The split strategy. None omits the notes on it.
        scale: The inferred rating scale. None omits the note on it.
        is_multilingual: `needs_multilingual_encoder(table.text)`, if the caller has computed it.
        duplicate_groups: `compute_duplicate_groups(table)`, shape (N,), if the caller has computed it.
    """
    if is_multilingual is None:
        is_multilingual = defaults.needs_multilingual_encoder(table.text)
    notes = [
        *_describe_ratings(table.rating, scale),
        *_describe_histories(table, split),
        *_describe_texts(table.text, is_multilingual=is_multilingual),
        *_describe_dates(table.timestamp),
    ]
    if split == "column":
        if duplicate_groups is None:
            duplicate_groups = compute_duplicate_groups(table)
        if copy_count := count_leaking_duplicates(table, duplicate_groups):
            notes.append(
                f"The file's split holds out {pluralize(copy_count, 'review')} whose text the same user also wrote in "
                "a training row, which flatters the review-given results. The other splits keep such copies together."
            )
    if len(table) < MIN_RELIABLE_ROW_COUNT:
        notes.append(f"With only {len(table):,} reviews, metrics and explanations are mostly noise.")
    return notes


def _describe_ratings(ratings: pd.Series, scale: tuple[float, float] | None) -> Iterator[str | Message]:
    low, high = ratings.min(), ratings.max()
    if low == high:
        yield f"Every rating is {low:g}, so every predicted rating is too."
    elif scale and (scale[0] < low or scale[1] > high):
        yield Message(
            f"The ratings run from {low:g} to {high:g}, and are taken to be on a scale of {scale[0]:g} to "
            f"{scale[1]:g}.",
            Remedy("set_option", "scale", purpose="If it is another"),
        )


def _describe_histories(table: pd.DataFrame, split: str | None) -> Iterator[str | Message]:
    review_counts = table.user_id.value_counts()
    if table.item_id.nunique() == 1:
        cause = "With one item there is nothing to rank or recommend."
    elif defaults.has_short_histories(review_counts.to_numpy()):
        single_review_fraction = (review_counts == 1).mean()
        amount = "no" if single_review_fraction == 1 else "little"
        cause = (
            f"{math.floor(100 * single_review_fraction)}% of the users have one review, so there is {amount} history "
            "to recommend from."
        )
    else:
        return
    note = f"{cause} Reviews are rated and explained as usual."
    if split == "random":
        yield f"{note} Unless another split is chosen, the models are tested on a random fifth of the reviews."
    elif split == "last":
        remedy = Remedy("set_option", "split", "random", purpose="To test all")
        yield Message(f"{note} Only users with three reviews are tested.", remedy)
    else:
        yield note


def _describe_texts(texts: pd.Series, *, is_multilingual: bool) -> Iterator[str | Message]:
    non_empty = texts[texts != ""]
    if non_empty.empty:
        yield "No review has text, so models learn from ratings alone, and there are no topics or sentences to show."
    elif 2 * len(non_empty) < len(texts):
        yield f"Only {len(non_empty):,} of {len(texts):,} reviews have text. The others count as ratings."
    if is_multilingual:
        yield "Most reviews are not in English, so the default is a multilingual encoder."
    elif (foreign_fraction := compute_foreign_fraction(non_empty.array)) >= MIN_LANGUAGE_FRACTION:
        yield Message(
            f"About {foreign_fraction:.0%} of the reviews are not in English, which is all that the default encoder "
            "knows. They need a multilingual encoder.",
            Remedy("set_option", "encoder", defaults.MULTILINGUAL_ENCODER, purpose="For example"),
        )


def _describe_dates(timestamps: pd.Series) -> Iterator[str]:
    if timestamps.isna().all():
        yield "No review has a date, so the order of the file stands in for time."
    elif undated_count := timestamps.isna().sum():
        yield (
            f"{undated_count:,} of {len(timestamps):,} reviews have no date, or a placeholder such as 1970-01-01. "
            "They count as the earliest."
        )
    if len(peak_timestamps := find_peak_day(timestamps)):
        peak_day = pd.Timestamp(peak_timestamps.iloc[0], unit="s")
        yield (
            f"{len(peak_timestamps):,} reviews are dated {peak_day:%Y-%m-%d}, far more than on any other day. "
            "If that is a placeholder or the day of an import, empty those dates."
        )
