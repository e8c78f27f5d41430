import pytest

from recsys.core.modes import RANKING
from recsys.evaluation.accuracy import load_predictions
from recsys.evaluation.diagnostics.coverage import build_top_k_diagnostic, compute_coverage


@pytest.fixture(scope="module")
def recommendations(demo):
    return {name: build_top_k_diagnostic(demo.loaded, name).compute() for name in ("popularity", "ease")}


def test_top_k_lists_contain_the_targets_ranked_in_the_top_ten(demo, recommendations):
    table, ranks = recommendations["ease"], load_predictions(demo.loaded, "ease", RANKING)
    hit_indices = table.row[table.item == demo.data.item_indices[table.row]]
    assert set(hit_indices) == set(ranks.index[ranks <= 10])


def test_coverage_of_popularity_is_lower_than_that_of_ease(demo, recommendations):
    popularity, ease = (compute_coverage(demo.data, table) for table in recommendations.values())
    assert popularity.recommended_item_count < 30 < ease.recommended_item_count
    assert popularity.recommended_distribution[0] > 0.95 > ease.recommended_distribution[0]
