"""Predictions and recommendations for any pairs and users."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from recsys.core import ragged
from recsys.core.errors import UserError
from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN, Mode
from recsys.core.progress import create_progress_bar
from recsys.data.indices import Pairs
from recsys.models.base import Recommender
from recsys.models.scoring import compute_ratings, iterate_catalogue_scores, select_top_items
from recsys.text.corpus import Corpus
from recsys.text.segmentation import has_words

PAIR_BATCH_SIZE = 1024


def _add_fallback_column(table: pd.DataFrame, user_indices: np.ndarray, item_indices: np.ndarray) -> pd.DataFrame:
    """Label the rows whose user or item index, each of shape (N,), is -1. With no such row, no column is added."""
    is_unknown_user, is_unknown_item = user_indices < 0, item_indices < 0
    if not (is_unknown_user | is_unknown_item).any():
        return table
    labels = np.select(
        [is_unknown_user & is_unknown_item, is_unknown_user, is_unknown_item],
        ["unknown user and item", "unknown user", "unknown item"],
        default="",
    )
    return table.assign(fallback=labels)


def predict_ratings(model: Recommender, table: pd.DataFrame) -> pd.DataFrame:
    """Predict each pair's rating, from its text if it has words and the model supports that mode.

    Args:
        model: A trained rating model.
        table: N rows with the string columns `user_id`, `item_id` and `text`.

    Returns:
        N rows with `user_id`, `item_id`, `prediction` and `mode`. `fallback` is added if any id is unknown, and
        `in_sample` if any pair is a training review.
    """
    data = model.context.data
    pairs = data.find_pairs(table.user_id, table.item_id)
    texts = table.text.to_numpy()
    uses_text = np.array([has_words(text) for text in texts], bool) & (REVIEW_GIVEN in model.capabilities.modes)
    stored_texts = data.reviews.text.array[pairs.target_indices].to_numpy()
    is_stored_text = (pairs.target_indices >= 0) & (texts == stored_texts)  # the corpus has segmented these already
    groups: list[tuple[Mode, bool, np.ndarray]] = [
        (REVIEW_GIVEN, True, uses_text & ~is_stored_text),
        (REVIEW_GIVEN, False, uses_text & is_stored_text),
        (HISTORY_ONLY, False, ~uses_text),
    ]
    # A batch of similar lengths needs little padding.
    order = np.argsort(np.where(uses_text, table.text.str.len().to_numpy(), 0), kind="stable")

    predictions = np.empty(len(table))
    with create_progress_bar("predicting", len(table), "pair", delay=2) as progress_bar:
        for mode, is_custom_text, row_mask in groups:
            for batch in ragged.iterate_chunks(order[row_mask[order]], PAIR_BATCH_SIZE):
                corpus = Corpus.build(list(texts[batch]), model.context.corpus.vocabulary) if is_custom_text else None
                predictions[batch] = compute_ratings(model, model.build_inputs(pairs[batch], mode, corpus))
                progress_bar.update(len(batch))

    modes = np.where(uses_text, REVIEW_GIVEN, HISTORY_ONLY)
    result = table[["user_id", "item_id"]].assign(prediction=predictions, mode=modes)
    result = _add_fallback_column(result, pairs.user_indices, pairs.item_indices)
    is_in_sample = data.is_training_review(pairs.target_indices)
    return result.assign(in_sample=is_in_sample) if is_in_sample.any() else result


def build_recommendation_pairs(user_indices: np.ndarray) -> Pairs:
    """Return pairs with no item and no target for `user_indices`, shape (N,), so that every known review is history."""
    return Pairs(user_indices, np.full(len(user_indices), -1), np.full(len(user_indices), -1))


def recommend_items(model: Recommender, user_ids: Sequence[str], top: int) -> pd.DataFrame:
    """Return each user's highest-scoring items, excluding those that the user has reviewed.

    Args:
        model: A trained ranking model.
        user_ids: The users, who may be unknown to the run.
        top: The maximum number of items for each user.

    Returns:
        A row for each recommendation, with `user_id`, `item_id`, `rank` (from 1) and `score`. `fallback` is added if
        any user is unknown.

    Raises:
        UserError: `top` is below 1.
    """
    if top < 1:
        raise UserError(f"top must be at least 1, got {top}.")
    data = model.context.data
    user_indices = data.user_ids.get_indexer(user_ids)
    records = []
    with create_progress_bar("recommending", len(user_indices), "user", delay=2) as progress_bar:
        inputs = model.build_inputs(build_recommendation_pairs(user_indices), RANKING)
        for batch, batch_scores in iterate_catalogue_scores(model, inputs):
            for pair_index, scores in zip(batch, batch_scores, strict=True):
                for rank, item_index in enumerate(select_top_items(model.context, scores, top), 1):
                    records.append((pair_index, item_index, rank, scores[item_index]))
            progress_bar.update(len(batch))

    fields = np.array(records, dtype=[("pair_index", int), ("item_index", int), ("rank", int), ("score", float)])
    table = pd.DataFrame(
        {
            "user_id": pd.Index(user_ids)[fields["pair_index"]],
            "item_id": data.item_ids[fields["item_index"]],
            "rank": fields["rank"],
            "score": fields["score"],
        }
    )
    return _add_fallback_column(table, user_indices[fields["pair_index"]], fields["item_index"])
