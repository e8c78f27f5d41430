from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys.core.errors import UserError
from recsys.data.duplicates import compute_duplicate_groups
from recsys.data.splitting import filter_users, split_reviews
from tests.data.helpers import PROPERTY_SETTINGS, REVIEW_TABLES, build_review_table, catch_error


@PROPERTY_SETTINGS
@given(REVIEW_TABLES, st.sampled_from(["last", "random", "time"]), st.integers(0, 3))
def test_split_keeps_duplicates_together_and_has_training_rows(reviews, split, seed):
    result = split_reviews(reviews, split, seed)
    assert (result.groupby(compute_duplicate_groups(result)).split.nunique() == 1).all()
    assert (result.split == "train").any()
    assert len(result) == len(reviews) or split == "time"


@PROPERTY_SETTINGS
@given(REVIEW_TABLES)
def test_last_split_holds_out_latest_two_reviews_of_each_user(reviews):
    result = split_reviews(reviews.assign(text=""), "last", 0)
    for _, rows in result.sort_values("moment").groupby("user_id"):
        assert rows.timestamp.is_monotonic_increasing
        tail = ["valid", "test"] if len(rows) >= 3 else []
        assert list(rows.split) == ["train"] * (len(rows) - len(tail)) + tail


@PROPERTY_SETTINGS
@given(REVIEW_TABLES)
def test_time_split_never_trains_on_later_review(reviews):
    dates = split_reviews(reviews, "time", 0).groupby("split").timestamp
    spans = [
        (dates.min()[partition], dates.max()[partition])
        for partition in ("train", "valid", "test")
        if partition in dates.groups
    ]
    assert all(before[1] < after[0] for before, after in pairwise(spans))


def test_timestamp_ties_depend_on_seed_and_not_on_file_order():
    reviews = build_review_table([(user, item, "", 5) for user in range(20) for item in range(6)])

    def get_test_review_ids(frame, seed):
        return set(split_reviews(frame, "last", seed).query("split == 'test'").review_id)

    assert get_test_review_ids(reviews, 0) == get_test_review_ids(reviews[::-1], 0) != get_test_review_ids(reviews, 1)


def test_random_split_is_70_10_20():
    reviews = build_review_table([(user, item, "", 0) for user in range(20) for item in range(10)])
    counts = split_reviews(reviews, "random", 0).split.value_counts()
    assert counts.to_dict() == {"train": 140, "valid": 20, "test": 40}


def test_split_uses_file_order_when_dates_are_missing():
    result = split_reviews(build_review_table([(0, item, "", None) for item in (7, 3, 9, 1)]), "last", 0)
    assert list(result.split) == ["train", "train", "valid", "test"]


@pytest.fixture
def duplicate_reviews():
    return build_review_table([(0, item, "same", item) for item in range(3)])


def test_column_split_keeps_partitions_of_file(duplicate_reviews):
    result = split_reviews(duplicate_reviews.assign(split=["test", "train", "validation"]), "column", 0)
    assert list(result.split) == ["test", "train", "valid"]


@pytest.mark.parametrize(("columns", "message"), [({}, "needs a column"), ({"split": "hold"}, "'hold'")])
def test_remedy_sets_split_when_split_column_is_missing_or_invalid(duplicate_reviews, columns, message):
    with pytest.raises(UserError, match=message) as error:
        split_reviews(duplicate_reviews.assign(**columns), "column", 0)
    assert error.value.remedy.option == "split"


def test_column_split_is_rejected_when_no_row_is_train(duplicate_reviews):
    with pytest.raises(UserError, match="no row as train"):
        split_reviews(duplicate_reviews.assign(split="test"), "column", 0)


def test_filter_users_counts_dropped_rows():
    reviews = build_review_table([(user, item, "", 0) for user in range(5) for item in range(user + 1)])
    remaining, dropped_counts = filter_users(reviews, min_review_count=3, sample=2, seed=0)
    assert remaining.user_id.nunique() == 2
    assert dropped_counts == {"user has under 3 reviews": 3, "user is not in the sample": 12 - len(remaining)}


def test_remedy_sets_min_user_reviews_when_no_user_remains(duplicate_reviews):
    error = catch_error(filter_users, duplicate_reviews, min_review_count=4, sample=None, seed=0)
    assert error.remedy.option == "min_user_reviews"
