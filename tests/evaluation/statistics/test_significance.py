import numpy as np
import pytest
from scipy import stats

from recsys.evaluation.statistics.significance import apply_holm_correction, compute_differences

NO_DIFFERENCE = "no measurable difference"


def compare_pair(reference, candidate, user_indices, *, lower_is_better=True, **options):
    return compute_differences(reference, [candidate], user_indices, lower_is_better=lower_is_better, **options).iloc[0]


def simulate_findings(rng, planted_difference, *, lower_is_better=True):
    """Compare five models of three seeds with a reference. Only the first differs from it."""
    reference, first, *rest = rng.normal(size=120) + rng.normal(0, 0.3, size=(6, 3, 120))
    candidates, user_indices = [first + planted_difference, *rest], np.repeat(np.arange(60), 2)
    return compute_differences(reference, candidates, user_indices, lower_is_better=lower_is_better).finding.tolist()


def test_compute_differences_matches_scipy():
    rng = np.random.default_rng(1)
    reference = rng.normal(size=(100, 3)) ** 2
    candidate = (np.sqrt(reference) + rng.normal(0.03, 0.2, size=(100, 1))) ** 2
    user_indices = np.repeat(np.arange(100), 3)
    result = compare_pair(reference.reshape(1, -1), candidate.reshape(1, -1), user_indices, take_root=True)

    def compute_rmse_difference(first, second, axis):
        return first.mean(axis) ** 0.5 - second.mean(axis) ** 0.5

    user_means = candidate.mean(1), reference.mean(1)
    bootstrap = stats.bootstrap(user_means, compute_rmse_difference, paired=True, method="percentile", rng=0)
    expected = bootstrap.confidence_interval
    assert result.difference == pytest.approx(candidate.mean() ** 0.5 - reference.mean() ** 0.5)
    assert (result.low, result.high) == pytest.approx(expected, abs=0.05 * (expected.high - expected.low))
    assert result.p == pytest.approx(stats.ttest_rel(*user_means).pvalue)


@pytest.mark.parametrize(
    ("p_values", "expected"), [([0.01, 0.04, 0.03, 0.005], [0.03, 0.06, 0.06, 0.02]), ([0.9, 0.6], [1, 1])]
)
def test_holm_correction_matches_worked_example(p_values, expected):
    assert apply_holm_correction(np.array(p_values)) == pytest.approx(expected)


def test_family_wise_error_rate_is_bounded_when_models_are_equal():
    rng = np.random.default_rng(2)
    assert sum(set(simulate_findings(rng, 0)) != {NO_DIFFERENCE} for _ in range(40)) <= 2


@pytest.mark.parametrize(("lower_is_better", "expected"), [(True, "worse"), (False, "better")])
def test_planted_difference_is_detected(lower_is_better, expected):
    findings = simulate_findings(np.random.default_rng(2), 0.2, lower_is_better=lower_is_better)
    assert findings == [expected, *[NO_DIFFERENCE] * 4]


def test_interval_is_unchanged_when_each_row_is_repeated():
    reference, candidate = np.random.default_rng(3).normal(size=(2, 1, 30))
    expected = compare_pair(reference, candidate, np.arange(30))
    repeated = compare_pair(reference.repeat(20, 1), candidate.repeat(20, 1), np.arange(30).repeat(20))
    assert repeated[["low", "high", "p"]].tolist() == pytest.approx(expected[["low", "high", "p"]].tolist())


def test_difference_is_significant_only_when_it_exceeds_seed_variance():
    reference, user_indices = np.random.default_rng(4).normal(size=(1, 500)), np.arange(500)
    assert compare_pair(reference, reference + np.array([[0.05], [0.04], [0.06]]), user_indices).finding == "worse"
    noisy = compare_pair(reference, reference + np.array([[0.25], [-0.15], [0.05]]), user_indices)
    assert noisy.p < 0.001
    assert noisy.p_overall > 0.5
    assert noisy.low < 0
    assert noisy.finding == NO_DIFFERENCE


@pytest.mark.parametrize("seed_count", [2, 5])
def test_false_positive_rate_is_bounded_with_few_seeds(seed_count):
    rng, findings = np.random.default_rng(6), []
    for _ in range(80):
        reference, candidate = rng.normal(size=(2, seed_count, 1)) + np.zeros(20)
        findings.append(compare_pair(reference, candidate, np.arange(20)).finding)
    assert findings.count(NO_DIFFERENCE) >= 74


def test_interval_is_zero_when_models_are_identical():
    terms = np.random.default_rng(5).random((1, 50))
    result = compare_pair(terms, terms.repeat(3, 0), np.arange(50))
    assert (result.low, result.high, result.p, result.finding) == (0, 0, 1, NO_DIFFERENCE)


def test_difference_is_untested_when_users_are_too_few():
    terms = np.random.default_rng(5).random((1, 50))
    assert compare_pair(terms, terms + 1, np.arange(50) % 3).finding == "too few users"


def test_difference_is_insignificant_when_candidate_is_one_seed_of_reference():
    reference = np.random.default_rng(0).random(400) + np.array([-0.02, -0.01, 0, 0.01, 0.02])[:, None]
    result = compare_pair(reference, reference[:1], np.arange(400), lower_is_better=False)
    assert result.p < 0.001
    assert result.finding == NO_DIFFERENCE


def test_interval_is_unchanged_when_other_models_join_the_table():
    reference, first, second = np.random.default_rng(7).random((3, 3, 60))
    together = compute_differences(reference, [first, second], np.arange(60), lower_is_better=True).iloc[1]
    alone = compare_pair(reference, second, np.arange(60))
    assert (together.low, together.high) == pytest.approx((alone.low, alone.high), abs=1e-10)
