"""HNNER's Table 11 and DLUR's Tables 5 to 7 for a selection of cases, laid out as a Document."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from recsys.core.modes import REVIEW_GIVEN, Mode
from recsys.explain.cases.case_study import TOP_SENTENCE_COUNT, Case, CaseStudy, build_case_studies
from recsys.explain.document import Block, Cell, Column, Document, Heading, Key, Number, Paragraph, Span, Table
from recsys.explain.record import Sentence
from recsys.models.registry import format_model_name
from recsys.reporting.builders.cases.frame import build_cases_frame, serialize_case
from recsys.reporting.builders.cases.highlights import (
    MAX_EXCERPT_LENGTH,
    build_complaint_span,
    build_italic_text,
    build_review_excerpt,
    build_topic_word_span,
    get_rank_shade,
    highlight_top_words,
    join_spans,
)
from recsys.reporting.builders.explanation import build_effect_cell, build_rating_cell, format_user_and_mode
from recsys.reporting.builders.records import get_provenance
from recsys.reporting.shading import Shading
from recsys.reporting.text.cases import list_case_remarks
from recsys.reporting.text.explanation import describe_edits, format_headline, format_verdict, truncate_text
from recsys.reporting.text.labels import MODE_NAMES
from recsys.runs.loaded_run import LoadedRun

MAX_TITLE_LENGTH = 70
MAX_NAMED_TOPIC_COUNT = 2
NO_REVIEW = "The user has not reviewed this item in words."

_NUMBER_COLUMN = Column("No.", 0.75)
_TOP_WORD_SHADE_RANK = 2  # top words have the shade of the sentence of this rank
_BULLET = Span("• ")


LEGEND = (
    Key("Topic word", "One of the review's words that best name its topics.", [build_topic_word_span("sound")]),
    Key(
        "Top sentences",
        "The five with the most attention, the first darkest. Attention is what the model looked at, "
        "which need not be what mattered. All five are pale where the text hardly moves the score.",
        [Span(f"  {rank}  ", get_rank_shade(rank)) for rank in range(1, TOP_SENTENCE_COUNT + 1)],
    ),
    Key(
        "Top words",
        "The quarter of the words read that got the most attention.",
        [Span("sound", get_rank_shade(_TOP_WORD_SHADE_RANK), bold=True)],
    ),
    Key("Effect", "What mattered: the score minus the score without that sentence. Blue lifts, orange sinks."),
    Key("Complaint", "From a review rated below the middle of the scale.", [build_complaint_span("complaint")]),
    Key("Removed", "Taken out by the analyst before scoring.", [Span("struck through", strike=True)]),
    Key("Shortened", "A long review is cut in the tables, and whole in the CSV and JSON files.", "…"),
)


def build_cases_document(run: LoadedRun, cases: Iterable[Case], *, hide_users: bool = False) -> Document:
    """Explain `cases` as `build_case_studies` does, and lay out all the tables."""
    document = build_case_studies_document(run, build_case_studies(run, cases, hide_users=hide_users))
    return replace(document, provenance=get_provenance(run, hide_users=hide_users))


def build_case_studies_document(run: LoadedRun, studies: Sequence[CaseStudy]) -> Document:
    blocks: list[Block] = []
    if studies:
        for build_table in (build_overview_table, *TABLE_BUILDERS.values()):
            blocks += build_table(studies)
    return Document(
        title="Case studies",
        blocks=blocks or [Paragraph("No case is selected.")],
        legend=LEGEND,
        provenance=run.provenance,
        frame=build_cases_frame(studies),
        value={"cases": [serialize_case(study) for study in studies]},
    )


def _format_title(study: CaseStudy) -> str:
    return truncate_text(study.explanation.title, MAX_TITLE_LENGTH)


def _format_rated_title(title: str, rating: float | None) -> str:
    return truncate_text(title, MAX_TITLE_LENGTH) + ("" if rating is None else f" (rated {rating:g})")


def _build_case_heading(study: CaseStudy) -> Heading:
    return Heading(f"Case {study.number}. {_format_title(study)}", 2)


def _compute_max_attention_strength(study: CaseStudy) -> float:
    """Return the strength of the explanation's most attended sentence, which scales the shades of all ranks."""
    shading = Shading(study.explanation, "attention")
    return max(shading.get_sentence_shade(sentence).strength for sentence in study.explanation.sentences)


