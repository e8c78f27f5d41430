import gc
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch

import recsys
from recsys import UserError
from recsys.data.indices import TEST
from recsys.explain import notices
from recsys.explain.record import Explanation
from recsys.models.inputs import ModelInputs
from recsys.models.scoring import compute_ranks, compute_target_ranks
from recsys.text.corpus import Corpus
from tests.explain.helpers import list_test_pairs


@pytest.fixture(scope="module")
def pair(run):
    return list_test_pairs(run, 1)[0]


@pytest.mark.parametrize("mode", ["review-given", "history-only", "ranking"])
def test_removing_sentence_changes_score_by_its_effect(demo, forbidden_encoder, mode):
    [pair] = list_test_pairs(demo, 1)
    original, edited = demo.explain(*pair, mode=mode), demo.explain(*pair, mode=mode, without_sentences=[1])
    assert original.prediction - edited.prediction == pytest.approx(original.sentences[1].effect, abs=1e-4)
    assert [index for index, sentence in enumerate(edited.sentences) if sentence.removed] == [1]
    assert [sentence.text for sentence in edited.sentences] == [sentence.text for sentence in original.sentences]


def test_removing_history_item_removes_its_review(demo):
    [(user_id, _)] = list_test_pairs(demo, 1)
    item_id = demo.recommend(user_id).item_id[0]
    original = demo.explain(user_id, item_id, model="dlur")
    latest = original.history[0]
    edited = demo.explain(user_id, item_id, model="dlur", without_history=[latest.item_id])
    assert original.prediction - edited.prediction == pytest.approx(latest.effect, abs=1e-4)
    expected = [sentence.item_id == latest.item_id for sentence in original.sentences]
    assert [sentence.removed for sentence in edited.sentences] == expected


@pytest.mark.parametrize("index", [-1, 1000])
def test_explain_rejects_sentence_index_out_of_range(run, pair, index):
    with pytest.raises(UserError, match=f"no sentence at position {index}"):
        run.explain(*pair, without_sentences=[index])


@pytest.mark.network
def test_pretrained_encoder_distinguishes_sentiment_of_custom_text(demo):
    [pair] = list_test_pairs(demo, 1)
    negative = demo.explain(*pair, text="It came on Monday. Sadly it is awful and fell apart at once. The box is blue.")
    positive = demo.explain(*pair, text="It came on Monday. Honestly it is wonderful, and I love it. The box is blue.")
    assert positive.prediction > negative.prediction + 1
    assert min(negative.sentences, key=lambda sentence: sentence.effect).text.startswith("Sadly")
    for sentence in negative.sentences:
        assert sum(word.attention for word in sentence.words) == pytest.approx(1, abs=1e-4)


def test_sentence_and_word_offsets_index_the_review(run, pair):
    text = "👍🏽 <b>Café</b> <!-- naïve. Paid 20$, worth 5$ *sigh*"
    sentences = run.explain(*pair, text=text).sentences
    for sentence in sentences:
        assert text[sentence.start : sentence.end] == sentence.text
    assert [text[word.start : word.end] for word in sentences[0].words] == ["👍🏽", "b", "Café", "b", "naïve"]


def test_explain_covers_every_word_of_long_review(run, pair):
    text = " ".join(f"Part {number} of this long review has exactly twelve words in it." for number in range(250))
    assert sum(len(sentence.words) for sentence in run.explain(*pair, text=text).sentences) == 3000


def test_notices_report_truncation_when_review_exceeds_input_limit(run, pair):
    assert "The model read 256 of 300 sentences: the first ones." in run.explain(*pair, text="Fine. " * 300).notices


def test_explain_rejects_text_above_max_length(run, pair):
    with pytest.raises(UserError, match="200,000 characters"):
        run.explain(*pair, text="a" * 200_001)


def test_explain_falls_back_to_history_when_review_has_no_words(run, pair):
    explanation = run.explain(*pair, text=" ... ")
    assert explanation.mode == "history-only"
    assert notices.NO_REVIEW in explanation.notices


@pytest.fixture(scope="module")
def training_review(run):
    return run.data.reviews.query("split == 'train' and text != ''").iloc[5]


def test_training_pair_is_labelled_in_sample(run, training_review):
    explanation = run.explain(training_review.user_id, training_review.item_id, mode="history-only")
    assert explanation.split == "train"
    assert any(notice.startswith("In-sample") for notice in explanation.notices)


