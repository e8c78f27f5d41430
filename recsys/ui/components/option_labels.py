"""The labels of users and items in select boxes. Each Series is indexed by id."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from recsys.core.formatting import pluralize
from recsys.data.indices import TRAIN
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.cache import RUN_HASH_FUNCS
from recsys.ui.queries import compute_item_statistics, get_user_review_indices

EXCERPT_LENGTH = 110  # characters of a review in its label


def _format_numbers(numbers: np.ndarray, format_number: Callable[[Any], str]) -> pd.Index:
    """Map `numbers`, shape (N,), to N strings, calling `format_number` once for each distinct value."""
    codes, distinct_numbers = pd.factorize(numbers)
    return pd.Index(map(format_number, distinct_numbers), dtype=str)[codes]


@st.cache_resource(max_entries=4, hash_funcs=RUN_HASH_FUNCS, show_spinner=False)
def build_user_labels(run: LoadedRun) -> pd.Series:
    """Label users by review count. If most have one review, label those by its text, to make it searchable."""
    data = run.data
    review_counts = np.bincount(data.user_indices)
    labels = data.user_ids.to_series() + _format_numbers(review_counts, lambda n: f" · {pluralize(n, 'review')}")
    if not data.has_short_histories:
        return labels
    reviews = data.reviews[review_counts[data.user_indices] == 1]
    excerpts = reviews.text.str[:EXCERPT_LENGTH].str.replace(r"\s+", " ", regex=True)
    excerpts += np.where(reviews.text.str.len() > EXCERPT_LENGTH, "…", "")
    ratings = _format_numbers(reviews.rating.to_numpy(), "Rated {:g} · ".format)
    review_labels = ratings + ("“" + excerpts + "” · ").where(excerpts != "", "") + reviews.user_id
    return review_labels.set_axis(reviews.user_id).reindex(labels.index).fillna(labels)


@st.cache_resource(max_entries=4, hash_funcs=RUN_HASH_FUNCS, show_spinner=False)
def build_item_labels(run: LoadedRun) -> pd.Series:
    """Label items by title, in descending order of review count. A duplicate title gets the item id appended."""
    data = run.data
    titles = pd.Series(data.titles, index=data.item_ids, dtype=str)
    labels = titles.where(~titles.duplicated(keep=False), titles + " (" + titles.index + ")")
    return labels.iloc[np.argsort(-np.bincount(data.item_indices), kind="stable")]


@st.cache_resource(max_entries=4, hash_funcs=RUN_HASH_FUNCS, show_spinner=False)
def build_rated_item_labels(run: LoadedRun) -> pd.Series:
    """Append the mean rating and the review count to each item label, so that a disliked item can be found."""
    labels = build_item_labels(run)
    statistics = compute_item_statistics(run).loc[run.data.item_ids.get_indexer(labels.index)]
    mean_ratings = _format_numbers(statistics.mean_rating.to_numpy(), " · rated {:.1f}".format)
    return labels + mean_ratings + _format_numbers(statistics.review_count.to_numpy(), " by {:,}".format)


def build_reviewed_item_labels(run: LoadedRun, user_id: str, max_count: int) -> dict[str, str]:
    """Label the user's latest `max_count` items with the user's rating."""
    data, item_labels = run.data, build_item_labels(run)
    review_indices = get_user_review_indices(run, user_id)[:max_count]
    labels = {}
    for review_index, item_id in zip(review_indices, data.item_ids[data.item_indices[review_indices]], strict=True):
        suffix = "" if data.partitions[review_index] == TRAIN else ", held out"
        labels[item_id] = f"{item_labels[item_id]} · rated {data.ratings[review_index]:g}{suffix}"
    return labels
