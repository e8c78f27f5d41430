import numpy as np
import pytest
import torch

from recsys import UserError
from recsys.text.corpus import Corpus
from recsys.text.topics import gibbs, selection
from recsys.text.topics.selection import TopicsConfig, fit_topics

PLANTED_TOPICS = [
    "guitar strings tuner pedal amplifier",
    "coffee grinder kettle filter espresso",
    "tent stove lantern compass backpack",
]


def generate_texts():
    rng = np.random.default_rng(0)
    return [f"The {' '.join(rng.choice(PLANTED_TOPICS[index % 3].split(), 8))}. Not 42." for index in range(150)]


def fit_corpus_and_topics(texts, train_count=None, **overrides):
    train_indices = np.arange(train_count or len(texts))
    corpus = Corpus.fit(texts, train_indices)
    config = TopicsConfig.build("topics", "default", {"most": 5, "iterations": 50, **overrides})
    return corpus, fit_topics(corpus, train_indices, config, 0)


def infer_review_topics(corpus, topics, review_indices):
    return topics.infer_distributions(corpus, corpus.build_documents(np.array(review_indices)))


def test_fit_topics_recovers_planted_topics():
    corpus, topics = fit_corpus_and_topics(generate_texts(), fewest=3, most=3)
    expected = {frozenset(words.split()) for words in PLANTED_TOPICS}
    assert {frozenset(words[:5]) for words in topics.top_words} == expected
    assert (infer_review_topics(corpus, topics, range(3)).max(1) > 0.9).all()


def test_fit_topics_excludes_stop_words_and_numbers():
    corpus, topics = fit_corpus_and_topics(generate_texts(), most=2)
    assert not topics.is_topic_word[[corpus.vocabulary[word] for word in ("the", "not", "42")]].any()


def test_fit_topics_selects_most_coherent_count_when_some_reviews_have_no_topic_words():
    texts = [*generate_texts(), "It is what it is.", "", "onlyheldout " * 9]
    corpus, topics = fit_corpus_and_topics(texts, train_count=152)
    assert list(topics.coherence) == [2, 3, 4, 5]
    assert np.isfinite(list(topics.coherence.values())).all()
    assert topics.topic_count == max(topics.coherence, key=topics.coherence.get)
    assert "onlyheldout" not in corpus.vocabulary
    assert not infer_review_topics(corpus, topics, [150, 151, 152]).any()


def test_fit_topics_returns_no_topics_when_text_has_only_stop_words():
    corpus, topics = fit_corpus_and_topics(["It is what it is."] * 10)
    assert topics.topic_count == 0
    assert infer_review_topics(corpus, topics, [0]).shape == (1, 0)


@pytest.mark.integration
def test_fit_topics_is_independent_of_core_count(monkeypatch):
    _, expected = fit_corpus_and_topics(generate_texts(), most=3)
    monkeypatch.setattr(selection, "MAX_IN_PROCESS_WORD_UPDATES", 0)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.delattr(gibbs, "fit_lda")  # so that it can only run in subprocesses
    _, topics = fit_corpus_and_topics(generate_texts(), most=3)
    assert topics.coherence == expected.coherence
    assert np.array_equal(topics.word_given_topic, expected.word_given_topic)


def test_topics_config_dumps_keys_that_are_hashed_into_stage_names():
    expected = {"fewest": 2, "most": 15, "iterations": 200, "min_count": 4, "documents": 20_000}
    assert TopicsConfig().model_dump() == expected


def test_topics_config_error_names_keys_and_values_when_range_is_empty():
    with pytest.raises(UserError, match=r"fewest \(20\) must not exceed most \(15\)"):
        TopicsConfig.build("topics", "default", {"fewest": 20})