def build_overview_table(studies: Sequence[CaseStudy]) -> Iterator[Block]:
    common_notices = [
        notice
        for notice in studies[0].explanation.notices
        if all(notice in study.explanation.notices for study in studies)
    ]
    rows: list[list[Cell]] = []
    for study in studies:
        explanation = study.explanation
        notices = [
            *list_case_remarks(study),
            *(notice for notice in explanation.notices if notice not in common_notices),
        ]
        note = [Span("Note: ", bold=True), Span(study.note)] if study.note else []
        summary = f"{format_user_and_mode(explanation)} {format_headline(explanation)}"
        rows.append([str(study.number), summary, join_spans([note, build_italic_text(" ".join(notices))])])
    yield Heading("The cases")
    yield Table([_NUMBER_COLUMN, Column("The model's answer", 5.5), Column("Notes", 5.75)], rows)
    if common_notices:
        yield Paragraph(f"For every case: {' '.join(common_notices)}", "note")


def build_topic_table(studies: Sequence[CaseStudy]) -> Iterator[Block]:
    yield Heading("Topic explanations (HNNER, Table 11)")
    yield Paragraph(
        "The review's own words that best name its topics, by each topic's share of the review and how "
        "particular the word is to it. They describe the review; they are not tested as reasons for a score.",
        "note",
    )
    columns = [
        _NUMBER_COLUMN,
        Column("Target item", 2),
        Column("Earlier items", 2.2),
        Column("Review", 4.9),
        Column("Topic explanation", 2.15),
    ]
    rows: list[list[Cell]] = []
    for study in studies:
        earlier = join_spans(
            [_BULLET, Span(_format_rated_title(item.title, item.rating))] for item in study.background.earlier
        )
        target = [Span(_format_title(study), bold=True)]
        if study.explanation.actual is not None:
            target.append(Span(f" (rated {study.explanation.actual:g})"))
        rows.append(
            [
                str(study.number),
                target,
                earlier or build_italic_text("None"),
                build_review_excerpt(study) or build_italic_text(NO_REVIEW),
                _build_topic_explanation(study) or build_italic_text("No topic words"),
            ]
        )
    yield Table(columns, rows)


def _build_topic_explanation(study: CaseStudy) -> list[Span]:
    topic_words = study.background.topic_words
    top_topics = Counter(f"Topic {word.topic}: {word.name}" for word in topic_words).most_common(MAX_NAMED_TOPIC_COUNT)
    word_list = [Span(", ".join(word.word for word in topic_words), bold=True)]
    return join_spans([word_list, *(build_italic_text(label) for label, _ in top_topics)])


def _describe_missing_attention(study: CaseStudy, text_description: str) -> str:
    explanation = study.explanation
    if explanation.sentences and all(sentence.attention is None for sentence in explanation.sentences):
        return f"{format_model_name(explanation.model)} has no attention to show here."
    return f"{format_model_name(explanation.model)} read no {text_description}."


def _build_origin(sentence: Sentence) -> list[Span]:
    if sentence.side == "review":
        return [Span("This review")]
    origin = Span(_format_rated_title(sentence.title, sentence.rating))
    return [origin, Span(" "), build_complaint_span("complaint")] if sentence.complaint else [origin]


def build_sentence_table(studies: Sequence[CaseStudy]) -> Iterator[Block]:
    yield Heading("Top five sentences (DLUR, Table 5)")
    yield Paragraph("Of what the user wrote, the sentences that the model looked at most for this item.", "note")
    columns = [
        Column("Place", 0.9),
        Column("Sentence", 5.6),
        Column("From", 3),
        Column("Attention", 1.35),
        Column("Effect", 1.15),
    ]
    for study in studies:
        explanation = study.explanation
        yield _build_case_heading(study)
        if not study.top_sentences:
            yield Paragraph(build_italic_text(_describe_missing_attention(study, "text by this user")))
            continue
        mode = MODE_NAMES[explanation.mode].lower()
        edits = describe_edits(explanation)
        edit_suffix = f", with the analyst's edits ({edits})" if edits else ""
        yield Paragraph(
            f"{format_model_name(explanation.model)}, {mode}{edit_suffix}. {format_verdict(explanation)}", "note"
        )
        rows: list[list[Cell]] = [
            [
                str(rank),
                [Span(sentence.text, get_rank_shade(rank, _compute_max_attention_strength(study)))],
                _build_origin(sentence),
                Number(sentence.attention, 1, percent=True),
                build_effect_cell(sentence.effect, explanation),
            ]
            for rank, sentence in enumerate(study.top_sentences, 1)
        ]
        yield Table(columns, rows)


