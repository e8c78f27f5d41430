"""Stem and sentence embeddings from the run's training text. They need no pretrained encoder."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy import sparse

from recsys.models.inputs import RunContext

MAX_FIT_SENTENCES = 30_000
EMBEDDING_SIZE = 48
MAX_DOCUMENT_FREQUENCY = 0.03  # a stem in a larger fraction of sentences, such as "album", distinguishes no themes
MIN_FREQUENT_STEM_COUNT = 200  # in a small corpus every stem would exceed `MAX_DOCUMENT_FREQUENCY`
SHRINKAGE_COUNT = 20  # the vector of a stem in fewer sentences is mostly noise, so it is scaled by less than half


def build_content_word_matrix(context: RunContext, sentence_indices: np.ndarray) -> sparse.csr_array:
    """Return a binary (N, vocabulary_size) matrix of the words of N sentences, without stop words and rare words."""
    return context.topics.build_word_counts(context.corpus, sentence_indices[:, None]).sign()


class StemEmbeddings:
    """A vector per word stem, from the SVD of the positive pointwise mutual information of stems in a sentence.

    Attributes:
        word_to_stem: A binary matrix, shape (vocabulary_size, stem_count).
        idf: The inverse sentence frequency of each stem, shape (stem_count,).
    """

    def __init__(self, context: RunContext) -> None:
        from gensim.parsing.porter import PorterStemmer
        from sklearn.preprocessing import normalize
        from sklearn.utils.extmath import randomized_svd

        self._stem_word = PorterStemmer().stem
        vocabulary, word_indices = context.topics.vocabulary, np.flatnonzero(context.topics.is_topic_word)
        stem_indices, self._stems = pd.Index([self._stem_word(vocabulary[index]) for index in word_indices]).factorize()
        shape = len(vocabulary), len(self._stems)
        self.word_to_stem = sparse.csr_array((np.ones(len(word_indices), "f4"), (word_indices, stem_indices)), shape)

        sentence_indices = context.corpus.get_review_sentences(context.data.train_indices)
        words = build_content_word_matrix(context, sentence_indices[:: 1 + len(sentence_indices) // MAX_FIT_SENTENCES])
        stems = (words @ self.word_to_stem).sign()
        ppmi = (stems.T @ stems).tocoo()
        totals = ppmi.sum(axis=0)
        ppmi.data = np.log(ppmi.data * totals.sum() / (totals[ppmi.row] * totals[ppmi.col])).clip(min=0)
        singular_vectors, singular_values, _ = randomized_svd(ppmi.tocsr(), EMBEDDING_SIZE, n_iter=3, random_state=0)
        stem_counts = stems.sum(axis=0)
        shrinkage = stem_counts / (stem_counts + SHRINKAGE_COUNT)
        self._vectors = normalize(singular_vectors * np.sqrt(singular_values)) * shrinkage[:, None]
        self._is_frequent = stem_counts > max(MAX_DOCUMENT_FREQUENCY * stems.shape[0], MIN_FREQUENT_STEM_COUNT)
        self.idf = 1 + np.log((1 + stems.shape[0]) / (1 + stem_counts))

    def build_stem_matrix(self, words: sparse.csr_array, ignored_words: Collection[str] = ()) -> sparse.csr_array:
        """Convert a content word matrix to a binary (N, stem_count) matrix, without frequent and ignored stems."""
        keep_mask = ~self._stems.isin([self._stem_word(word) for word in ignored_words]) & ~self._is_frequent
        return ((words @ self.word_to_stem).sign() * keep_mask).tocsr()

    def embed_sentences(self, stems: sparse.csr_array) -> np.ndarray:
        """Embed N sentences relative to each other.

        Args:
            stems: The result of `build_stem_matrix`, shape (N, stem_count).

        Returns:
            Unit vectors, shape (N, R + EMBEDDING_SIZE): the tf-idf of the R stems that occur in several of the
            sentences, then the centered sum of the stem vectors. A sentence without stems gets zeros.
        """
        from sklearn.preprocessing import normalize

        tfidf = normalize((stems * self.idf).tocsr())
        repeated_stems = np.flatnonzero(stems.sum(axis=0) > 1)
        semantic = tfidf @ self._vectors
        # Without centering, all sentences about one product are similar. The mean of few sentences is shrunk.
        semantic -= semantic.sum(axis=0) / (len(semantic) + 10) * semantic.any(axis=1, keepdims=True)
        return normalize(np.hstack([normalize(tfidf[:, repeated_stems].toarray()), semantic]).astype("f4"))


def get_stem_embeddings(context: RunContext) -> StemEmbeddings:
    """Return the run's stem embeddings, which are fitted on first use."""
    if StemEmbeddings not in context.fitted_helpers:
        context.fitted_helpers[StemEmbeddings] = StemEmbeddings(context)
    return context.fitted_helpers[StemEmbeddings]
