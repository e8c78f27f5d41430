"""Helpers of the evaluation tests."""

import pandas as pd

from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN
from recsys.data.indices import TEST

TEXT_MODEL_MODES = [("hnner", REVIEW_GIVEN), ("hnner", HISTORY_ONLY), ("dlur", RANKING)]


def explain_review(run, review_index, **options):
    review = run.data.reviews.iloc[review_index]
    return run.explain(review.user_id, review.item_id, **options)


def get_test_ratings(run):
    """Return the true test ratings in the form of `load_predictions`."""
    review_indices = run.data.get_partition_indices(TEST)
    return pd.Series(run.data.ratings[review_indices], review_indices, dtype=float)
