"""The inputs of HNNER's Table 11 that an Explanation lacks: the user's earlier items and the review's topic words."""

import numpy as np
from scipy.special import xlogy

from recsys.explain.record import Explanation, Record
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.topic_names import load_topic_names
from recsys.text.corpus import Corpus

MAX_EARLIER_ITEM_COUNT = 2
MAX_TOPIC_WORD_COUNT = 5
WORD_PROBABILITY_EXPONENT = 0.25  # at 1, "album" and "great" lead nearly every music review


class EarlierItem(Record):
    item_id: str
    title: str
    rating: float | None


class TopicWord(Record):
    word: str
    topic: int  # 1-based
    name: str  # of the topic


class CaseContext(Record):
    earlier: list[EarlierItem]  # latest first
    topic_words: list[TopicWord]  # highest score first


def get_case_review(explanation: Explanation) -> str:
    """Return the text given to the model, or else the stored review, with spaces replacing removed sentences."""
    review = explanation.review or explanation.actual_review or ""
    for sentence in explanation.sentences:
        if sentence.removed and sentence.side == "review":
            review = review[: sentence.start] + " " * len(sentence.text) + review[sentence.end :]
    return review


def build_case_context(run: LoadedRun, explanation: Explanation) -> CaseContext:
    return CaseContext(earlier=_list_earlier_items(run, explanation), topic_words=_select_topic_words(run, explanation))


def _list_earlier_items(run: LoadedRun, explanation: Explanation) -> list[EarlierItem]:
    data = run.data
    pair = data.find_pairs([explanation.user_id], [explanation.item_id])
    review_indices = data.visibility.get_history(pair.user_indices[0], pair.target_indices[0])
    removed_item_ids = {item.item_id for item in explanation.history if item.removed}
    is_removed = data.item_ids[data.item_indices[review_indices]].isin(removed_item_ids)
    review_indices = review_indices[~is_removed][:MAX_EARLIER_ITEM_COUNT]
    return [
        EarlierItem(item_id=data.item_ids[item_index], title=data.titles[item_index], rating=rating)
        for item_index, rating in zip(data.item_indices[review_indices], data.ratings[review_indices], strict=True)
    ]


def _select_topic_words(run: LoadedRun, explanation: Explanation) -> list[TopicWord]:
    """Rank the review's words by their maximum over topics of tf-idf × proportion × damped probability × log lift."""
    topics = run.context.topics
    corpus = Corpus.build([get_case_review(explanation)], run.context.corpus.vocabulary)
    word_indices, term_frequencies = np.unique(
        corpus.word_ids[topics.is_topic_word[corpus.word_ids]], return_counts=True
    )
    if not len(word_indices):
        return []
    topic_distribution = topics.infer_distributions(corpus, np.arange(len(corpus.sentence_spans))[None])[0]
    word_given_topic = topics.word_given_topic[word_indices]
    word_probabilities = word_given_topic @ topics.topic_proportions
    mean_review_length = run.context.corpus.word_frequencies[topics.is_topic_word].sum() / run.data.has_text.sum()
    idf = -np.log1p(-np.exp(-word_probabilities * mean_review_length))  # expected if word counts are Poisson
    lift = word_given_topic / word_probabilities[:, None]
    specificity = xlogy(word_given_topic**WORD_PROBABILITY_EXPONENT, lift)
    scores = (term_frequencies * idf)[:, None] * topic_distribution * specificity

    top_rows = np.argsort(-scores.max(axis=1), kind="stable")[:MAX_TOPIC_WORD_COUNT]
    topic_names = load_topic_names(run)
    return [
        TopicWord(word=topics.vocabulary[word_index], topic=topic_index + 1, name=topic_names[topic_index])
        for word_index, topic_index in zip(
            word_indices[top_rows], scores[top_rows].argmax(axis=1).tolist(), strict=True
        )
    ]


def is_explanation_current(run: LoadedRun, explanation: Explanation) -> bool:
    """Return whether `run` still has the data, the split, the seed and the topics of `explanation`."""
    provenance, topics = explanation.provenance, run.context.topics
    if any(getattr(provenance, field) != run.provenance[field] for field in ("data_sha256", "split", "seed")):
        return False
    return all(
        topic.topic <= topics.topic_count and topic.words == topics.top_words[topic.topic - 1]
        for topic in explanation.topics
    )
