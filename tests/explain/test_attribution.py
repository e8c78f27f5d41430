import numpy as np
import pandas as pd
import pytest

from recsys.core.paths import APP_DIRECTORY
from recsys.data.indices import TEST
from recsys.explain.attribution import MaskedScorer, build_singleton_sets, compute_removal_effects
from recsys.models.base import Recommender
from tests.explain.helpers import delete_sentences, list_test_pairs, predict_texts


def predict_without_each_sentence(run, explanation):
    texts = [delete_sentences(explanation, [index]) for index in range(len(explanation.sentences))]
    return predict_texts(run, explanation, texts)


def get_effects(explanation):
    return [sentence.effect for sentence in explanation.sentences]


def test_sentence_effect_matches_deletion_for_stored_text(demo, forbidden_encoder):
    for pair in list_test_pairs(demo, 12):
        explanation = demo.explain(*pair)
        [prediction] = predict_texts(demo, explanation, [explanation.review])
        assert prediction == pytest.approx(explanation.prediction, abs=1e-4)
        expected = prediction - predict_without_each_sentence(demo, explanation)
        np.testing.assert_allclose(get_effects(explanation), expected, atol=1e-4)


@pytest.mark.parametrize("text", ["The lid leaks.", "The lid leaks. The lid leaks.Otherwise <b>fine</b> 👍\nzebra"])
def test_sentence_effect_matches_deletion_for_custom_text(run, text):
    explanation = run.explain(*list_test_pairs(run, 1)[0], text=text)
    expected = explanation.prediction - predict_without_each_sentence(run, explanation)
    np.testing.assert_allclose(get_effects(explanation), expected, atol=1e-3)


def test_attributions_find_planted_sentence(demo):
    planted = pd.read_csv(APP_DIRECTORY / "sample_data" / "planted.csv").dropna(subset="decisive")
    effect_hits, attention_hits = [], []
    for case in planted.merge(demo.data.reviews.query("split == 'test'")).head(60).itertuples():
        sentences = demo.explain(case.user_id, case.item_id).sentences
        top_sentence = max(sentences, key=lambda sentence: abs(sentence.effect))
        effect_hits.append(top_sentence.text == case.decisive and top_sentence.effect * case.direction > 0)
        attention_hits.append(max(sentences, key=lambda sentence: sentence.attention).text == case.decisive)
    assert np.mean(effect_hits) >= 0.9
    assert np.mean(attention_hits) >= 0.75


@pytest.mark.parametrize("max_batch_sentences", [1, 100, None])
def test_removal_effects_match_single_pair_scores_for_any_batch_size(demo, max_batch_sentences):
    model = demo.loaded.get_model("hnner")
    inputs = model.build_inputs(demo.data.get_review_pairs(demo.data.get_partition_indices(TEST)[:3]), "history-only")
    scorers = [MaskedScorer(model, inputs[[index]]) for index in range(3)]
    slot_sets = [build_singleton_sets(scorers[0].slots[:3]), [], [scorers[2].slots[:2]]]
    effects = compute_removal_effects(model, inputs, slot_sets, max_batch_sentences=max_batch_sentences)
    for scorer, pair_sets, pair_effects in zip(scorers, slot_sets, effects, strict=True):
        assert pair_effects == pytest.approx(scorer.score - scorer.score_removals("sentences", pair_sets), abs=1e-4)


@pytest.mark.parametrize("mode", ["history-only", "ranking"])
def test_explain_scores_each_mask_once_in_two_calls(demo, mode, monkeypatch):
    calls, score_masked = [], Recommender.score_masked

    def record_call(model, inputs, mask):
        calls.append(mask.compute_fingerprints())
        return score_masked(model, inputs, mask)

    monkeypatch.setattr(Recommender, "score_masked", record_call)
    demo.explain(*list_test_pairs(demo, 1)[0], mode=mode)
    fingerprints = [fingerprint for call in calls for fingerprint in call]
    assert 1 <= len(calls) <= 2
    assert len(set(fingerprints)) == len(fingerprints)
