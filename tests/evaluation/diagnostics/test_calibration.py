import pytest

from recsys.evaluation.diagnostics.calibration import compute_calibration
from recsys.evaluation.diagnostics.slices import MIN_PAIR_COUNT
from recsys.reporting.text.diagnosis import format_calibration_summary
from tests.evaluation.helpers import get_test_ratings


@pytest.mark.parametrize(("shift", "expected_phrase"), [(0, "No group"), (0.5, "too high"), (-0.5, "too low")])
def test_calibration_detects_constant_shift(demo, shift, expected_phrase):
    ratings = get_test_ratings(demo)
    calibration = compute_calibration(demo.data, ratings + shift)
    assert calibration.bins.pair_count.sum() == len(ratings)
    assert calibration.expected_calibration_error == pytest.approx(abs(shift))
    assert calibration.miscalibrated_bins.empty == (shift == 0)
    assert expected_phrase in format_calibration_summary(calibration)


def test_calibration_is_inconclusive_when_pairs_are_too_few(demo):
    calibration = compute_calibration(demo.data, get_test_ratings(demo).head(MIN_PAIR_COUNT - 1))
    assert not calibration.is_conclusive
    assert format_calibration_summary(calibration).startswith("Too few")