def test_history_inputs_exclude_target_review(run, training_review):
    sentences = run.explain(training_review.user_id, training_review.item_id, mode="history-only").sentences
    assert sentences
    assert training_review.review_id not in {sentence.review_id for sentence in sentences}


def test_explanation_is_identical_after_other_calls_and_after_reload(demo):
    pair, other_pair = list_test_pairs(demo, 2)
    reloaded = recsys.load(demo.path)
    for model in ("hnner", "dlur"):
        expected = demo.explain(*pair, model=model)
        demo.explain(*other_pair, model=model)
        assert demo.explain(*pair, model=model) == expected
        assert reloaded.explain(*pair, model=model) == expected


@pytest.mark.parametrize("model", ["hnner", "dlur"])
def test_explanation_round_trips_through_json(run, pair, model):
    explanation = run.explain(*pair, model=model)
    assert Explanation.model_validate(json.loads(explanation.model_dump_json())) == explanation


def test_concurrent_explanations_match_sequential_ones(run_copy):
    pairs = list_test_pairs(run_copy, 8)

    def compute_values(index):
        typed = run_copy.explain(*pairs[index], text=f"Thread number {index} typed this. It leaks.")
        ranking = run_copy.explain(*pairs[index], model="dlur")
        return typed.prediction, typed.sentences[1].words[1].effect, ranking.prediction

    with ThreadPoolExecutor(8) as pool:
        concurrent_values = list(pool.map(compute_values, range(8)))
    np.testing.assert_allclose(concurrent_values, [compute_values(index) for index in range(8)], atol=1e-5)


@pytest.mark.slow
def test_live_object_count_is_bounded_over_200_pairs_and_ten_threads(run):
    def explain_and_count_objects(pairs):
        with ThreadPoolExecutor(10) as pool:
            list(pool.map(lambda pair: run.explain(*pair).prediction, pairs))
        gc.collect()
        return sum(type(value) in (torch.Tensor, ModelInputs, Corpus, Explanation) for value in gc.get_objects())

    pairs = list(zip(run.data.reviews.user_id, run.data.reviews.item_id, strict=True))
    assert explain_and_count_objects(pairs[:40]) >= explain_and_count_objects(pairs[40:200])


def test_renamed_topic_appears_in_explanation_and_exports(run_copy, pair, tmp_path):
    run_copy.rename_topic(run_copy.explain(*pair).topics[0].topic, "Kit <b>& care")
    explanation = recsys.load(run_copy.path).explain(*pair)
    run_copy.export(explanation, tmp_path / "explanation.html")
    assert "Kit &lt;b&gt;&amp; care" in (tmp_path / "explanation.html").read_text(encoding="utf-8")
    assert "Kit &lt;b&gt;&amp; care" in explanation._repr_html_()


def test_topic_has_default_name_when_renamed_to_empty_string(run_copy, pair):
    topic = run_copy.explain(*pair).topics[0]
    run_copy.rename_topic(topic.topic, "Kit")
    run_copy.rename_topic(topic.topic, "")
    assert run_copy.explain(*pair).topics[0].name == topic.name


def test_target_rank_shortcut_matches_full_reranking(demo):
    model = demo.loaded.get_model("dlur")
    inputs = model.build_inputs(demo.data.get_review_pairs(demo.data.get_partition_indices(TEST)[:16]), "ranking")
    expected = compute_target_ranks(model, inputs)
    scores = np.concatenate([model.score_for_target_rank(inputs[[index]]) for index in range(len(inputs))])
    assert expected.min() <= model.candidate_count < expected.max()
    assert list(compute_ranks(demo.loaded.context, scores, inputs.pairs.item_indices)) == list(expected)


def test_predict_matches_explain_for_mixed_stored_typed_and_empty_text(demo, forbidden_encoder):
    stored = demo.data.reviews.query("text != ''")[["user_id", "item_id", "text"]].head(3)
    # An unknown pair has the target index -1, which must not be read as the last review.
    unknown = demo.data.reviews.tail(1)[["item_id", "text"]].assign(user_id="nobody")
    swapped = stored.assign(text=list(stored.text)[::-1])
    table = pd.concat([swapped, stored.assign(text=""), unknown, stored], ignore_index=True)
    expected = [demo.explain(row.user_id, row.item_id, text=row.text).prediction for row in table.itertuples()]
    np.testing.assert_allclose(demo.predict(table).prediction, expected, atol=1e-4)
