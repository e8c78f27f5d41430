"""One Explanation, laid out as a Document."""

from collections.abc import Iterator, Sequence

from recsys.core.colors import ATTENTION, NEGATIVE_EFFECT, POSITIVE_EFFECT, Shade, get_effect_shade
from recsys.core.modes import RANKING, Side
from recsys.explain.anonymization import HIDDEN
from recsys.explain.document import (
    Bars,
    Block,
    Cell,
    Column,
    Document,
    Figures,
    Heading,
    Key,
    Number,
    Paragraph,
    Span,
    Table,
)
from recsys.explain.record import Explanation, Sentence, Word
from recsys.models.registry import format_model_name
from recsys.reporting.builders.explanation_frame import build_explanation_frame
from recsys.reporting.shading import Shading
from recsys.reporting.text.explanation import (
    describe_edits,
    format_counterfactual,
    format_headline,
    format_reason,
    format_verdict,
    get_score_name,
    get_source_label,
    truncate_text,
)
from recsys.reporting.text.labels import ATTENTION_MEANING, EFFECT_MEANING, MODE_MEANINGS, MODE_NAMES, SIDE_NAMES
from recsys.text.segmentation import split_words

_UNREAD_MARKER = Span("[not read] ", bold=True, italic=True)


def _build_color_scale(color: str) -> list[Span]:
    steps = {" slightly ": 0.2, " clearly ": 0.55, " strongly ": 1.0}
    return [Span(text, Shade(color, strength)) for text, strength in steps.items()]


LEGEND = (
    Key("Attention", ATTENTION_MEANING, _build_color_scale(ATTENTION)),
    Key("Effect", EFFECT_MEANING),
    Key("Lifts", "A positive effect: the score would be lower without it.", _build_color_scale(POSITIVE_EFFECT)),
    Key("Sinks", "A negative effect: the score would be higher without it.", _build_color_scale(NEGATIVE_EFFECT)),
    Key("Removed", "Taken out by the analyst before scoring.", [Span("struck through", strike=True)]),
    Key("Not read", "Text beyond what the model reads.", [_UNREAD_MARKER, Span("in italics", italic=True)]),
)


def build_word_spans(sentence: Sentence, shading: Shading) -> list[Span]:
    """Return spans that concatenate to `sentence.text`, with each word in its shade."""
    if sentence.removed:
        return [Span(sentence.text, strike=True, hover="Removed")]
    spans = []
    offset = 0
    for word, shade in zip(sentence.words, shading.get_word_shades(sentence), strict=True):
        start, end = sentence.get_word_span(word)
        spans.append(Span(sentence.text[offset:start]))
        spans.append(
            Span(sentence.text[start:end], shade if shade.strength else None, hover=_format_word_tooltip(word))
        )
        offset = end
    return [span for span in [*spans, Span(sentence.text[offset:])] if span.text]


def build_explanation_document(explanation: Explanation, *, note: str = "") -> Document:
    """Lay out `explanation`, with the `note` of a saved case if it has one."""
    section_builders = (
        _build_sources_section,
        _build_topics_section,
        _build_sentences_section,
        _build_history_section,
        _build_faithfulness_section,
        _build_reviews_section,
    )
    blocks = list(_build_summary(explanation, note))
    for build_section in section_builders:
        blocks += build_section(explanation)
    return Document(
        title=explanation.title,
        blocks=blocks,
        legend=LEGEND,
        provenance=explanation.provenance.model_dump(),
        frame=build_explanation_frame(explanation, note),
        value=explanation.model_dump(mode="json") | ({"note": note} if note else {}),
    )


def _format_word_tooltip(word: Word) -> str:
    values = []
    if word.attention is not None:
        values.append(f"attention {word.attention:.0%} of the sentence")
    if word.effect is not None:
        values.append(f"effect {word.effect:+z.3f} (estimate)")
    return ", ".join(values)


def build_effect_cell(effect: float | None, explanation: Explanation) -> Number:
    return Number(effect, 3, signed=True, shade=get_effect_shade(effect or 0.0, explanation.large_effect))


def build_rating_cell(rating: float | None) -> Number:
    return Number(rating, 0 if (rating or 0.0).is_integer() else 1)


