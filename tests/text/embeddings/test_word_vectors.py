import numpy as np
import pytest
from torch.nn import functional

from recsys.text.cache import CacheContext
from recsys.text.corpus import Corpus
from recsys.text.embeddings.word_vectors import fit_word_vectors


@pytest.mark.integration
@pytest.mark.parametrize("method", ["sent2vec", "word2vec"])
def test_word_vectors_are_similar_within_topic(method):
    rng = np.random.default_rng(0)
    topic_words = [[f"{letter}{index}" for index in range(40)] for letter in "abcdefgh"]
    texts = [" ".join(rng.choice(topic_words[index % 8], 10)) for index in range(3000)]
    train_indices = np.arange(len(texts))
    corpus = Corpus.fit(texts, train_indices)
    vectors = functional.normalize(fit_word_vectors(corpus, train_indices, 16, CacheContext(), method))
    first_topic, second_topic = (vectors[[corpus.vocabulary[word] for word in words]] for words in topic_words[:2])
    assert (first_topic @ first_topic.T).mean() > (first_topic @ second_topic.T).mean() + 0.5
