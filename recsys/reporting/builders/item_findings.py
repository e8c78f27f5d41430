"""One ItemAnalysis, laid out as a Document."""

from collections.abc import Iterator

import pandas as pd

from recsys.core.colors import NEGATIVE_EFFECT, POSITIVE_EFFECT, Shade, get_effect_shade
from recsys.explain.document import Bars, Block, Cell, Column, Document, Figures, Heading, Key, Number, Paragraph, Table
from recsys.explain.items.schema import Direction, ItemAnalysis, Period, Theme
from recsys.models.registry import format_model_name
from recsys.reporting.builders.explanation import LEGEND, build_notice_paragraph

DIRECTION_HEADINGS: dict[Direction, str] = {"sinks": "What sinks the rating", "lifts": "What lifts the rating"}
DIRECTION_COLORS: dict[Direction, str] = {"sinks": NEGATIVE_EFFECT, "lifts": POSITIVE_EFFECT}
SENTENCE_EFFECT_MEANING = (
    "A sentence's effect is its review's predicted rating minus that without the sentence. It is exact."
)
THEME_EFFECT_MEANING = (
    "A theme is a group of like sentences from at least two reviews, named by its distinctive words. Its "
    "weight is their effects, added up and divided by all the reviews read. Slight effects are left out."
)
UNTHEMED_HEADING = "Other remarks"
NO_TREND = "The reviews have no dates, so there is no trend to show."
MAX_QUOTE_COUNT = 3
MAX_TREND_THEME_COUNT = 2  # per direction; more columns would not fit a page


def format_analysis_headline(analysis: ItemAnalysis) -> str:
    clauses = [
        f"“{theme.name}” {direction} the rating most, in {theme.reviews:,} of {analysis.read:,} reviews."
        for direction in DIRECTION_HEADINGS
        for theme in analysis.list_themes(direction)[:1]
    ]
    return " ".join(clauses) or "No theme recurs in this item's reviews."


def select_strongest_sentences(analysis: ItemAnalysis, direction: Direction, max_count: int) -> list[int]:
    """Return the indices of the distinct sentences of `direction` with the largest effects, themed or not."""
    return analysis.select_distinct_quotes(analysis.rank_sentences(direction), max_count)


def build_item_analysis_document(analysis: ItemAnalysis) -> Document:
    return Document(
        title=f"What lifts and what sinks {analysis.title}",
        blocks=[*_build_summary(analysis), *_build_themes_section(analysis), *_build_trend_section(analysis)],
        legend=[
            Key("Effect", SENTENCE_EFFECT_MEANING),
            Key("Weight", THEME_EFFECT_MEANING),
            *(key for key in LEGEND if key.name in {"Lifts", "Sinks"}),
        ],
        provenance=analysis.provenance.model_dump(),
        frame=_build_frame(analysis),
        value=analysis.model_dump(mode="json"),
    )


def _build_frame(analysis: ItemAnalysis) -> pd.DataFrame:
    """Return a row for each sentence, then one for each notice."""
    theme_fields = {
        index: {"theme": theme.name, "theme_reviews": theme.reviews, "theme_effect": theme.effect}
        for theme in analysis.themes
        for index in theme.sentences
    }
    rows = [
        dict(sentence, kind="sentence", **theme_fields.get(index, {}))
        for index, sentence in enumerate(analysis.sentences)
    ]
    rows += [{"kind": "notice", "text": notice} for notice in analysis.notices]
    dtypes = {
        **dict.fromkeys(["kind", "direction", "theme", "text", "date", "user_id", "review_id"], "str"),
        **dict.fromkeys(["effect", "rating", "theme_effect"], "float64"),
        **dict.fromkeys(["theme_reviews", "start", "end"], "Int64"),
    }
    frame = pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes)
    return frame.assign(**analysis.model_dump(include={"model", "item_id", "title"}))


def _build_summary(analysis: ItemAnalysis) -> Iterator[Block]:
    yield Paragraph(format_analysis_headline(analysis), "lead")
    yield Figures(
        [
            ("Mean rating", Number(analysis.mean_rating)),
            ("Reviews", Number(analysis.reviews, 0)),
            (f"Read by {format_model_name(analysis.model)}", Number(analysis.read, 0)),
        ]
    )
    yield from map(build_notice_paragraph, analysis.notices)
    if analysis.themes:
        yield Heading("The weight of each theme")
        themes = sorted(analysis.themes, key=lambda theme: -theme.effect)
        weights = [(theme.name, Number(theme.effect, 3, signed=True)) for theme in themes]
        yield Bars(weights, reach=analysis.large_theme_effect)


def _build_quote_table(analysis: ItemAnalysis, indices: list[int]) -> Table:
    rows: list[list[Cell]] = [
        [
            sentence.text,
            f"Rated {sentence.rating:g}" + (f", {sentence.date}" if sentence.date else ""),
            Number(sentence.effect, signed=True, shade=get_effect_shade(sentence.effect, analysis.large_effect)),
        ]
        for sentence in (
            analysis.sentences[index] for index in analysis.select_distinct_quotes(indices, MAX_QUOTE_COUNT)
        )
    ]
    return Table([Column("Quote", 8), Column("Review", 2.8), Column("Effect", 1.2)], rows)


def _build_themes_section(analysis: ItemAnalysis) -> Iterator[Block]:
    for direction, heading in DIRECTION_HEADINGS.items():
        themes, unthemed_indices = analysis.list_themes(direction), analysis.list_unthemed_indices(direction)
        if themes or unthemed_indices:
            yield Heading(heading)
        for theme in themes:
            yield Heading(theme.name, 2)
            counts = f"In {theme.reviews:,} of {analysis.read:,} reviews, rated {theme.mean_rating:.1f} on average."
            yield Paragraph(counts, "note")
            yield _build_quote_table(analysis, theme.sentences)
        if unthemed_indices:
            yield Heading(UNTHEMED_HEADING, 2)
            yield _build_quote_table(analysis, unthemed_indices)


def _build_mention_cell(analysis: ItemAnalysis, period: Period, theme: Theme) -> Number:
    """Return the fraction of the period's sampled reviews that mention `theme`."""
    if not period.read:
        return Number(None)
    fraction = period.mentions[analysis.themes.index(theme)] / period.read
    return Number(fraction, 0, percent=True, shade=Shade(DIRECTION_COLORS[theme.direction], fraction))


def _build_trend_section(analysis: ItemAnalysis) -> Iterator[Block]:
    yield Heading("Over time")
    if not analysis.trend:
        yield Paragraph(NO_TREND, "note")
        return
    themes = [
        theme for direction in DIRECTION_HEADINGS for theme in analysis.list_themes(direction)[:MAX_TREND_THEME_COUNT]
    ]
    if themes:
        yield Paragraph("Under each leading theme is the share of the reviews read that mention it.", "note")
    columns = [Column("Period"), Column("Reviews"), Column("Mean rating")]
    columns += [Column(f"{theme.direction.capitalize()}: {theme.name}", 1.4) for theme in themes]
    rows: list[list[Cell]] = [
        [
            period.name,
            Number(period.reviews, 0),
            Number(period.mean_rating, 1),
            *(_build_mention_cell(analysis, period, theme) for theme in themes),
        ]
        for period in analysis.trend
        if period.reviews
    ]
    yield Table(columns, rows)