def _build_table_without_empty_columns(columns: Sequence[Column], rows: Sequence[Sequence[Cell | None]]) -> Table:
    """Omit the columns that are None in every row."""
    indices = [index for index in range(len(columns)) if any(row[index] is not None for row in rows)]
    return Table([columns[index] for index in indices], [[row[index] or "" for index in indices] for row in rows])


def build_notice_paragraph(notice: str) -> Paragraph:
    return Paragraph([Span("Note: ", bold=True), Span(notice)])


def format_user_and_mode(explanation: Explanation) -> str:
    """Return the sentences that name the user, unless it is hidden, and the mode."""
    user = "" if explanation.user_id == HIDDEN else f"User {explanation.user_id}. "
    return f"{user}{MODE_NAMES[explanation.mode]} mode."


def _build_summary(explanation: Explanation, note: str) -> Iterator[Block]:
    yield Paragraph(format_headline(explanation), "lead")
    yield Paragraph(format_reason(explanation))
    if note:
        yield Paragraph([Span("The analyst's note: ", bold=True), Span(note)], "quote")
    yield Paragraph(f"{format_user_and_mode(explanation)} {MODE_MEANINGS[explanation.mode]}", "note")
    if figures := list(_iterate_figures(explanation)):
        yield Figures(figures)
    yield from map(build_notice_paragraph, explanation.notices)


def _iterate_figures(explanation: Explanation) -> Iterator[tuple[str, Number]]:
    def format_model_suffix(model_name: str | None) -> str:
        return f" (by {format_model_name(model_name)})" if model_name and model_name != explanation.model else ""

    is_ranking, unedited = explanation.mode == RANKING, explanation.unedited
    edit_suffix = ", with the edits" if describe_edits(explanation) else ""
    if explanation.rating is not None:
        suffix = format_model_suffix(explanation.rating_model) if is_ranking else edit_suffix
        yield f"Predicted rating{suffix}", Number(explanation.rating)
    if unedited and not is_ranking:
        yield "Predicted rating, without the edits", Number(unedited.prediction)
    if explanation.actual is not None:
        yield "Actual rating", build_rating_cell(explanation.actual)
    if explanation.rank is not None:
        total = f" among {explanation.ranked:,} items" if explanation.ranked else ""
        suffix = edit_suffix if is_ranking else format_model_suffix(explanation.rank_model)
        yield f"Rank{total}{suffix}", Number(explanation.rank, 0)
    if unedited and unedited.rank:
        yield "Rank, without the edits", Number(unedited.rank, 0)
    if is_ranking:
        yield f"Ranking score{edit_suffix}", Number(explanation.prediction)


def _build_sources_section(explanation: Explanation) -> Iterator[Block]:
    base = sum(source.value for source in explanation.sources if source.name == "base")
    bars = [
        (get_source_label(explanation, source.name), Number(source.value, 3, signed=True))
        for source in explanation.sources
        if source.name != "base" and (source.name != "clipping" or source.value)
    ]
    if bars:
        name = get_score_name(explanation)
        yield Heading(f"Where the {name} comes from")
        yield Paragraph(f"From a start of {base:.3f}, these add up to {explanation.prediction:.3f}.", "note")
        yield Bars(bars, reach=explanation.large_effect)


def _build_topics_section(explanation: Explanation) -> Iterator[Block]:
    columns = [Column("Topic", 3.5), Column("Typical words", 5.5), Column("Share", 1.5), Column("Effect", 1.5)]
    rows: list[list[Cell | None]] = [
        [
            f"{topic.topic}. {topic.name}",
            ", ".join(topic.words),
            Number(topic.share, 0, percent=True),
            None if topic.effect is None else build_effect_cell(topic.effect, explanation),
        ]
        for topic in explanation.topics
    ]
    if rows:
        yield Heading("Topics")
        yield _build_table_without_empty_columns(columns, rows)


def _build_sentences_section(explanation: Explanation) -> Iterator[Block]:
    if not explanation.sentences:
        return
    yield Heading("Sentences and words")
    has_attention = any(sentence.attention is not None for sentence in explanation.sentences)
    color_key = [
        Span("Colour marks "),
        *([Span("what the model looked at", Shade(ATTENTION, 0.6)), Span(", ")] if has_attention else []),
        Span("what lifts", Shade(POSITIVE_EFFECT, 0.6)),
        Span(" the score and "),
        Span("what sinks", Shade(NEGATIVE_EFFECT, 0.6)),
        Span(" it. The numbers are for whole sentences and are exact; word effects are an estimate."),
    ]
    yield Paragraph(color_key, "note")
    for side, name in SIDE_NAMES.items():
        table = _build_side_table(explanation, side, has_attention)
        if table.rows:
            yield Heading(name, 2)
            yield table


