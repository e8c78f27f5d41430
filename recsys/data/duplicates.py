"""Detection of reviews whose text is a duplicate of another."""

import numpy as np
import pandas as pd

from recsys.data.anonymous import is_anonymous
from recsys.data.cleaning import convert_to_strings

PREFIX_LENGTH = 24  # characters
MIN_UNIQUE_TEXT_LENGTH = 40  # characters; two people may well write the same shorter text


def _fold_unicode_case(text: str) -> str:
    """Upper-casing first and removing the combining dot make Turkish I, İ, ı and i one letter."""
    return text.upper().casefold().replace("\u0307", "")


def _fold_case(texts: pd.Series) -> pd.Series:
    folded = texts.astype("str").str.lower()
    is_ascii = texts.str.isascii().to_numpy(bool)
    folded[~is_ascii] = convert_to_strings(texts[~is_ascii], _fold_unicode_case).array
    return folded


def _compute_author_keys(reviews: pd.DataFrame) -> pd.Series:
    """Return the user ids, except that anonymous long texts with one rating and one date count as one author's."""
    anonymous_mask = is_anonymous(reviews.user_id)
    if not anonymous_mask.any():
        return reviews.user_id
    keys = "\0" + reviews.rating.astype("str") + " " + reviews.timestamp.astype("str").fillna("")
    return reviews.user_id.mask(anonymous_mask & (reviews.text.str.len() >= MIN_UNIQUE_TEXT_LENGTH), keys)


def compute_duplicate_groups(reviews: pd.DataFrame) -> np.ndarray:
    """Group the reviews in which one author wrote the same text, ignoring case.

    Args:
        reviews: N rows with `user_id`, `rating`, `text` and `timestamp`.

    Returns:
        Group numbers, shape (N,). A review without text is alone in its group.
    """
    # Comparing whole texts is slow, and only those with one author and one prefix can be equal.
    prefixes = _fold_case(reviews.text.str[: 2 * PREFIX_LENGTH]).str[:PREFIX_LENGTH]  # folding can change a length
    buckets = reviews.groupby([_compute_author_keys(reviews), prefixes], sort=False).ngroup().to_numpy()
    is_candidate = np.bincount(buckets)[buckets] > 1
    text_codes = np.zeros(len(reviews), int)
    text_codes[is_candidate] = pd.factorize(_fold_case(reviews.text[is_candidate]))[0]
    groups = pd.factorize(buckets * len(reviews) + text_codes)[0]
    return np.where(reviews.text == "", len(reviews) + np.arange(len(reviews)), groups)
