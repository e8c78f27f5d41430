"""The highlighted text in the case tables: topic words, top sentences, top words and complaints."""

from collections.abc import Iterable, Sequence

from recsys.core.colors import AMOUNT, ATTENTION, NEGATIVE_EFFECT, Shade
from recsys.explain.cases.case_study import TOP_SENTENCE_COUNT, CaseStudy
from recsys.explain.cases.context import get_case_review
from recsys.explain.document import Span
from recsys.explain.record import Sentence
from recsys.text.segmentation import find_sentence_spans, find_word_spans, split_words

MAX_EXCERPT_LENGTH = 600  # characters of a review in a table

_TOPIC_WORD_SHADE = Shade(AMOUNT, 0.45)
_LINE_BREAK = Span("\n")


def get_rank_shade(rank: int, max_strength: float = 1.0) -> Shade:
    """Return the attention shade of a 1-based `rank`, which falls linearly from `max_strength`."""
    return Shade(ATTENTION, max_strength * (1 - (rank - 1) / TOP_SENTENCE_COUNT))


def build_topic_word_span(text: str) -> Span:
    return Span(text, _TOPIC_WORD_SHADE, bold=True, italic=True)


def build_complaint_span(text: str) -> Span:
    return Span(f"[{text}]", Shade(NEGATIVE_EFFECT, 0.5), bold=True)


def build_italic_text(text: str) -> list[Span]:
    return [Span(text, italic=True)]


def join_spans(texts: Iterable[Sequence[Span]], separator: Span = _LINE_BREAK) -> list[Span]:
    """Concatenate the non-empty `texts` with `separator` between them."""
    spans: list[Span] = []
    for text in texts:
        if any(span.text for span in text):
            spans += [separator, *text] if spans else text
    return spans


def _insert_highlights(text: str, highlights: dict[tuple[int, int], Span]) -> list[Span]:
    """Return `text` as spans, with each (start, end) range of `highlights` replaced by its span."""
    spans, offset = [], 0
    for start, end in sorted(highlights):
        spans += [Span(text[offset:start]), highlights[start, end]]
        offset = end
    return [*spans, Span(text[offset:])]


def _select_excerpt_sentences(sentences: list[str], topic_words: set[str]) -> set[int]:
    """Return the indices of the `sentences` to show, in which a removed sentence consists of spaces.

    These are the removed sentences, the first sentence with each topic word, and then the opening sentences that fit
    in `MAX_EXCERPT_LENGTH`.
    """
    selected, uncovered_words = set(), set(topic_words)
    for index, sentence in enumerate(sentences):
        words = split_words(sentence)
        if sentence.isspace() or uncovered_words.intersection(words):
            selected.add(index)
            uncovered_words.difference_update(words)
    for index in range(len(sentences)):
        length = sum(len(sentences[selected_index]) for selected_index in selected | {index})
        if selected and length > MAX_EXCERPT_LENGTH:
            break
        selected.add(index)
    return selected


def _highlight_topic_words(text: str, topic_words: set[str]) -> list[Span]:
    highlights = {
        (start, end): build_topic_word_span(text[start:end])
        for (start, end), word in zip(find_word_spans(text), split_words(text), strict=True)
        if word in topic_words
    }
    return _insert_highlights(text, highlights)


def build_review_excerpt(study: CaseStudy) -> list[Span]:
    """Return the case's review with its topic words highlighted. In a long review, "…" replaces omitted sentences."""
    explanation = study.explanation
    topic_words = {topic_word.word for topic_word in study.background.topic_words}
    review, blanked_review = explanation.review or explanation.actual_review or "", get_case_review(explanation)
    sentence_spans = find_sentence_spans(review)
    selected = _select_excerpt_sentences([blanked_review[start:end] for start, end in sentence_spans], topic_words)

    texts = [build_italic_text("[edited]")] if explanation.is_text_edited else []
    for index, (start, end) in enumerate(sentence_spans):
        if index not in selected:
            if index == 0 or index - 1 in selected:
                texts.append([Span("…")])
        elif blanked_review[start:end].isspace():
            texts.append([Span(review[start:end], strike=True)])
        else:
            texts.append(_highlight_topic_words(review[start:end], topic_words))
    return join_spans(texts, Span(" "))


def highlight_top_words(sentence: Sentence, top_word_keys: set[tuple[str, int]], shade: Shade) -> list[Span]:
    """Return `sentence` with `shade` on each word whose (item id, start offset) is in `top_word_keys`."""
    if sentence.removed:
        return [Span(sentence.text, strike=True)]
    highlights = {
        sentence.get_word_span(word): Span(sentence.get_word_text(word), shade, bold=True)
        for word in sentence.words
        if (sentence.item_id, word.start) in top_word_keys
    }
    return _insert_highlights(sentence.text, highlights)
