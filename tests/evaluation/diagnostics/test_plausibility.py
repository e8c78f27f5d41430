import pandas as pd
import pytest

from recsys.core.modes import RANKING, REVIEW_GIVEN
from recsys.core.paths import SAMPLE_DIRECTORY
from recsys.data.indices import TEST
from recsys.evaluation.diagnostics.plausibility import (
    build_planted_diagnostic,
    build_reason_diagnostic,
    compute_rouge_1,
    find_planted_sentences,
)
from recsys.text.segmentation import split_words
from tests.evaluation.helpers import explain_review


@pytest.fixture(scope="module")
def planted():
    return pd.read_csv(SAMPLE_DIRECTORY / "planted.csv", keep_default_na=False)


@pytest.fixture(scope="module")
def planted_hits(demo):
    return build_planted_diagnostic(demo.loaded, "hnner", REVIEW_GIVEN).compute()


def test_planted_diagnostic_covers_the_planted_test_reviews(demo, planted, planted_hits):
    review_indices = demo.data.find_pairs(planted.user_id, planted.item_id).target_indices[planted.decisive != ""]
    assert set(planted_hits.row) == set(review_indices[demo.data.partitions[review_indices] == TEST])


def test_planted_sentence_has_the_largest_effect(planted_hits):
    assert planted_hits.effect.mean() > 0.9
    assert planted_hits.random.mean() < 0.4


def test_find_planted_sentences_is_empty_when_no_text_matches(demo, planted):
    assert find_planted_sentences(demo.loaded.context, planted.assign(decisive="Nobody wrote this.")) == {}


def test_rouge_1_matches_worked_example():
    assert compute_rouge_1(split_words("the cat the cat"), split_words("The cat sat on a mat")) == pytest.approx(0.4)


def test_reason_overlap_uses_the_item_sentences_with_the_highest_attention(demo):
    table = build_reason_diagnostic(demo.loaded, "dlur", RANKING, pair_count=3).compute()
    assert len(table) == 3
    for pair in table.itertuples():
        explanation = explain_review(demo, pair.row, mode=RANKING)
        sentences = [sentence for sentence in explanation.sentences if sentence.side == "item"]
        sentences.sort(key=lambda sentence: -sentence.attention)
        reasons = " ".join(list(dict.fromkeys(sentence.text for sentence in sentences))[:2])
        expected = compute_rouge_1(split_words(reasons), split_words(explanation.actual_review))
        assert pair.reasons == pytest.approx(expected)
        assert 0 < pair.random < 1
