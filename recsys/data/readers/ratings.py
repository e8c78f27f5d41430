"""Parsing of ratings in their usual written forms, and inference of their scale."""

import re
import unicodedata
from functools import lru_cache

import numpy as np
import pandas as pd

from recsys.core.errors import Remedy, UserError
from recsys.data.cleaning import MISSING_VALUES, convert_to_strings, validate_mostly_readable

_NUMBER = r"(?:\d{1,9}(?:[.,]\d+)?(?:e[+-]?0?\d)?|\.\d+)"
_UNIT = r"(?:stars?|points?|sterne?n?|[ée]toiles?|estrell?as?|stell[ae]|sterren|bubbles?|星|[★*%])"
_FRACTION = (
    rf"(?:rated |rating: ?)?([+-]?{_NUMBER})(?:[ -]?{_UNIT})?(?: ?(?:/|out of|of|von|sur|de|su|van) ?({_NUMBER}))?"
)
_RATING = re.compile(rf"{_FRACTION} ?{_UNIT}?\.?(?: ?[-–:=(] ?[^\W\d][^\d]{{0,40}})?")  # also "4 - Good"
_RATING_BY_LABEL = {
    **{"one": 1, "two": 2, "three": 3, "four": 4, "five": 5},  # Google Business Profile
    **{"very dissatisfied": 1, "dissatisfied": 2, "neutral": 3, "satisfied": 4, "very satisfied": 5},
    **{"somewhat dissatisfied": 2, "neither satisfied nor dissatisfied": 3, "somewhat satisfied": 4},
}
_RATING_BY_THUMB = {
    **dict.fromkeys(["true", "yes", "recommended", "positive", "like", "liked", "up", "thumbs up", "👍"], 1.0),
    "neutral": 0.5,
    **dict.fromkeys(
        ["false", "no", "not recommended", "negative", "dislike", "disliked", "down", "thumbs down", "👎"], 0.0
    ),
}
_STAR_SYMBOLS = re.compile(r"([★⭐]*)☆*")
STANDARD_SCALES = ((-1, 1), (0.5, 5), (0, 5), (0, 10), (-10, 10), (0, 100))
STANDARD_MAXIMA = (4, 5, 10, 100)
MIN_FULL_RANGE_COUNT = 100  # from this many ratings on, a range such as 1 to 7 is taken for the whole scale
ZERO_MEANINGS = ("rating", "unrated")
MAX_OUTLIER_FRACTION = 0.01  # up to this fraction of the rows does not widen the scale
MAX_FAR_OUTLIER_FRACTION = 0.25  # nor does this fraction, if it lies far outside


class AmbiguousZeroRatingError(UserError):
    """The user has to say what a rating of 0 means: one of ZERO_MEANINGS."""


def read_ratings(cells: pd.Series, zero: str | None) -> tuple[pd.Series, dict[str, pd.Series], float | None]:
    """Parse a column of ratings and convert them to one scale.

    Args:
        cells: The rating column, indexed by row number.
        zero: One of ZERO_MEANINGS, or None to infer what a rating of 0 means.

    Returns:
        The ratings; for each reason, a mask of the rows that have no usable rating; and the maximum of the scale if
        most ratings state it, as in "4/5".

    Raises:
        AmbiguousZeroRatingError: If `zero` is None and 0 could have either meaning.
    """
    if zero not in (None, *ZERO_MEANINGS):
        raise UserError(f"`zero` must be {' or '.join(ZERO_MEANINGS)}, got {zero!r}.")
    texts = convert_to_strings(cells)
    is_missing = texts.str.lower().isin(MISSING_VALUES)
    ambiguous = texts[texts.str.fullmatch(r"[1-9]\d{0,2},\d{3}")]
    if len(ambiguous):
        raise UserError(
            f"Row {ambiguous.index[0]:,} has the rating '{ambiguous.iloc[0]}', where the comma could mark "
            "decimals or thousands. Write ratings with a decimal point."
        )
    codes, distinct_texts = pd.factorize(texts)
    parsed = parse_ratings(distinct_texts.tolist(), np.bincount(codes))[codes]
    values, maxima = (pd.Series(column, index=cells.index) for column in parsed.T)
    is_unreadable = values.isna() & ~is_missing
    remedy = Remedy("set_option", "columns", purpose="To take the rating from another column")
    validate_mostly_readable(texts, is_unreadable, ~is_missing, "Write ratings as 4, 4.5 or 4/5.", remedy)

    is_rare_maximum = maxima.map(maxima.value_counts()) <= _get_max_outlier_count(len(values))
    has_invalid_maximum = ~maxima.isin(STANDARD_MAXIMA) & is_rare_maximum  # a typo such as 4/50
    lacks_maximum = values.notna() & maxima.isna()
    has_maximum = maxima.notna() & ~has_invalid_maximum
    drop_masks = {"no rating": is_missing, "rating is not a number": is_unreadable}
    if zero == "unrated":
        drop_masks["rating is 0, for not rated"] = values == 0
        lacks_maximum &= values != 0
    is_scale_stated = has_maximum.sum() > lacks_maximum.sum()
    if is_scale_stated:
        low, high = 0.0, float(maxima[has_maximum].mode().max())
        if maxima[has_maximum].nunique() > 1:
            drop_masks["rating names no scale, in a file of mixed scales"] = lacks_maximum
    else:
        low, high = find_standard_scale(values[lacks_maximum])
        if zero == "rating":
            low = min(low, 0)
        elif low == 0:
            _reject_ambiguous_zero(values[lacks_maximum], high)
    is_outside = (lacks_maximum & ~values.between(low, high)) | (has_maximum & ~values.between(0, maxima))
    drop_masks["rating is outside the file's scale"] = is_outside | has_invalid_maximum
    rescaled = values.mask(has_maximum & (maxima != high), values * high / maxima)
    return rescaled, drop_masks, high if is_scale_stated else None


