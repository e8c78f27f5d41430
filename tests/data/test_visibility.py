import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys.data.dataset import Dataset
from recsys.data.indices import TEST, TRAIN, VALID
from recsys.data.splitting import split_reviews
from tests.data.helpers import PROPERTY_SETTINGS, REVIEW_TABLES, build_review_table


@PROPERTY_SETTINGS
@given(REVIEW_TABLES, st.sampled_from(["last", "random", "time"]))
def test_history_excludes_target_duplicates_and_later_reviews(reviews, split):
    data = Dataset(split_reviews(reviews, split, 0), None, {})
    for target_index, user_index in enumerate(data.user_indices):
        history = data.visibility.get_history(user_index, target_index)
        assert (data.time_order[history] < data.time_order[target_index]).all()
        assert (data.partitions[history] <= (VALID if data.partitions[target_index] == TEST else TRAIN)).all()
        assert data.duplicate_groups[target_index] not in data.duplicate_groups[history]


@PROPERTY_SETTINGS
@given(REVIEW_TABLES, st.sampled_from(["last", "random", "time"]))
def test_inputs_exclude_target_duplicates_and_held_out_reviews(reviews, split):
    data = Dataset(split_reviews(reviews, split, 0), None, {})
    for target_index, user_index in enumerate(data.user_indices):
        input_indices = data.visibility.filter_inputs(data.reviews_by_user[user_index], target_index)
        assert (data.partitions[input_indices] == TRAIN).all()
        assert data.duplicate_groups[target_index] not in data.duplicate_groups[input_indices]


@pytest.mark.parametrize(("target_index", "expected"), [(0, [1]), (2, [1, 0]), (3, [2, 1, 0]), (-1, [3, 2, 1, 0])])
def test_known_reviews_depend_on_partition_of_target(target_index, expected):
    reviews = build_review_table([(0, day, "", day) for day in range(4)])
    data = Dataset(split_reviews(reviews, "last", 0), None, {})
    assert data.visibility.get_known_reviews(0, target_index).tolist() == expected
