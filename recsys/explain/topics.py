"""An overview of the run's topics: each one's size, mean rating and representative sentences."""

import numpy as np
from scipy import sparse

from recsys.core.ragged import ceil_div
from recsys.explain.items.embeddings import build_content_word_matrix
from recsys.explain.record import Record
from recsys.models.inputs import RunContext
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.topic_names import load_topic_names

MAX_REVIEW_COUNT = 4000
MAX_SENTENCES_PER_REVIEW = 64
MAX_EXAMPLE_COUNT = 5  # per topic
MAX_CANDIDATE_COUNT = 300  # sentences from which a topic's examples are selected
EXAMPLE_LENGTH_RANGE = (6, 30)  # words
MIN_TOPIC_WORD_COUNT = 3  # per example


class ExampleSentence(Record):
    text: str
    user_id: str
    item_id: str
    title: str
    rating: float


class TopicSummary(Record):
    topic: int  # 1-based, the same on every page
    name: str
    words: list[str]
    share: float  # the fraction of the training words
    mean_rating: float  # of the reviews, each weighted by its proportion of this topic
    typical: list[ExampleSentence]


class TopicOverview(Record):
    topics: list[TopicSummary]
    reviews: int  # the number of training reviews that the means are computed from
    mean_rating: float
    profile: list[float]  # the mean topic distribution of those reviews


def _subsample_reviews(context: RunContext, review_indices: np.ndarray) -> np.ndarray:
    """Return at most `MAX_REVIEW_COUNT` evenly spaced reviews from those of `review_indices` that have text."""
    review_indices = review_indices[context.corpus.sentence_counts[review_indices] > 0]
    return review_indices[:: max(1, ceil_div(len(review_indices), MAX_REVIEW_COUNT))]


def _infer_review_topics(context: RunContext, review_indices: np.ndarray) -> np.ndarray:
    """Return the topic distributions of N reviews, shape (N, K)."""
    documents = context.corpus.build_documents(review_indices, MAX_SENTENCES_PER_REVIEW)
    return context.topics.infer_distributions(context.corpus, documents)


def compute_topic_profile(context: RunContext, review_indices: np.ndarray) -> list[float] | None:
    """Return the mean topic distribution of the (N,) `review_indices`, or None if they contain no topic word."""
    review_indices = _subsample_reviews(context, review_indices)
    if not len(review_indices):
        return None
    totals = _infer_review_topics(context, review_indices).sum(axis=0)
    return (totals / totals.sum()).tolist() if totals.any() else None


def _score_example_candidates(context: RunContext, sentence_indices: np.ndarray, words: sparse.csr_array) -> np.ndarray:
    """Score sentences by how probable in each topic and how specific to it their words are.

    Args:
        context: The run's context.
        sentence_indices: Shape (N,).
        words: Their binary content word matrix, shape (N, vocabulary_size).

    Returns:
        Shape (N, K); higher is more representative.
    """
    topics = context.topics
    topic_word_counts, lengths = words.sum(axis=1), context.corpus.word_counts[sentence_indices]
    joint = topics.word_given_topic * topics.topic_proportions
    topic_given_word = joint / joint.sum(axis=1, keepdims=True).clip(min=1e-30)
    word_scores = topic_given_word * topics.word_given_topic**0.25
    scores = words @ word_scores / (topic_word_counts[:, None] + MIN_TOPIC_WORD_COUNT)
    # Fragments and run-on sentences are ranked last, not dropped, so that a run with only those still gets examples.
    is_length_out_of_range = lengths != lengths.clip(*EXAMPLE_LENGTH_RANGE)
    scores[is_length_out_of_range | (topic_word_counts < MIN_TOPIC_WORD_COUNT)] *= 1e-3
    return scores


def _select_diverse_rows(words: sparse.csr_array, scores: np.ndarray) -> list[int]:
    """Greedily select the best rows of `words` by (N,) `scores`, each with more new words than repeated ones."""
    selected_rows: list[int] = []
    used_words: set[int] = set()
    for row in np.argsort(-scores, kind="stable")[:MAX_CANDIDATE_COUNT]:
        row_words = set(words.indices[words.indptr[row] : words.indptr[row + 1]])
        if len(selected_rows) < MAX_EXAMPLE_COUNT and 2 * len(row_words & used_words) < len(row_words):
            selected_rows.append(row)
            used_words |= row_words
    return selected_rows


def _build_example(context: RunContext, sentence_index: int) -> ExampleSentence:
    data, review_index = context.data, context.corpus.sentence_review_indices[sentence_index]
    return ExampleSentence(
        text=context.corpus.get_sentence_text(sentence_index),
        user_id=data.user_ids[data.user_indices[review_index]],
        item_id=data.item_ids[data.item_indices[review_index]],
        title=data.titles[data.item_indices[review_index]],
        rating=data.ratings[review_index],
    )


def _select_examples(context: RunContext, review_indices: np.ndarray) -> list[list[ExampleSentence]]:
    """Return each topic's representative sentences from `review_indices`."""
    sentence_indices = context.corpus.get_review_sentences(review_indices, MAX_SENTENCES_PER_REVIEW)
    words = build_content_word_matrix(context, sentence_indices)
    return [
        [_build_example(context, sentence_indices[row]) for row in _select_diverse_rows(words, topic_scores)]
        for topic_scores in _score_example_candidates(context, sentence_indices, words).T
    ]


def build_topic_overview(run: LoadedRun) -> TopicOverview:
    """Summarize each topic over an evenly spaced sample of the training reviews."""
    context, topics = run.context, run.context.topics
    if not topics.topic_count:
        return TopicOverview(topics=[], reviews=0, mean_rating=run.data.mean_rating, profile=[])
    review_indices = _subsample_reviews(context, run.data.train_indices)
    distributions, ratings = _infer_review_topics(context, review_indices), run.data.ratings[review_indices]
    mean_ratings = ratings @ distributions / distributions.sum(axis=0)
    examples = _select_examples(context, review_indices)
    summaries = [
        TopicSummary(
            topic=index + 1,
            name=name,
            words=topics.top_words[index],
            share=topics.topic_proportions[index],
            mean_rating=mean_ratings[index],
            typical=examples[index],
        )
        for index, name in enumerate(load_topic_names(run))
    ]
    profile = (distributions.sum(axis=0) / distributions.sum()).tolist()
    return TopicOverview(topics=summaries, reviews=len(review_indices), mean_rating=ratings.mean(), profile=profile)
