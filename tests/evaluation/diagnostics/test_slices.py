import numpy as np
import pytest

from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN
from recsys.evaluation.accuracy import load_predictions
from recsys.evaluation.diagnostics.slices import CountRange, RatingLevel, analyze_errors
from recsys.reporting.text.slices import format_error_summary
from tests.evaluation.helpers import TEXT_MODEL_MODES, get_test_ratings


@pytest.mark.parametrize(("model_name", "mode"), TEXT_MODEL_MODES)
def test_slices_of_each_dimension_pool_to_the_overall_metric(demo, model_name, mode):
    analysis = analyze_errors(demo.loaded, model_name, mode, load_predictions(demo.loaded, model_name, mode))
    expected = demo.evaluate().set_index(["model", "mode"]).loc[model_name, mode]
    metric, exponent = ("hr@10", 1) if mode == RANKING else ("rmse", 2)
    assert analysis.baseline_name == ("popularity" if mode == RANKING else "bias")
    assert len(analysis.dimensions) == 6
    for slices in map(analysis.get_slices, analysis.dimensions):
        pair_counts = [data_slice.pair_count for data_slice in slices]
        pooled = np.average([data_slice.metric.value**exponent for data_slice in slices], weights=pair_counts)
        assert sum(pair_counts) == expected.rows
        assert pooled == pytest.approx(expected[metric] ** exponent)


def test_analysis_detects_planted_weakness(demo):
    ratings = get_test_ratings(demo)
    item_counts = demo.data.item_train_counts[demo.data.item_indices[ratings.index]]
    is_popular = item_counts > np.quantile(item_counts, 0.9, method="lower")
    predictions, worst_index = ratings + np.where(is_popular, 2, 0.1), ratings.index[is_popular.argmax()]
    predictions[worst_index] += 1
    analysis = analyze_errors(demo.loaded, "hnner", HISTORY_ONLY, predictions)

    *other_slices, popular = analysis.get_slices("item_popularity")
    low, high = item_counts[is_popular].min(), item_counts.max()
    assert (popular.key, popular.is_weak, popular.is_behind_baseline) == (CountRange(low, high), True, True)
    assert not any(data_slice.is_weak or data_slice.is_behind_baseline for data_slice in other_slices)
    assert popular.worst_predictions.index[0] == worst_index
    assert f"It is measurably weak on items with {low} to {high} training reviews" in format_error_summary(analysis)


def test_analysis_reports_worse_slice_when_it_is_too_small_to_test(demo):
    ratings = get_test_ratings(demo)
    ratings = ratings.drop(ratings.index[ratings == 1][5:])
    predictions = ratings + np.select([ratings == 1, ratings == 3], [2.31, 1.06], 0.1)
    analysis = analyze_errors(demo.loaded, "hnner", REVIEW_GIVEN, predictions)
    weakest = analysis.select_main_weaknesses()[0]
    assert weakest.key == RatingLevel(3, is_rounded=False)
    assert analysis.find_worse_slice(weakest).key == RatingLevel(1, is_rounded=False)
    summary = format_error_summary(analysis)
    assert "measurably weak on reviews rated 3 (1.06, " in summary
    assert "even worse on reviews rated 1 (2.31, 5 pairs), but that is too few to be sure" in summary


def test_analysis_finds_no_weak_slice_when_errors_are_equal(demo):
    analysis = analyze_errors(demo.loaded, "hnner", HISTORY_ONLY, get_test_ratings(demo) + 0.25)
    assert analysis.select_main_weaknesses() == []
    assert "No slice of 20 pairs or more is worse" in format_error_summary(analysis)
