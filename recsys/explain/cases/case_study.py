"""Case studies: explained pairs, with the sentences and words that the papers' tables take from each."""

from collections.abc import Callable, Iterable
from datetime import datetime
from math import ceil
from typing import Any, NamedTuple

from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN, Mode
from recsys.explain.anonymization import anonymize
from recsys.explain.cases.context import CaseContext, build_case_context, get_case_review, is_explanation_current
from recsys.explain.cases.store import SavedCase
from recsys.explain.explainer import ExplanationRequest, explain_pair
from recsys.explain.record import Explanation, Record, Sentence, Word
from recsys.explain.selection import select_distinct_sentences
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.topic_names import load_topic_names
from recsys.text.segmentation import split_words

TOP_SENTENCE_COUNT = 5
TOP_WORD_FRACTION = 0.25  # of the words that have attention
MAX_REASON_COUNT = 3

Case = tuple[str, str] | ExplanationRequest | SavedCase  # the tuple is (user_id, item_id)


class WeightedWord(NamedTuple):
    sentence: Sentence
    word: Word
    attention: float  # the sentence's attention times the word's attention within it


class CaseStudy(Record):
    number: int  # 1-based, in the selection
    explanation: Explanation
    background: CaseContext
    note: str = ""
    saved: datetime | None = None
    outdated: bool = False  # saved before the run's data, split or topics changed

    @property
    def rating_mode(self) -> Mode:
        """The mode in which `explanation.rating` was predicted."""
        return REVIEW_GIVEN if self.explanation.mode == REVIEW_GIVEN else HISTORY_ONLY

    @property
    def user_sentences(self) -> list[Sentence]:
        """The input sentences that the user wrote: the given review, or else their other reviews."""
        return [sentence for sentence in self.explanation.sentences if sentence.side != "item"]

    @property
    def top_sentences(self) -> list[Sentence]:
        """The most attended of `user_sentences`, by descending attention."""
        return _sort_by_attention(self.user_sentences)[:TOP_SENTENCE_COUNT]

    @property
    def top_words(self) -> list[WeightedWord]:
        """The most attended `TOP_WORD_FRACTION` of the words in `user_sentences`, by descending attention."""
        words = [
            WeightedWord(sentence, word, sentence.attention * word.attention)
            for sentence in self.user_sentences
            for word in sentence.words
            if sentence.attention is not None and word.attention is not None
        ]
        return sorted(words, key=lambda word: -word.attention)[: ceil(TOP_WORD_FRACTION * len(words))]

    @property
    def reasons(self) -> list[Sentence]:
        """The most attended distinct sentences about the item, by descending attention."""
        item_sentences = (sentence for sentence in self.explanation.sentences if sentence.side != "user")
        ranked_sentences = _sort_by_attention(item_sentences)
        return select_distinct_sentences(ranked_sentences, lambda sentence: sentence.text, MAX_REASON_COUNT)


def _sort_by_attention(sentences: Iterable[Sentence]) -> list[Sentence]:
    """Return the sentences that have attention, by descending attention."""
    attended = [sentence for sentence in sentences if sentence.attention is not None]
    return sorted(attended, key=lambda sentence: -(sentence.attention or 0.0))


def build_default_request(run: LoadedRun, user_id: str, item_id: str) -> ExplanationRequest:
    """Prefer a model with attention over other reviews, which DLUR's tables need, and then ranking to rating."""
    candidates = [(name, mode) for mode in (RANKING, HISTORY_ONLY) for name in run.list_models(mode)]
    model_name, mode = max(candidates, key=lambda candidate: run.get_model(candidate[0]).capabilities.has_attention)
    return ExplanationRequest(str(user_id), str(item_id), model_name, mode)


def _build_saved_study(run: LoadedRun, case: SavedCase, number: int) -> CaseStudy:
    """A case of the current topic model gets the current topic names, so that no topic appears under two names."""
    explanation, context = case.explanation, case.background
    has_same_topics = case.topics_fingerprint in (None, run.topics_fingerprint)
    is_current = has_same_topics and is_explanation_current(run, explanation)
    if is_current:
        names = dict(enumerate(load_topic_names(run), 1))

        def rename_topics(records: list[Any]) -> list[Any]:
            return [record.model_copy(update={"name": names.get(record.topic, record.name)}) for record in records]

        explanation = explanation.model_copy(update={"topics": rename_topics(explanation.topics)})
        context = context.model_copy(update={"topic_words": rename_topics(context.topic_words)})
    return CaseStudy(
        number=number,
        explanation=explanation,
        background=context,
        note=case.note,
        saved=case.saved,
        outdated=not is_current,
    )


def build_case_studies(
    run: LoadedRun,
    cases: Iterable[Case],
    *,
    hide_users: bool = False,
    explain: Callable[..., Explanation] = explain_pair,
) -> list[CaseStudy]:
    """Build a numbered study for each case.

    Args:
        run: The run that the cases belong to.
        cases: Pairs and requests, which are explained now, and saved cases, which keep their stored explanation.
        hide_users: Whether to anonymize the studies.
        explain: Called as `explain(run, request)`, so that a caller can pass a cached `explain_pair`.
    """
    studies = []
    for number, case in enumerate(cases, 1):
        if isinstance(case, SavedCase):
            studies.append(_build_saved_study(run, case, number))
            continue
        request = case if isinstance(case, ExplanationRequest) else build_default_request(run, *case)
        explanation = explain(run, request)
        context = build_case_context(run, explanation)
        studies.append(CaseStudy(number=number, explanation=explanation, background=context))
    if hide_users:
        return [_drop_masked_topic_words(study) for study in anonymize(studies, run.data.reviews)]
    return studies


def _drop_masked_topic_words(study: CaseStudy) -> CaseStudy:
    """Keep the topic words that the anonymized review still has, as a token of a user id can be a topic word."""
    remaining_words = set(split_words(get_case_review(study.explanation)))
    topic_words = [word for word in study.background.topic_words if word.word in remaining_words]
    return study.model_copy(update={"background": study.background.model_copy(update={"topic_words": topic_words})})
