"""A fitted LDA model, and deterministic inference from its topic-word matrix.

Shapes: V vocabulary words, K topics and N documents.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy import sparse

from recsys.core.io import read_json, write_json
from recsys.text.corpus import Corpus

DIRICHLET_ALPHA = 0.1  # the pseudo-count of each topic in a document
EM_ITERATION_COUNT = 20
RELEVANCE_WEIGHT = 0.6  # the weight of a word's probability against its lift (Sievert and Shirley)
MAX_TOP_WORDS = 10
ARRAYS_FILE = "topics.safetensors"
COHERENCE_FILE = "coherence.json"


@dataclass(frozen=True, eq=False)
class TopicModel:
    """LDA topics, the largest first. K is 0 if the training text has too few words.

    Attributes:
        word_given_topic: P(word | topic), shape (V, K). The rows of words that LDA excludes are zero.
        topic_proportions: The fraction of the training words assigned to each topic, shape (K,).
        coherence: The c_v coherence of each topic count that was tried.
        vocabulary: The corpus's V words.
    """

    word_given_topic: np.ndarray
    topic_proportions: np.ndarray
    coherence: dict[int, float]
    vocabulary: list[str]

    @property
    def topic_count(self) -> int:
        return len(self.topic_proportions)

    @cached_property
    def is_topic_word(self) -> np.ndarray:
        """True for each word that LDA includes, shape (V,)."""
        return self.word_given_topic.sum(axis=1) > 0

    @cached_property
    def relevance(self) -> np.ndarray:
        """A weighted mean of log probability and log lift, shape (V, K). It is -inf for excluded words."""
        with np.errstate(divide="ignore", invalid="ignore"):
            log_marginals = np.log(self.word_given_topic @ self.topic_proportions)[:, None]
            scores = np.log(self.word_given_topic) - (1 - RELEVANCE_WEIGHT) * log_marginals
        return np.where(self.is_topic_word[:, None], scores, -np.inf)

    @cached_property
    def top_words(self) -> list[list[str]]:
        """The words of each topic with the highest relevance."""
        word_count = min(MAX_TOP_WORDS, self.is_topic_word.sum())
        top_word_ids = np.argsort(-self.relevance, axis=0, kind="stable")[:word_count]
        return [[self.vocabulary[word_id] for word_id in word_ids] for word_ids in top_word_ids.T]

    @property
    def default_names(self) -> list[str]:
        return [", ".join(words[:3]) for words in self.top_words]

    def build_word_counts(self, corpus: Corpus, documents: np.ndarray) -> sparse.csr_array:
        """Count the topic words of each document.

        Args:
            corpus: The sentences, with this model's vocabulary.
            documents: Padded sentence indices, shape (N, max_length).

        Returns:
            Float32 counts, shape (N, V).
        """
        sentence_mask = documents >= 0
        sentence_indices = documents[sentence_mask]
        word_ids = corpus.get_sentence_words(sentence_indices)
        document_indices = np.repeat(np.nonzero(sentence_mask)[0], corpus.word_counts[sentence_indices])
        word_mask = self.is_topic_word[word_ids]
        coordinates = document_indices[word_mask], word_ids[word_mask]
        shape = len(documents), len(self.vocabulary)
        return sparse.csr_array((np.ones(word_mask.sum(), np.float32), coordinates), shape)

    def infer_distributions(self, corpus: Corpus, documents: np.ndarray) -> np.ndarray:
        """Infer the topic distribution of each document.

        EM runs for a fixed number of iterations from a uniform start, so no document's result depends on its batch.

        Args:
            corpus: The sentences, with this model's vocabulary.
            documents: Padded sentence indices, shape (N, max_length).

        Returns:
            P(topic | document), shape (N, K). The row of a document without a topic word is zero.
        """
        distributions = np.ones((len(documents), self.topic_count), np.float32)
        if not self.topic_count:
            return distributions
        word_counts = self.build_word_counts(corpus, documents)
        distinct_word_counts = np.diff(word_counts.indptr)
        likelihoods = self.word_given_topic[word_counts.indices]
        scaled_counts = word_counts.copy()
        for _ in range(EM_ITERATION_COUNT):
            marginals = np.einsum("wk,wk->w", np.repeat(distributions, distinct_word_counts, axis=0), likelihoods)
            scaled_counts.data = word_counts.data / marginals
            distributions = distributions * (scaled_counts @ self.word_given_topic) + DIRICHLET_ALPHA
            distributions /= distributions.sum(axis=1, keepdims=True)
        distributions[distinct_word_counts == 0] = 0
        return distributions

    def save(self, directory: Path) -> None:
        """Write everything but `vocabulary`. The array names are part of the run format."""
        arrays = {"word_given_topic": np.ascontiguousarray(self.word_given_topic), "sizes": self.topic_proportions}
        save_file(arrays, directory / ARRAYS_FILE)
        write_json(directory / COHERENCE_FILE, self.coherence)

    @classmethod
    def load(cls, directory: Path, corpus: Corpus) -> Self:
        """Read what `save` wrote for the same `corpus`."""
        coherence = {int(topic_count): score for topic_count, score in read_json(directory / COHERENCE_FILE).items()}
        arrays = load_file(directory / ARRAYS_FILE)
        return cls(arrays["word_given_topic"], arrays["sizes"], coherence, list(corpus.vocabulary))