def _build_side_table(explanation: Explanation, side: Side, has_attention: bool) -> Table:
    attention_shading, effect_shading = Shading(explanation, "attention"), Shading(explanation, "effect")
    columns = [
        Column("No.", 1.25),
        Column("From", 3.8),
        Column("What the model looked at", 6),
        Column("Attention", 2.4),
        Column("What mattered (word effects are an estimate)", 6),
        Column("Effect", 2),
    ]
    rows: list[list[Cell | None]] = [
        [
            Number(number, 0),
            _format_origin(sentence, explanation.sentences[number - 2] if number > 1 else None),
            build_word_spans(sentence, attention_shading) if has_attention else None,
            Number(sentence.attention, 1, percent=True, shade=attention_shading.get_sentence_shade(sentence))
            if has_attention
            else None,
            build_word_spans(sentence, effect_shading),
            build_effect_cell(sentence.effect, explanation),
        ]
        for number, sentence in enumerate(explanation.sentences, 1)
        if sentence.side == side
    ]
    return _build_table_without_empty_columns(columns, rows)


def _format_origin(sentence: Sentence, previous_sentence: Sentence | None) -> str | None:
    """Describe the review that `sentence` is from, or return None for the given review."""
    if sentence.side == "review":
        return None
    rating = "" if sentence.rating is None else f"Rated {sentence.rating:g}"
    if sentence.complaint:
        rating += " (a complaint)"
    if sentence.side == "item":
        return rating
    if previous_sentence and previous_sentence.item_id == sentence.item_id:
        return "The same review"
    return f"{truncate_text(sentence.title, 45)}\n{rating}"


def _build_history_section(explanation: Explanation) -> Iterator[Block]:
    columns = [Column("Item", 7.5), Column("Rating", 1.5), Column("Attention", 1.5), Column("Effect", 1.5)]
    rows: list[list[Cell | None]] = [
        [
            [Span(item.title, strike=item.removed), Span(" (disliked)" if item.disliked else "", italic=True)],
            build_rating_cell(item.rating),
            None if item.attention is None else Number(item.attention, 1, percent=True),
            build_effect_cell(item.effect, explanation),
        ]
        for item in explanation.history
    ]
    if rows:
        yield Heading("The user's earlier items, latest first")
        yield _build_table_without_empty_columns(columns, rows)


def _build_faithfulness_section(explanation: Explanation) -> Iterator[Block]:
    if explanation.sentences or explanation.faithfulness:
        yield Heading("Are the highlights true of the model?")
        yield Paragraph(format_verdict(explanation))
    if counterfactual := format_counterfactual(explanation):
        yield Heading("What would change the answer")
        yield Paragraph(counterfactual)


def _build_reviews_section(explanation: Explanation) -> Iterator[Block]:
    actual_review = explanation.actual_review
    if explanation.review:
        yield Heading("The real review" if explanation.review == actual_review else "The text given to the model")
        yield Paragraph(list(_iterate_review_spans(explanation.review, explanation.sentences)), "quote")
    if actual_review and actual_review != explanation.review:
        yield Heading("The real review")
        yield Paragraph(actual_review, "quote")


def _iterate_review_spans(review: str, sentences: Sequence[Sentence]) -> Iterator[Span]:
    """Yield the spans of `review`, with removed sentences struck through and text outside `sentences` marked."""

    def mark_unread_text(text: str) -> list[Span]:
        if not split_words(text):
            return [Span(text)]
        unread = text.lstrip()
        return [Span(text.removesuffix(unread)), _UNREAD_MARKER, Span(unread, italic=True)]

    offset = 0
    for sentence in sentences:
        if sentence.side == "review":
            yield from mark_unread_text(review[offset : sentence.start])
            yield Span(sentence.text, strike=sentence.removed)
            offset = sentence.end
    yield from mark_unread_text(review[offset:])
