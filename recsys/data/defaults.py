"""The training defaults that follow from a file's content."""

import numpy as np
import pandas as pd

from recsys.data.language import is_mostly_foreign

ENGLISH_ENCODER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# For each English encoder of a preset, the one that reads other languages.
MULTILINGUAL_COUNTERPARTS = {
    ENGLISH_ENCODER: MULTILINGUAL_ENCODER,
    "google-bert/bert-base-uncased": "google-bert/bert-base-multilingual-cased",
}
MIN_TESTED_USER_FRACTION = 0.1


def has_short_histories(review_counts: np.ndarray) -> bool:
    """Return whether most users have only one review. `review_counts` has shape (user_count,)."""
    return bool((review_counts == 1).mean() > 0.5)


def select_split(reviews: pd.DataFrame) -> str:
    """Return "column" if `reviews` has a split column, "random" if its histories are too short, or else "last"."""
    if "split" in reviews:
        return "column"
    review_counts = reviews.user_id.value_counts().to_numpy()
    # "last" tests only the users with three reviews or more.
    tested_fraction = (review_counts >= 3).mean()
    return "random" if has_short_histories(review_counts) or tested_fraction < MIN_TESTED_USER_FRACTION else "last"


def needs_multilingual_encoder(texts: pd.Series) -> bool:
    """Return whether the non-empty `texts` are mostly not in English."""
    return is_mostly_foreign(texts[texts != ""].array)
