from itertools import combinations

import pytest

from tests.explain.helpers import delete_sentences, list_test_pairs, predict_texts


def test_rating_counterfactual_matches_exhaustive_search(demo):
    sizes = []
    for pair in list_test_pairs(demo, 15):
        explanation = demo.explain(*pair)
        indices = range(len(explanation.sentences))
        subsets = [subset for size in indices for subset in combinations(indices, size + 1)]
        texts = [delete_sentences(explanation, subset) for subset in subsets]
        ratings = dict(zip(subsets, predict_texts(demo, explanation, texts), strict=True))
        sufficient = [subset for subset in subsets if abs(ratings[subset] - explanation.prediction) >= 0.5]
        counterfactual = explanation.counterfactual
        assert (counterfactual is None) == (not sufficient)
        if counterfactual:
            assert (len(counterfactual.sentences), counterfactual.smallest) == (len(sufficient[0]), True)
            assert counterfactual.prediction == pytest.approx(ratings[tuple(counterfactual.sentences)], abs=1e-4)
            sizes.append(len(counterfactual.sentences))
    assert 1 in sizes


def test_ranking_counterfactual_drops_item_out_of_top_ten(demo):
    tenth_pairs = ((user_id, demo.recommend(user_id).item_id.iloc[-1]) for user_id in demo.data.user_ids[:20])
    explanations = (demo.explain(*pair, model="dlur") for pair in tenth_pairs)
    explanation = next(explanation for explanation in explanations if explanation.counterfactual)
    removed_indices = explanation.counterfactual.sentences
    edited = demo.explain(explanation.user_id, explanation.item_id, model="dlur", without_sentences=removed_indices)
    assert explanation.rank <= 10 < edited.rank == explanation.counterfactual.rank
