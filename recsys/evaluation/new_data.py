"""Evaluation on the reviews that a newer file adds. As in serving, model inputs come only from the run's reviews."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from recsys.core.errors import Remedy, UserError
from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN, Mode
from recsys.core.progress import create_progress_bar
from recsys.core.ragged import iterate_chunks
from recsys.data.anonymous import is_anonymous
from recsys.data.dataset import Dataset
from recsys.data.duplicates import MIN_UNIQUE_TEXT_LENGTH, compute_duplicate_groups
from recsys.data.readers.ratings import find_standard_scale
from recsys.data.readers.reviews import ReviewTable
from recsys.evaluation.accuracy import build_metrics_table, compute_mode_metrics
from recsys.inference.predict import build_recommendation_pairs, predict_ratings
from recsys.models.base import Recommender
from recsys.models.scoring import USER_BATCH_SIZE, compute_ranks, iterate_catalogue_scores
from recsys.runs.loaded_run import LoadedRun
from recsys.text.segmentation import has_words

MIN_SCALE_RATING_COUNT = 100  # fewer ratings may all lie in the lower half of their scale by chance


def evaluate_new_data(run: LoadedRun, source: ReviewTable) -> pd.DataFrame:
    """Evaluate every model of `run` on the reviews of `source` that the run does not contain.

    Returns:
        The table of `evaluate_run`. Its `attrs` hold `rows_read`, and the row counts `skipped` and `scored` by reason.

    Raises:
        UserError: If no review can be evaluated, or the rating scale differs from the run's.
    """
    data = run.data
    reviews, duplicate_counts = _select_new_reviews(data, source.table)
    skipped_counts = source.dropped_counts | duplicate_counts
    if reviews.empty:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in skipped_counts.items())
        raise UserError(
            f"No review in it is new to the run ({reasons}).",
            remedy=Remedy("set_option", "on", purpose="To choose a file with later reviews"),
        )
    _validate_rating_scale(data, source.table.rating)

    pairs = data.find_pairs(reviews.user_id, reviews.item_id)
    is_unknown_user, is_unknown_item = pairs.user_indices < 0, pairs.item_indices < 0
    has_known_ids = ~is_unknown_user & ~is_unknown_item
    reviews = reviews.assign(user_index=pairs.user_indices, item_index=pairs.item_indices, has_known_ids=has_known_ids)
    latest_timestamps = data.reviews.groupby("user_id").timestamp.max().reindex(reviews.user_id).set_axis(reviews.index)
    # Ranking a backdated review would feed the model a sequence that extends past the target.
    is_backdated = (reviews.timestamp < latest_timestamps).fillna(False)
    reviews_by_mode = {
        REVIEW_GIVEN: reviews[reviews.text.map(has_words)],
        HISTORY_ONLY: reviews.assign(text=""),
        RANKING: reviews[~is_backdated],
    }
    rows = []
    for model_name in run.model_names:
        model = run.get_model(model_name)
        for mode in model.capabilities.modes:
            if len(reviews_by_mode[mode]):
                metrics = _evaluate_model(model, mode, reviews_by_mode[mode], has_unknown_ids=not has_known_ids.all())
                rows.append({"model": model_name, "mode": mode, "split": "new", **metrics})
    if not rows:
        raise UserError("Every new review is older than its user's latest in the run, so none can be ranked fairly.")
    scored_counts = _count_by_reason(
        {
            "unknown user": is_unknown_user,
            "unknown item": is_unknown_item,
            "older than the user's latest review in the run, so not ranked": is_backdated,
        }
    )
    table = build_metrics_table(rows)
    table.attrs = {"rows_read": source.rows_read, "skipped": skipped_counts, "scored": scored_counts}
    return table


def _evaluate_model(model: Recommender, mode: Mode, reviews: pd.DataFrame, *, has_unknown_ids: bool) -> dict[str, Any]:
    """Return `rows` and the metrics. If `has_unknown_ids`, add the primary metric on the rows with known ids."""
    if mode == RANKING:
        predictions = _rank_target_items(model, reviews.user_index.to_numpy(), reviews.item_index.to_numpy())
    else:
        predictions = predict_ratings(model, reviews).prediction.to_numpy()
    ratings, is_known = reviews.rating.to_numpy(), reviews.has_known_ids.to_numpy()
    metrics = {"rows": len(reviews), **compute_mode_metrics(mode, ratings, predictions)}
    if has_unknown_ids and is_known.any():
        metric = "ndcg@10" if mode == RANKING else "rmse"
        metrics[f"{metric}_known_ids"] = compute_mode_metrics(mode, ratings[is_known], predictions[is_known])[metric]
    return metrics


def _count_by_reason(masks: Mapping[str, np.ndarray | pd.Series]) -> dict[str, int]:
    return {reason: int(mask.sum()) for reason, mask in masks.items() if mask.any()}


def _select_new_reviews(data: Dataset, reviews: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return the reviews whose pair and text are both absent from `data`, and counts of the rest by reason."""
    old_count = len(data.reviews)
    is_same_review = reviews.review_id.isin(data.reviews.review_id).to_numpy()
    is_known_pair = data.find_pairs(reviews.user_id, reviews.item_id).target_indices >= 0
    columns = ["user_id", "item_id", "rating", "text", "timestamp"]
    combined = pd.concat([data.reviews[columns], reviews[columns]], ignore_index=True)
    if is_anonymous(combined.user_id).any():
        is_same_review = is_same_review | _find_renamed_reviews(combined, old_count)
        is_known_pair |= is_same_review
    duplicate_groups = compute_duplicate_groups(combined)
    is_copy = np.isin(duplicate_groups[old_count:], duplicate_groups[:old_count])
    counts = _count_by_reason(
        {
            "already in the run": is_same_review,
            "the run has another review of this user and item": is_known_pair & ~is_same_review,
            "copy of the user's review of another item in the run": is_copy & ~is_known_pair,
        }
    )
    return reviews[~is_known_pair & ~is_copy].reset_index(drop=True), counts


