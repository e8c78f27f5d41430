import numpy as np
import pytest
from scipy import stats

from recsys.evaluation.statistics.intervals import MIN_USER_COUNT, estimate_mean, estimate_proportion, estimate_rmse

VALUES = np.random.default_rng(0).random(40)
USER_INDICES = np.arange(40)


def test_estimate_mean_matches_scipy_when_each_user_has_one_pair():
    expected = stats.ttest_1samp(VALUES, 0).confidence_interval()
    assert estimate_mean(VALUES, USER_INDICES)[1:] == pytest.approx(expected)


@pytest.mark.parametrize("hit_count", [0, 7])
def test_estimate_proportion_matches_wilson_interval(hit_count):
    expected = stats.binomtest(hit_count, 40).proportion_ci(method="wilson")
    assert estimate_proportion(np.arange(40) < hit_count, USER_INDICES)[1:] == pytest.approx(expected)


def test_estimate_rmse_is_unchanged_when_each_pair_is_repeated():
    expected = estimate_rmse(VALUES, USER_INDICES)
    assert estimate_rmse(VALUES.repeat(9), USER_INDICES.repeat(9)) == pytest.approx(expected)


@pytest.mark.parametrize("estimate", [estimate_mean, estimate_proportion, estimate_rmse])
def test_estimate_has_no_interval_when_users_are_too_few(estimate):
    assert estimate(VALUES, USER_INDICES % MIN_USER_COUNT).has_interval
    assert not estimate(VALUES, USER_INDICES % (MIN_USER_COUNT - 1)).has_interval
