import pandas as pd
import pytest

from recsys.data.anonymous import is_anonymous
from recsys.data.readers.reviews import REPEATED_PAIR_REASON, read_reviews
from recsys.data.splitting import split_reviews


def build_reviews(users, column="userName", **columns):
    texts = [f"Remark number {index} on this app." for index in range(len(users))]
    return pd.DataFrame({column: users, "item_id": "app", "rating": 4, "text": texts, **columns})


@pytest.mark.parametrize(
    ("column", "placeholder", "count"),
    [
        ("userName", "Anonymous", 2),
        ("userName", "Amazon Customer", 2),
        ("userName", "Ein Google-Nutzer", 4),
        ("userName", "", 1),
        ("customer_id", "0", 2),
        ("customer_id", "99999", 4),
    ],
)
def test_placeholder_rows_get_distinct_user_ids(column, placeholder, count):
    reviews = read_reviews(build_reviews([*[placeholder] * count, "17", "18"], column))
    assert is_anonymous(reviews.table.user_id).tolist() == [True] * count + [False, False]
    assert reviews.table.user_id.is_unique
    assert (reviews.placeholder_counts, reviews.dropped_counts) == ({placeholder: count}, {})


def test_named_placeholder_is_anonymous_when_no_item_repeats():
    frame = build_reviews(["Guest", "Guest", "ann", "ann"], item_id=list("abab"))
    assert is_anonymous(read_reviews(frame).table.user_id).tolist() == [True, True, False, False]


@pytest.mark.parametrize(("column", "users"), [("userName", ["ann"] * 3), ("user_id", ["A1"] * 11 + ["A2"] * 10)])
def test_latest_review_is_kept_when_real_user_edits_it(column, users):
    reviews = read_reviews(build_reviews(users, column))
    assert reviews.table.user_id.tolist() == sorted(set(users))
    assert reviews.dropped_counts == {REPEATED_PAIR_REASON: len(users) - len(set(users))}


def test_user_0_is_kept_when_ids_are_zero_based():
    frame = build_reviews([0, 0, 1, 1], "user_id", item_id=list("abab"))
    assert read_reviews(frame).table.user_id.tolist() == ["0", "0", "1", "1"]


def test_rows_are_kept_when_users_have_histories_and_item_column_is_missing(sample):
    frame = sample.reviews.drop(columns="item_id").drop_duplicates(["user_id", "text"])
    assert len(read_reviews(frame).table) == len(frame)


def test_anonymous_ids_are_stable_under_reordering_and_sampling():
    frame = build_reviews(["Anonymous"] * 30)
    frame = pd.concat([frame, frame.head(2)], ignore_index=True)
    full_table = read_reviews(frame).table
    assert len(full_table) == full_table.review_id.nunique() == 32
    assert set(read_reviews(frame[::-1]).table.review_id) == set(full_table.review_id)
    sampled = read_reviews(frame, sample=5).table
    assert sampled.review_id.isin(full_table.review_id).tolist() == [True] * 5


def test_duplicated_anonymous_review_stays_in_one_partition():
    texts = [f"Review {index}, which a scraper has written to the file twice." for index in range(50)]
    frame = pd.DataFrame({"rating": 4, "text": [*texts, *texts, *["Good"] * 50]})
    partition_counts = split_reviews(read_reviews(frame).table, "random", 0).groupby("text").split.nunique()
    assert partition_counts.pop("Good") == 3
    assert set(partition_counts) == {1}


def test_short_names_are_placeholders_when_several_repeat_on_item():
    reviews = read_reviews(build_reviews(["Sam", "Kim L.", "j***8", "Ida Writer"] * 2))
    assert (set(reviews.placeholder_counts), reviews.dropped_counts) == (
        {"Sam", "Kim L.", "j***8"},
        {REPEATED_PAIR_REASON: 1},
    )


def test_rows_without_user_and_text_are_kept_when_frequent():
    reviews = read_reviews(build_reviews(["ann", "", "", ""], text=""))
    assert (len(reviews.table), reviews.dropped_counts) == (4, {})
