import numpy as np
import pandas as pd
import pytest

from recsys.core.errors import Remedy, UserError
from recsys.data.readers.ratings import AmbiguousZeroRatingError, infer_scale
from recsys.data.readers.reviews import read_reviews
from tests.data.helpers import read_columns

OUTSIDE = "rating is outside the file's scale"


@pytest.mark.parametrize(
    ("cells", "ratings", "dropped"),
    [
        (["4,5", "4 stars", "1 Star", "3/5", "2.0 out of 5 stars", "★★★★☆"], [4.5, 4, 1, 3, 2, 4], {}),
        (["4 - Good", "Rated 1 out of 5 stars", "FIVE", "3,0 von 5 Sternen", "2 (Poor)"], [4, 1, 5, 3, 2], {}),
        (["True", "false", "Recommended", "maybe"], [1, 0, 1], {"rating is not a number": 1}),
        ([4, 5, "yes"], [4, 5], {"rating is not a number": 1}),
        ([0, 2, 4, 5, 9], [0, 2, 4, 5, 9], {}),
        ([20, 85, 100], [20, 85, 100], {}),
        ([-1, 1, 1, 1, 0], [-1, 1, 1, 1, 0], {}),
        ([1200, 900], [1200, 900], {}),
        ([4, 5, 55, 3], [4, 5, 3], {OUTSIDE: 1}),
        ([4, 5, -1, 3], [4, 5, 3], {OUTSIDE: 1}),
        ([4, 5] * 10 + [7, 99], [4, 5] * 10, {OUTSIDE: 2}),
        ([0, 0, 1, 4], [0, 0, 1, 4], {}),
        (["0/5", "0/5", "5/5"], [0, 0, 5], {}),
        ([4, 5] * 10 + [0], [4, 5] * 10, {OUTSIDE: 1}),
        (["4/5"] * 20 + ["4/50", "6/5"], [4] * 20, {OUTSIDE: 2}),
        ([4, 5, "B+", "inf", None, "n/a"], [4, 5], {"rating is not a number": 2, "no rating": 2}),
        (["3/5", "4/5", "2/4", "9/10", "3"], [3, 4, 2.5, 4.5], {"rating names no scale, in a file of mixed scales": 1}),
    ],
)
def test_ratings_are_parsed_or_counted_as_dropped(cells, ratings, dropped):
    reviews = read_columns(rating=cells)
    assert (reviews.table["rating"].tolist(), reviews.dropped_counts) == (ratings, dropped)


AMBIGUOUS_RATINGS = [[0, 0, 3, 4, 5, 5], [0, 0, 7, 10]]


def read_with_zero(ratings, zero):
    return read_reviews(pd.DataFrame({"user": range(len(ratings)), "item": "i", "rating": ratings}), zero=zero)


@pytest.mark.parametrize("ratings", AMBIGUOUS_RATINGS)
def test_remedy_offers_both_meanings_when_zero_is_ambiguous(ratings):
    with pytest.raises(AmbiguousZeroRatingError, match="0 in 2 of") as error:
        read_with_zero(ratings, None)
    assert error.value.remedy == Remedy(
        "set_option", "zero", "rating", alternative=Remedy("set_option", "zero", "unrated")
    )


@pytest.mark.parametrize("ratings", AMBIGUOUS_RATINGS)
def test_zeros_are_kept_when_zero_is_rating(ratings):
    assert read_with_zero(ratings, "rating").table.rating.tolist() == ratings


@pytest.mark.parametrize("ratings", AMBIGUOUS_RATINGS)
def test_zeros_are_dropped_when_zero_is_unrated(ratings):
    reviews = read_with_zero(ratings, "unrated")
    assert (reviews.table.rating.tolist(), list(reviews.dropped_counts.values())) == (ratings[2:], [2])


def test_rating_is_rejected_when_comma_is_ambiguous():
    with pytest.raises(UserError, match="decimals or thousands"):
        read_columns(rating=["4", "1,234"])


def test_remedy_sets_columns_when_most_ratings_are_unreadable():
    with pytest.raises(UserError, match="Row 1 has 'good'") as error:
        read_columns(rating=["good", "bad", "4"])
    assert error.value.remedy.option == "columns"


@pytest.mark.parametrize(
    ("ratings", "stated_maximum", "expected"),
    [
        ([4, 5], None, (1, 5)),
        ([1, 2] * 100, None, (1, 5)),
        ([0.5, 4], None, (0.5, 5)),
        ([2.5, 9.6], None, (1, 10)),
        ([3, 4], 10, (1, 10)),
        ([1, 4, 7] * 50, None, (1, 7)),
        ([80, 96], None, (0, 100)),
        ([0, 1], None, (0, 1)),
        ([-2, 2], None, (-2, 2)),
        ([1, 1], None, (1, 1)),
    ],
)
def test_infer_scale_widens_observed_range(ratings, stated_maximum, expected):
    assert infer_scale(np.array(ratings, float), stated_maximum) == expected
