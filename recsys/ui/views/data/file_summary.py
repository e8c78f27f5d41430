"""The statistics of the selected files, from which the profile and the training form are rendered."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from recsys.data.profile import compute_profile, describe_reading
from recsys.data.readers.items import read_optional_items
from recsys.data.readers.ratings import AmbiguousZeroRatingError
from recsys.data.readers.reviews import read_reviews
from recsys.ui.views.data.column_mapping import ReadOptions
from recsys.ui.views.data.uploads import FILE_HASH_FUNCS

MAX_RATING_BAR_COUNT = 21
MAX_MONTH_BAR_COUNT = 24
REVIEW_COUNT_BINS = {"1": 1, "2": 2, "3–4": 3, "5–9": 5, "10–19": 10, "20–49": 20, "50+": 50}  # label: lower edge


@dataclass(frozen=True, kw_only=True)
class InputFiles:
    reviews_path: Path
    read_options: ReadOptions
    items_path: Path | None
    item_columns: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class FileSummary:
    """It holds no review text, so that the server does not keep a large file in memory while a job trains on it."""

    profile: dict[str, Any]  # from `compute_profile`
    histograms: dict[str, pd.Series]  # counts by bin label, by chart title
    review_lengths: pd.DataFrame  # `user_id` and `word_count` of each review
    zero_meaning: str | None  # the `zero` argument of `read_reviews`
    is_partial: bool  # only the file's first batch was read


def _compute_rating_histogram(ratings: pd.Series) -> pd.Series:
    if ratings.nunique() <= MAX_RATING_BAR_COUNT:
        return ratings.value_counts().sort_index().rename("{:g}".format)
    counts, edges = np.histogram(ratings, bins=10)
    return pd.Series(counts, [f"{edge:.3g}+" for edge in edges[:-1]])


def _compute_review_count_histogram(ids: pd.Series) -> pd.Series:
    counts, _ = np.histogram(ids.value_counts(), bins=[*REVIEW_COUNT_BINS.values(), np.inf])
    return pd.Series(counts, list(REVIEW_COUNT_BINS))


def _compute_date_histogram(timestamps: pd.Series) -> pd.Series:
    """Count by month, or by year if the span exceeds `MAX_MONTH_BAR_COUNT` months. Empty periods are included."""
    months = timestamps.to_numpy("int64").astype("datetime64[s]").astype("datetime64[M]")
    periods = months if np.ptp(months.astype(int)) < MAX_MONTH_BAR_COUNT else months.astype("datetime64[Y]")
    counts = np.bincount((periods - periods.min()).astype(int))
    return pd.Series(counts, (periods.min() + np.arange(len(counts))).astype(str))


def _compute_histograms(table: pd.DataFrame) -> dict[str, pd.Series]:
    histograms = {"Reviews by rating": _compute_rating_histogram(table.rating)}
    if not table.user_id.is_unique:
        histograms["Users by review count"] = _compute_review_count_histogram(table.user_id)
    if table.item_id.nunique() > 1:
        histograms["Items by review count"] = _compute_review_count_histogram(table.item_id)
    if table.timestamp.notna().any():
        histograms["Reviews by date"] = _compute_date_histogram(table.timestamp.dropna())
    return histograms


@st.cache_resource(max_entries=4, hash_funcs=FILE_HASH_FUNCS, show_spinner="Reading the file…", show_time=True)
def summarize_files(files: InputFiles, zero_meaning: str | None, *, head_only: bool) -> FileSummary | None:
    """Read and summarize `files`. Return None if a rating of 0 is ambiguous and `zero_meaning` is None."""
    options = files.read_options
    try:
        reviews = read_reviews(
            files.reviews_path,
            columns=options.columns,
            sheet=options.sheet,
            header_row=options.header_row,
            day_first=options.day_first,
            zero=zero_meaning,
            head_only=head_only,
        )
    except AmbiguousZeroRatingError:
        return None
    table = reviews.table
    items = read_optional_items(files.items_path, files.item_columns, table.item_id)
    profile = compute_profile(reviews, items)
    if head_only:  # the first rows do not show how long the histories are
        profile["notes"] = describe_reading(reviews, items)
    word_counts = table.text.str.count(" ") + (table.text != "")
    return FileSummary(
        profile=profile,
        histograms=_compute_histograms(table),
        review_lengths=pd.DataFrame({"user_id": table.user_id, "word_count": word_counts}),
        zero_meaning=zero_meaning,
        is_partial=head_only,
    )


def round_row_count(row_count: int) -> int:
    """Round an estimate to two significant digits."""
    return int(float(f"{row_count:.2g}"))