def build_word_table(studies: Sequence[CaseStudy]) -> Iterator[Block]:
    yield Heading("Top quarter of the words (DLUR, Table 6)")
    yield Paragraph("All that the model read of the user's writing, with its most attended words marked.", "note")
    for study in studies:
        yield _build_case_heading(study)
        # Keyed by item id, because anonymization removes the review ids.
        top_word_keys = {(sentence.item_id, word.start) for sentence, word, _ in study.top_words}
        if not top_word_keys:
            if study.top_sentences:
                reason = f"{format_model_name(study.explanation.model)} has no attention over words."
            else:
                reason = _describe_missing_attention(study, "text by this user")
            yield Paragraph(build_italic_text(reason))
            continue
        shade = get_rank_shade(_TOP_WORD_SHADE_RANK, _compute_max_attention_strength(study))
        rows: list[list[Cell]] = []
        for _, group in groupby(study.user_sentences, lambda sentence: sentence.item_id):
            sentences = list(group)
            highlighted = (highlight_top_words(sentence, top_word_keys, shade) for sentence in sentences)
            rows.append([_build_origin(sentences[0]), join_spans(highlighted, Span(" "))])
        yield Table([Column("From", 3), Column("Text", 9)], rows)


def build_reason_table(studies: Sequence[CaseStudy]) -> Iterator[Block]:
    yield Heading("The explanation beside the real review (DLUR, Table 7)")
    # One table for each rating model and mode, so that a column never mixes them.
    groups: dict[tuple[str | None, Mode], list[CaseStudy]] = {}
    for study in studies:
        groups.setdefault((study.explanation.rating_model, study.rating_mode), []).append(study)
    for (model_name, mode), group in groups.items():
        yield Paragraph(
            "The explanation is the most attended sentences of the review that the model was given."
            if mode == REVIEW_GIVEN
            else "The explanation is the most attended sentences that others wrote about the item. "
            "The model did not read the real review.",
            "note",
        )
        rating_title = (
            f"Rating by {format_model_name(model_name)}, {MODE_NAMES[mode].lower()}"
            if model_name
            else "No rating model"
        )
        columns = [
            _NUMBER_COLUMN,
            Column("Item", 1.6),
            Column("Explanation", 3.5),
            Column(rating_title, 1.3),
            Column("Real review", 4.1),
            Column("Actual rating", 1),
        ]
        yield Table(columns, [_build_reason_row(study) for study in group])


def _build_reason_row(study: CaseStudy) -> list[Cell]:
    explanation = study.explanation
    lines = []
    for sentence in study.reasons:
        line = [_BULLET, Span(sentence.text)]
        if sentence.complaint:
            line += [Span(" "), build_complaint_span(f"complaint, rated {sentence.rating:g}")]
        lines.append(line)
    if lines:
        edits = describe_edits(explanation)
        edit_suffix = f", with the analyst's edits: {edits}" if edits else ""
        reasons = join_spans(
            [*lines, build_italic_text(f"Chosen by {format_model_name(explanation.model)}{edit_suffix}.")]
        )
    else:
        reasons = build_italic_text(_describe_missing_attention(study, "text about this item"))
    review = explanation.actual_review
    return [
        str(study.number),
        [Span(_format_title(study), bold=True)],
        reasons,
        Number(explanation.rating),
        truncate_text(review, MAX_EXCERPT_LENGTH) if review else build_italic_text(NO_REVIEW),
        build_rating_cell(explanation.actual),
    ]


TABLE_BUILDERS = {
    "Topic explanations": build_topic_table,
    "Top sentences": build_sentence_table,
    "Top words": build_word_table,
    "Beside the real review": build_reason_table,
}
