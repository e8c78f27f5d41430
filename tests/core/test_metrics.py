import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error, ndcg_score, root_mean_squared_error

from recsys.core.metrics import CUTOFFS, compute_ranking_metrics, compute_rating_metrics

RANKS = np.array([1, 4, 10, 11, 30])


def test_rating_metrics_match_scikit_learn():
    actual, predicted = np.random.default_rng(0).uniform(1, 5, (2, 50))
    expected = {"rmse": root_mean_squared_error(actual, predicted), "mae": mean_absolute_error(actual, predicted)}
    assert compute_rating_metrics(actual, predicted) == pytest.approx(expected)


@pytest.mark.parametrize("cutoff", CUTOFFS)
def test_ndcg_matches_scikit_learn(cutoff):
    relevance, scores = np.eye(30)[RANKS - 1], np.tile(-np.arange(30), (len(RANKS), 1))
    assert compute_ranking_metrics(RANKS)[f"ndcg@{cutoff}"] == pytest.approx(ndcg_score(relevance, scores, k=cutoff))


def test_hit_rate_and_mrr_include_rank_at_cutoff():
    metrics = compute_ranking_metrics(RANKS)
    assert (metrics["hr@10"], metrics["mrr@10"]) == pytest.approx((3 / 5, (1 + 1 / 4 + 1 / 10) / 5))
