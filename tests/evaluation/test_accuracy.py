import numpy as np
import pytest
from sklearn.metrics import label_ranking_average_precision_score, ndcg_score, top_k_accuracy_score

from recsys.core.errors import UserError
from recsys.core.metrics import CUTOFFS
from recsys.core.modes import RANKING, REVIEW_GIVEN
from recsys.evaluation.accuracy import compute_mode_metrics, load_predictions
from recsys.inference.held_out import get_held_out_indices
from tests.evaluation.helpers import explain_review


@pytest.mark.parametrize("cutoff", CUTOFFS)
def test_ranking_metrics_match_scikit_learn(cutoff):
    rng = np.random.default_rng(0)
    scores, targets = rng.normal(size=(80, 40)), rng.integers(40, size=80)
    relevance = np.eye(40)[targets]
    ranks = (scores >= scores[relevance == 1][:, None]).sum(1)
    is_hit, metrics = ranks <= cutoff, compute_mode_metrics(RANKING, np.ones(80), ranks)
    assert metrics[f"hr@{cutoff}"] == pytest.approx(top_k_accuracy_score(targets, scores, k=cutoff, labels=range(40)))
    assert metrics[f"ndcg@{cutoff}"] == pytest.approx(ndcg_score(relevance, scores, k=cutoff))
    reciprocal_rank = label_ranking_average_precision_score(relevance[is_hit], scores[is_hit])
    assert metrics[f"mrr@{cutoff}"] == pytest.approx(reciprocal_rank * is_hit.mean())


def test_load_predictions_matches_weights_when_model_is_a_study_variant(demo):
    predictions = load_predictions(demo.loaded, "tfidf", REVIEW_GIVEN)
    assert list(predictions.index) == list(get_held_out_indices(demo.loaded.context, REVIEW_GIVEN))
    expected = explain_review(demo, predictions.index[0], model="tfidf").prediction
    assert predictions.iloc[0] == pytest.approx(expected, abs=1e-4)


def test_load_predictions_suggests_rerunning_the_study_when_trial_is_corrupt(demo_copy):
    (path,) = demo_copy.path.glob("studies/fits/tfidf-*/seed-0.parquet")
    path.write_bytes(b"truncated")
    with pytest.raises(UserError, match="tfidf") as error:
        load_predictions(demo_copy.loaded, "tfidf", REVIEW_GIVEN)
    assert error.value.remedy.action == "rerun_study"
