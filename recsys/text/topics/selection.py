"""Fit LDA on training text, selecting the topic count by c_v coherence."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from pydantic import Field, model_validator

from recsys.core.config import Config
from recsys.core.progress import create_progress_bar
from recsys.data.language import find_foreign_stop_words
from recsys.text.corpus import Corpus
from recsys.text.topics import gibbs
from recsys.text.topics.model import DIRICHLET_ALPHA, TopicModel

MAX_COHERENCE_WORDS = 20  # of each topic
MAX_IN_PROCESS_WORD_UPDATES = 8_000_000  # words times iterations; a smaller fit ends before a process could start


class TopicsConfig(Config):
    """The LDA topic model. One is fitted for each topic count in a range, and the most coherent is kept."""

    min_topics: int = Field(default=2, alias="fewest", ge=2, description="The smallest topic count that is tried.")
    max_topics: int = Field(
        default=15, alias="most", ge=2, le=200, description="The largest topic count that is tried."
    )
    iteration_count: int = Field(
        default=200, alias="iterations", ge=1, description="The number of Gibbs sampling iterations of each fit."
    )
    min_word_frequency: int = Field(
        default=4,
        alias="min_count",
        ge=1,
        description="The number of times that a word must occur in the sampled training reviews to be a topic word.",
    )
    max_documents: int = Field(
        default=20_000,
        alias="documents",
        ge=1,
        description="The maximum number of training reviews to fit on. A larger training set is sampled with the "
        "run's seed.",
    )

    @model_validator(mode="after")
    def _validate_topic_range(self) -> Self:
        if self.min_topics > self.max_topics:
            raise ValueError(f"fewest ({self.min_topics}) must not exceed most ({self.max_topics})")
        return self


def _is_alphabetic_word(word: str) -> bool:
    """False for numbers and emoji, and in ASCII also for contractions and words of under three letters."""
    if word.isascii():
        return word.isalpha() and len(word) > 2
    return word[0].isalpha()


def build_lda_documents(corpus: Corpus, review_indices: np.ndarray, min_word_frequency: int) -> list[list[str]]:
    """Return reviews without stop words, contractions, numbers and rare words. Only LDA reads this form.

    Args:
        corpus: The run's reviews.
        review_indices: Shape (N,).
        min_word_frequency: The number of occurrences in these reviews below which a word is dropped.

    Returns:
        The remaining words of each review that has any.
    """
    from gensim.parsing.preprocessing import STOPWORDS

    stop_words = STOPWORDS | find_foreign_stop_words([corpus.texts[index] for index in review_indices])
    word_ids_by_review = [corpus.get_text_word_ids(index) for index in review_indices]
    all_word_ids = np.concatenate([np.empty(0, int), *word_ids_by_review])
    frequencies = np.bincount(all_word_ids, minlength=len(corpus.vocabulary))
    vocabulary = np.array(list(corpus.vocabulary), dtype=object)
    is_content_word = np.array([word not in stop_words and _is_alphabetic_word(word) for word in vocabulary])
    keep_mask = is_content_word & (frequencies >= min_word_frequency)
    documents = (list(vocabulary[word_ids[keep_mask[word_ids]]]) for word_ids in word_ids_by_review)
    return [document for document in documents if document]


def _build_topic_model(corpus: Corpus, result: gibbs.LdaResult) -> TopicModel:
    """Map the sampler's words to the corpus's vocabulary, and sort the topics by size."""
    words, word_distributions, assignment_counts = result
    smoothed_counts = assignment_counts.astype(np.float32) + DIRICHLET_ALPHA
    order = np.argsort(-smoothed_counts, kind="stable")
    word_given_topic = np.zeros((len(corpus.vocabulary), len(order)), np.float32)
    word_given_topic[[corpus.vocabulary[word] for word in words]] = word_distributions[order].T
    return TopicModel(word_given_topic, smoothed_counts[order] / smoothed_counts.sum(), {}, list(corpus.vocabulary))


def compute_coherence(models: list[TopicModel], documents: list[list[str]]) -> np.ndarray:
    """Return the mean c_v of each model's topics, shape (len(models),), from one pass over `documents`."""
    from gensim.corpora import Dictionary
    from gensim.models import CoherenceModel

    dictionary = Dictionary(documents)
    word_count = min(MAX_COHERENCE_WORDS, len(dictionary))
    topics = [
        [model.vocabulary[word_id] for word_id in np.argsort(-probabilities, kind="stable")[:word_count]]
        for model in models
        for probabilities in model.word_given_topic.T
    ]
    coherence = CoherenceModel(topics=topics, texts=documents, dictionary=dictionary, topn=word_count, processes=1)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        topic_scores = np.nan_to_num(coherence.get_coherence_per_topic(), nan=0, posinf=0, neginf=0)
    scores_by_model = np.split(topic_scores, np.cumsum([model.count for model in models])[:-1])
    return np.array([scores.mean() for scores in scores_by_model])


def fit_topics(corpus: Corpus, train_indices: np.ndarray, config: TopicsConfig, seed: int) -> TopicModel:
    """Fit LDA for each topic count of `config`. The result does not depend on the number of cores.

    Args:
        corpus: The run's reviews.
        train_indices: The reviews to fit on, shape (N,).
        config: The range of topic counts, and the sampler's settings.
        seed: The seed of the review sample and of the Gibbs sampler.

    Returns:
        The most coherent model. It has no topics if the reviews hold fewer than two distinct content words.
    """
    review_indices = np.sort(np.random.default_rng(seed).permutation(train_indices)[: config.max_documents])
    documents = build_lda_documents(corpus, review_indices, config.min_word_frequency)
    if len({word for document in documents for word in document}) < 2:
        vocabulary = list(corpus.vocabulary)
        return TopicModel(np.zeros((len(vocabulary), 0), np.float32), np.zeros(0, np.float32), {}, vocabulary)

    word_update_count = sum(map(len, documents)) * config.iteration_count
    worker_count = torch.get_num_threads() if word_update_count > MAX_IN_PROCESS_WORD_UPDATES else 1
    fit_lda = gibbs.fit_lda_in_subprocess if worker_count > 1 else gibbs.fit_lda

    def fit_topic_count(topic_count: int) -> gibbs.LdaResult:
        return fit_lda(documents, topic_count, DIRICHLET_ALPHA, config.iteration_count, seed)

    topic_counts = range(config.min_topics, config.max_topics + 1)
    models = []
    with (
        ThreadPoolExecutor(worker_count) as pool,
        create_progress_bar("topics", len(topic_counts), "count") as progress_bar,
    ):
        for result in pool.map(fit_topic_count, topic_counts):
            models.append(_build_topic_model(corpus, result))
            progress_bar.update()
        scores = compute_coherence(models, documents)
    return replace(models[int(scores.argmax())], coherence=dict(zip(topic_counts, scores.tolist(), strict=True)))