def parse_ratings(texts: list[str], counts: np.ndarray | None = None) -> np.ndarray:
    """Return each text's value and stated maximum, shape (N, 2), with NaN where there is none.

    Words such as "true" and "negative" count as 1 and 0 out of 1, if they outnumber the numbers. `counts` gives the
    number of rows that have each text.
    """
    counts = np.ones(len(texts)) if counts is None else counts
    numbers = np.array([_parse_rating(text[:100]) for text in texts]).reshape(-1, 2)
    thumbs = np.array([(_RATING_BY_THUMB.get(text.lower(), np.nan), 1.0) for text in texts]).reshape(-1, 2)
    thumb_count = counts[~np.isnan(thumbs[:, 0])].sum()
    number_count = counts[~np.isnan(numbers[:, 0])].sum()
    return thumbs if thumb_count > number_count else numbers


@lru_cache(maxsize=1024)
def _parse_rating(text: str) -> tuple[float, float]:
    """Return the value of `text` and its stated maximum, with NaN for either that is absent."""
    text = unicodedata.normalize("NFKC", text).lower().replace("−", "-").replace("\ufe0f", "")
    if match := _RATING.fullmatch(text):
        value, maximum = (float((group or "nan").replace(",", ".")) for group in match.groups())
        if maximum != 0:
            return value, maximum
    elif text and (match := _STAR_SYMBOLS.fullmatch(text)):
        return len(match[1]), np.nan
    label = re.sub(" stars?$", "", text).replace("unsatisfied", "dissatisfied")
    return _RATING_BY_LABEL.get(label, np.nan), np.nan


def _get_max_outlier_count(row_count: int) -> float:
    """Return how many rows may be outliers. Among under 20 rows, even a single value is not one."""
    return max(1, row_count * MAX_OUTLIER_FRACTION) if row_count >= 20 else 0


def _reject_ambiguous_zero(values: pd.Series, scale_maximum: float) -> None:
    """A scale up to 5 seldom starts at 0. Longer scales often do, but then 0 is seldom the most frequent rating."""
    zero_count = int((values == 0).sum())
    if not zero_count:
        return
    is_ambiguous = values.max() > 4 if scale_maximum == 5 else zero_count > values[values != 0].value_counts().max()
    if is_ambiguous:
        raise AmbiguousZeroRatingError(
            f"The rating is 0 in {zero_count:,} of {len(values):,} rows, which could be the lowest rating or mean "
            '"not rated".',
            remedy=Remedy("set_option", "zero", "rating", alternative=Remedy("set_option", "zero", "unrated")),
        )


def find_standard_scale(values: pd.Series) -> tuple[float, float]:
    """Return the narrowest of STANDARD_SCALES that holds all `values` but outliers, or else their range."""
    is_unrated_code = (values < 0) & (values[values < 0].nunique() == 1)  # a code such as -1, not half of a scale
    for low, high in STANDARD_SCALES:
        is_outside = ~values.between(low, high)
        is_far_outside = is_outside & (is_unrated_code | (values.abs() > max(10, 2 * high)))
        if is_far_outside.sum() <= len(values) * MAX_FAR_OUTLIER_FRACTION and (
            is_outside & ~is_far_outside
        ).sum() <= _get_max_outlier_count(len(values)):
            return low, high
    return values.min(), values.max()


def infer_scale(ratings: np.ndarray, stated_maximum: float | None = None) -> tuple[float, float]:
    """Return the lowest and highest possible rating: a file of 4s and 5s is on a scale of 1 to 5.

    Args:
        ratings: The training ratings.
        stated_maximum: The maximum of the scale, if the file writes ratings as in "4/10".
    """
    low, high = float(ratings.min()), float(ratings.max())
    if low < 0:
        return low, high
    if stated_maximum == 1 or (high <= 1 and low < high):
        return 0.0, 1.0
    if stated_maximum:
        return min(low, 1.0), stated_maximum
    fills_range = low <= 1 and high >= 4 and high.is_integer() and high <= 20 and len(ratings) >= MIN_FULL_RANGE_COUNT
    if low == high or high > 100 or (fills_range and (ratings == high).mean() >= 0.05):
        return low, high
    maximum = next(maximum for maximum in (5.0, 10.0, 100.0) if high <= maximum)
    return (0.0 if maximum == 100 else min(low, 1.0)), maximum
