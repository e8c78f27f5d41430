import numpy as np
import pytest

from recsys.explain import notices
from recsys.explain.faithfulness import does_text_matter
from recsys.reporting.shading import Shading
from tests.explain.helpers import delete_sentences, list_test_pairs, predict_texts


def test_verdict_matches_deletion_of_most_attended_sentences(demo):
    verdicts = set()
    for pair in list_test_pairs(demo, 15):
        explanation = demo.explain(*pair)
        faithfulness = explanation.faithfulness
        verdicts.add(faithfulness.verdict)
        assert (faithfulness.verdict == "too little text") == (len(explanation.sentences) < 3)
        assert explanation.is_text_negligible == (notices.TEXT_BARELY_MATTERS in explanation.notices)
        if faithfulness.top_k:
            top_indices = np.argsort([-sentence.attention for sentence in explanation.sentences])[: faithfulness.top_k]
            [rating] = predict_texts(demo, explanation, [delete_sentences(explanation, top_indices)])
            assert faithfulness.removed_top == pytest.approx(abs(explanation.prediction - rating), abs=1e-4)
        if faithfulness.verdict == "supported":
            assert faithfulness.removed_top > faithfulness.removed_random
    assert "supported" in verdicts


@pytest.mark.parametrize(
    ("effects", "expected"), [([], False), ([0.049, -0.049], False), ([0.0, 0.05], True), ([-0.2], True)]
)
def test_text_matters_when_an_effect_reaches_a_tenth_of_large_effect(effects, expected):
    assert does_text_matter(iter(effects), 0.5) is expected


@pytest.fixture(scope="module")
def negligible_text_explanation(run):
    return run.explain(*list_test_pairs(run, 1)[0], mode="history-only")


def test_explanation_reports_negligible_text(negligible_text_explanation):
    assert negligible_text_explanation.is_text_negligible
    assert negligible_text_explanation.faithfulness.verdict == "text barely matters"
    assert notices.TEXT_BARELY_MATTERS in negligible_text_explanation.notices


@pytest.mark.parametrize("measure", ["attention", "effect"])
def test_shading_is_pale_when_text_is_negligible(negligible_text_explanation, measure):
    shading = Shading(negligible_text_explanation, measure)
    assert (
        max(shading.get_sentence_shade(sentence).strength for sentence in negligible_text_explanation.sentences) <= 0.3
    )
