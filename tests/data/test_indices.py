import numpy as np
import pytest

from recsys.data.indices import ReviewGroups


@pytest.fixture
def groups():
    """Group 0 has the reviews 0 to 7 in time order, and group 1 has review 8."""
    return ReviewGroups(np.array([0] * 8 + [1]), np.arange(9))


def accept_all(review_indices, target_indices):
    return np.ones(len(review_indices), bool)


def test_gather_reviews_skips_unknown_group(groups):
    batch_indices, review_indices = groups.gather_reviews(np.array([-1, 1]))
    assert (batch_indices.tolist(), review_indices.tolist()) == ([1], [8])


def test_select_latest_scans_past_rejected_reviews_and_pads(groups):
    def accept_earliest(review_indices, target_indices):
        return review_indices % 8 < 3

    selected = groups.select_latest(np.array([0, 1, -1]), np.full(3, -1), accept_earliest, 2, before_target=False)
    assert selected.tolist() == [[2, 1], [8, -1], [-1, -1]]


@pytest.mark.parametrize(("target_index", "expected"), [(4, [2, 0]), (5, [4, 2, 0]), (-1, [6, 4, 2, 0])])
def test_select_latest_starts_before_target_when_groups_are_filtered(groups, target_index, expected):
    filtered = groups.filter_reviews(np.arange(9) % 2 == 0)
    selected = filtered.select_latest(np.array([0]), np.array([target_index]), accept_all, 9, before_target=True)
    assert selected.tolist() == [expected]