def _find_renamed_reviews(combined: pd.DataFrame, old_count: int) -> np.ndarray:
    """Find the new reviews that the run has under another user id: a name can be a placeholder in only one file.

    Args:
        combined: The run's `old_count` reviews, followed by the new ones.
        old_count: The number of reviews in the run.

    Returns:
        A boolean mask over the new reviews.
    """
    hashes = pd.util.hash_pandas_object(combined.drop(columns="user_id"), index=False).to_numpy()
    lengths = combined.text.str.len()
    is_distinctive = ((lengths >= MIN_UNIQUE_TEXT_LENGTH) | ((lengths > 0) & combined.timestamp.notna())).to_numpy()
    has_anonymous_user, is_old = is_anonymous(combined.user_id), np.arange(len(combined)) < old_count
    matches_named = np.isin(hashes, hashes[is_old & ~has_anonymous_user])
    matches_anonymous = np.isin(hashes, hashes[is_old & has_anonymous_user])
    return (np.where(has_anonymous_user, matches_named, matches_anonymous) & is_distinctive)[old_count:]


def _validate_rating_scale(data: Dataset, ratings: pd.Series) -> None:
    """Raise UserError if the maximum of one rating scale is at least twice that of the other."""
    run_maximum = max(find_standard_scale(data.reviews.rating)[1], data.scale[1])
    new_maximum = find_standard_scale(ratings)[1]
    is_larger = new_maximum >= 2 * run_maximum > 0
    is_smaller = run_maximum >= 2 * new_maximum > 0 and len(ratings) >= MIN_SCALE_RATING_COUNT
    if is_larger or is_smaller:
        raise UserError(
            f"The new ratings are out of {new_maximum:g}, and the run's are out of {run_maximum:g}. "
            "Convert them to the run's scale.",
            remedy=Remedy("set_option", "columns", {"rating": "NAME"}, purpose="To read another column instead"),
        )


def _rank_target_items(model: Recommender, user_indices: np.ndarray, item_indices: np.ndarray) -> np.ndarray:
    """Rank each item within its user's recommendations.

    Args:
        model: A ranking model.
        user_indices: Shape (N,), with -1 for an unknown user.
        item_indices: Shape (N,), with -1 for an unknown item.

    Returns:
        1-based ranks, shape (N,). An unknown item is never recommended, so its rank is infinite.
    """
    ranks = np.full(len(item_indices), np.inf)
    known_indices = np.flatnonzero(item_indices >= 0)
    if not len(known_indices):
        return ranks
    unique_users, pair_indices = np.unique(user_indices[known_indices], return_inverse=True)
    target_items = item_indices[known_indices]
    with create_progress_bar("ranking", len(unique_users), "user", delay=2) as progress_bar:
        inputs = model.build_inputs(build_recommendation_pairs(unique_users), RANKING)
        for batch, scores in iterate_catalogue_scores(model, inputs):
            # All unknown users have the same row of scores, so the targets of one batch are unbounded in number.
            for chunk in iterate_chunks(np.flatnonzero(np.isin(pair_indices, batch)), USER_BATCH_SIZE):
                chunk_scores = scores[pair_indices[chunk] - batch[0]]
                ranks[known_indices[chunk]] = compute_ranks(model.context, chunk_scores, target_items[chunk])
            progress_bar.update(len(batch))
    return ranks
