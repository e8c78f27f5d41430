import numpy as np
import pytest

from recsys.text.corpus import Corpus
from recsys.text.topics.model import TopicModel

VOCABULARY = {"": 0, "coffee": 1, "kettle": 2, "tent": 3, "the": 4}


@pytest.fixture
def topics():
    word_given_topic = np.array([[0, 0], [0.6, 0.01], [0.39, 0.1], [0.01, 0.89], [0, 0]], np.float32)
    return TopicModel(word_given_topic, np.array([0.6, 0.4], np.float32), {2: 0.5}, list(VOCABULARY))


def infer_text_topics(topics, texts):
    corpus = Corpus.build(texts, VOCABULARY)
    return topics.infer_distributions(corpus, corpus.build_documents(np.arange(len(texts))))


def test_infer_distributions_favors_topic_of_words(topics):
    distributions = infer_text_topics(topics, ["The coffee. The kettle.", "The tent."])
    assert distributions.argmax(1).tolist() == [0, 1]
    np.testing.assert_allclose(distributions.sum(1), 1, rtol=1e-6)


def test_infer_distributions_is_independent_of_batch(topics):
    texts = ["Tent, coffee.", "Kettle. Tent tent. Coffee.", "", "The kettle."]
    for text, expected in zip(texts, infer_text_topics(topics, texts), strict=True):
        assert np.array_equal(infer_text_topics(topics, [text])[0], expected)


def test_top_words_omit_words_that_lda_excludes(topics):
    assert topics.top_words == [["coffee", "kettle", "tent"], ["tent", "kettle", "coffee"]]


def test_load_restores_saved_model(topics, tmp_path):
    topics.save(tmp_path)
    np.testing.assert_equal(vars(TopicModel.load(tmp_path, Corpus.build([], VOCABULARY))), vars(topics))
