from types import SimpleNamespace

import pytest

from recsys.core.modes import REVIEW_GIVEN
from recsys.evaluation.diagnostics.faithfulness import (
    build_sentence_diagnostic,
    build_word_diagnostic,
    delete_top_words,
    measure_word_removal,
)
from recsys.explain.faithfulness import get_deletion_count
from recsys.text.segmentation import split_words
from tests.evaluation.helpers import TEXT_MODEL_MODES, explain_review


class SentenceAttentionModel:
    """Wraps a model and withholds the word gate, so that its output has no word attention."""

    def __init__(self, model):
        self._model = model

    def __getattr__(self, name):
        return getattr(self._model, name)

    def score_batch(self, inputs, word_gate=None):
        return self._model.score_batch(inputs)


@pytest.mark.parametrize(("model_name", "mode"), TEXT_MODEL_MODES)
def test_sentence_removal_matches_single_explanations(demo, model_name, mode):
    table = build_sentence_diagnostic(demo.loaded, model_name, mode, pair_count=8).compute()
    assert table.attention.count() == 8
    for pair in table.fillna(0).itertuples():
        expected = explain_review(demo, pair.row, model=model_name, mode=mode).faithfulness
        assert pair.verdict == expected.verdict
        assert (pair.attention, pair.random) == pytest.approx((expected.removed_top, expected.removed_random), abs=1e-4)


@pytest.fixture(scope="module")
def review_indices(run):
    return build_word_diagnostic(run.loaded, "hnner", REVIEW_GIVEN, pair_count=2).select_indices()


@pytest.fixture(scope="module")
def explanation(run, review_indices):
    return explain_review(run, review_indices[1])


@pytest.fixture(scope="module")
def shortened_texts(run, review_indices):
    return delete_top_words(run.loaded.get_model("hnner"), review_indices[1])


def test_delete_top_words_deletes_a_fifth(explanation, shortened_texts):
    word_count = len(split_words(explanation.review))
    expected = word_count - get_deletion_count(word_count)
    assert {len(split_words(text)) for text in shortened_texts.values()} == {expected}


def test_delete_top_words_deletes_the_word_with_the_highest_attention(explanation, shortened_texts):
    weights = {
        (word.start, word.end): sentence.attention * word.attention
        for sentence in explanation.sentences
        for word in sentence.words
    }
    start, end = max(weights, key=weights.get)
    (word,) = split_words(explanation.review[start:end])
    assert split_words(shortened_texts["attention"]).count(word) < split_words(explanation.review).count(word)


def test_word_removal_matches_prediction_for_shortened_text(run, review_indices, explanation, shortened_texts):
    prediction = explain_review(run, review_indices[1], text=shortened_texts["effect"]).prediction
    table = measure_word_removal(run.loaded.get_model("hnner"), review_indices)
    assert table.effect[1] == pytest.approx(abs(prediction - explanation.prediction), abs=1e-3)


def test_word_diagnostic_is_none_when_model_has_only_sentence_attention(demo):
    model = SentenceAttentionModel(demo.loaded.get_model("hnner"))
    stub_run = SimpleNamespace(context=model.context, get_model=lambda name: model)
    assert build_word_diagnostic(stub_run, "hnner", REVIEW_GIVEN) is None
