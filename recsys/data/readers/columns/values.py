"""Candidates for the rating, the date, the text and the split.

Each field has two steps. `find_*_by_name` takes the columns whose name and content agree. Only when every field has
had that step does `find_*_by_content` look among the remaining columns.
"""

import re

from recsys.data.readers.columns import names
from recsys.data.readers.columns.candidates import (
    ITEM,
    Candidates,
    TableContext,
    drop_duplicate_columns,
    prefer_columns,
    select_best_named,
)
from recsys.data.readers.columns.names import normalize_name, rank_name
from recsys.data.readers.columns.profile import Column
from recsys.data.splitting import PARTITION_NAME_PATTERN

_THUMB_VALUE = re.compile(r"(?i)(not )?recommended|positive|neutral|negative|thumbs (up|down)|👍|👎")
MIN_FILL_RATIO = 0.8  # the review text fills at least this fraction of the rows that a shorter column fills
MIN_WORD_COUNT_RATIO = 2.5  # the review text has this many times the words of any other column of prose


def _list_filled_columns(context: TableContext) -> list[Column]:
    return [column for column in context.unused if column.sample and not column.is_named(names.REPLY)]


def _is_unqualified(field: str, column: Column) -> bool:
    """Whether the name is one of the field's usual names, like "date" and "review date" but not "stay date"."""
    rank = rank_name(field, column.name)
    return rank is not None and not rank[0]


def _fall_back_to_name(field: str, columns: list[Column]) -> Candidates:
    """Keep a well-named column that nothing replaces: it may fill up later, or parsing it reports why it is invalid."""
    return Candidates(select_best_named(field, [column for column in columns if _is_unqualified(field, column)])[:1])


def find_rating_by_name(context: TableContext) -> Candidates:
    columns = [
        column for column in context.find_named_columns("rating") if 2 * len(column.ratings) > len(column.sample)
    ]
    columns = prefer_columns(columns, lambda column: abs(column.ratings).max() <= 100)
    columns = prefer_columns(columns, lambda column: not context.is_item_property(column))
    return Candidates(select_best_named("rating", columns))


def find_rating_by_content(context: TableContext) -> Candidates:
    def is_named_otherwise(column: Column) -> bool:
        return column.is_named(names.MEASURE, names.ATTRIBUTE, names.ROW_ID, names.LABEL_SUFFIX, names.BARE_ID)

    columns = [column for column in _list_filled_columns(context) if column.is_rating]
    numeric_columns = [
        column
        for column in columns
        if not (is_named_otherwise(column) or column.is_count or column.is_zero_padded)
        if column.ratings.min() >= -1 and column.ratings.max() > 1
    ]
    if scale_columns := [column for column in numeric_columns if (column.ratings <= 10).mean() >= 0.95]:
        if not context.has_header:  # user, item, rating: the order of MovieLens
            scale_columns = prefer_columns(scale_columns, lambda column: column.name == "column 3")
        scale_columns = prefer_columns(scale_columns, lambda column: not context.is_item_property(column))
        scale_columns = prefer_columns(scale_columns, lambda column: column.is_named(names.RATING))
        scale_columns = prefer_columns(scale_columns, lambda column: column.ratings.max() > 3)  # a quantity seldom is
        has_unreadable_rating = any(column.sample for column in context.find_named_columns("rating"))
        return Candidates(
            drop_duplicate_columns(scale_columns),
            is_doubtful=has_unreadable_rating or scale_columns[0].ratings.max() < 3,
        )
    binary_columns = [column for column in columns if set(column.ratings) <= {-1, 0, 0.5, 1}]
    if thumbs := [column for column in binary_columns if column.is_named(names.THUMBS) or column.matches(_THUMB_VALUE)]:
        return Candidates(thumbs)
    percentages = [column for column in numeric_columns if column.ratings.max() <= 100]
    flags = [column for column in binary_columns if not is_named_otherwise(column) and column.distinct_count > 1]
    if percentages or flags:
        return Candidates(percentages + flags, is_doubtful=True)
    return _fall_back_to_name("rating", context.unused)


def _merge_dates(columns: list[Column]) -> Candidates:
    """Columns that give the same dates in different forms are one candidate. Of others, the latest comes first."""
    if len(columns) < 2:
        return Candidates(columns)
    reference = min(columns, key=lambda column: (-column.filled_count, not column.is_number, column.name))
    offsets = {column: (column.seconds - reference.seconds).dropna() for column in columns}
    if all(len(offset) and (offset.abs() <= 86_400).mean() >= 0.95 for offset in offsets.values()):
        return Candidates([reference])
    return Candidates(sorted(columns, key=lambda column: -offsets[column].sum()))  # a review follows its order or stay


def _list_named_dates(context: TableContext) -> list[Column]:
    return [column for column in context.find_named_columns("timestamp") if column.is_number or column.is_date_like]


def find_date_by_name(context: TableContext) -> Candidates:
    columns = [column for column in _list_named_dates(context) if _is_unqualified("timestamp", column)]
    return _merge_dates(select_best_named("timestamp", columns))


def find_date_by_content(context: TableContext) -> Candidates:
    item, named = context.selected.get(ITEM), _list_named_dates(context)
    columns = [
        column
        for column in context.unused
        if not column.is_named(names.UNRELATED_DATE, names.ROW_ID, names.LABEL_SUFFIX, names.BARE_ID)
        if column.is_date or column in named
        if not (item and item.repeat_fraction > 0.5 and item.determines(column))  # the item's release
        # In a survey, the "response" is the review. A shop's reply has a text column, or is often missing.
        if not column.is_named(names.REPLY) or _is_survey_date(column, context)
    ]
    columns = prefer_columns(columns, lambda column: not column.is_named(names.RELATED_DATE, names.REPLY))
    columns = prefer_columns(columns, lambda column: column.is_named(names.CREATION_DATE))
    columns = prefer_columns(columns, lambda column: column in named)
    if columns:
        return _merge_dates(columns)
    return _fall_back_to_name(
        "timestamp", [column for column in context.find_named_columns("timestamp") if not column.is_relative_date]
    )


def _is_survey_date(column: Column, context: TableContext) -> bool:
    has_replies = any(other.is_named(names.REPLY) and other.is_phrase for other in context.unused)
    return not has_replies and column.filled_count >= 0.95 * len(column.values)


def _has_far_more_text(column: Column, other: Column) -> bool:
    """The fill ratio excludes a shop's replies, which can be longer than the reviews but are fewer."""
    return (
        column.word_count >= MIN_WORD_COUNT_RATIO * other.word_count
        and column.filled_count >= MIN_FILL_RATIO * other.filled_count
    )


def _list_prose_columns(context: TableContext) -> list[Column]:
    """Return the columns that could be review text, whatever their names."""

    def is_prose(column: Column) -> bool:
        if column.is_named(names.REVIEW) and not column.is_named(names.HEADLINE):
            return not column.is_named(names.MEASURE)
        if column.is_named(names.ATTRIBUTE, names.LABEL_SUFFIX) or column.words in (("title",), ("name",)):
            return False
        if column.is_named(names.HEADLINE) and column.mean_word_count < 8:
            return False
        # Product titles are phrases too, but they repeat and end without a stop.
        is_repeated = column.repeat_fraction > 0.5 and column.sentence_fraction < 0.3
        return not is_repeated and not (context.is_item_property(column) and column.filled_count > 5)

    return [column for column in _list_filled_columns(context) if column.is_phrase and is_prose(column)]


def _join_pros_and_cons(columns: list[Column]) -> Candidates | None:
    """Two columns of praise and complaints, as Booking.com has, make one text."""
    pros, cons = ([column for column in columns if column.is_named(pattern)] for pattern in (names.PROS, names.CONS))
    return Candidates(pros + cons, is_joined=True) if len(pros) == len(cons) == 1 and pros != cons else None


def _can_be_text(column: Column) -> bool:
    is_other_type = column.is_number or column.is_boolean or column.is_code or column.is_url or column.is_date_like
    return bool(column.sample) and (column.filled_count < 2 or not is_other_type)


def find_text_by_name(context: TableContext) -> Candidates:
    columns = list(filter(_can_be_text, context.find_named_columns("text")))
    columns = prefer_columns(columns, lambda column: not context.is_item_property(column))
    columns = select_best_named("text", prefer_columns(columns, lambda column: column.is_phrase))
    if columns and all(column.is_named(names.PROS, names.CONS) for column in columns):
        return _join_pros_and_cons(list(dict.fromkeys(columns + _list_prose_columns(context)))) or Candidates(columns)
    if len(columns) == 1 and columns[0].mean_word_count < 4 and normalize_name(columns[0].name) != "text":
        # Some shops call the headline "Review".
        columns += [column for column in _list_prose_columns(context) if _has_far_more_text(column, columns[0])]
    return Candidates(sorted(columns, key=lambda column: -column.word_count) if len(columns) > 1 else columns)


def find_text_by_content(context: TableContext) -> Candidates:
    prose = _list_prose_columns(context)
    if joined := _join_pros_and_cons(prose):
        return joined
    prose = prefer_columns(prose, lambda column: not column.is_named(names.HEADLINE))
    prose = prefer_columns(prose, lambda column: column.is_named(names.REVIEW))
    prose = [column for column in prose if not any(_has_far_more_text(other, column) for other in prose)]
    if prose:
        return Candidates(drop_duplicate_columns(sorted(prose, key=lambda column: -column.word_count)))
    return find_empty_text(context)


def find_empty_text(context: TableContext) -> Candidates:
    """Fall back to a column with a text name that is empty so far, or is named exactly "text"."""
    named = context.find_named_columns("text")
    return _fall_back_to_name(
        "text", [column for column in named if not column.sample or normalize_name(column.name) == "text"]
    )


def find_split_by_name(context: TableContext) -> Candidates:
    columns = [
        column
        for column in context.find_named_columns("split")
        if column.get_match_fraction(PARTITION_NAME_PATTERN) > 0
    ]
    return Candidates(select_best_named("split", columns))


def find_split_by_content(context: TableContext) -> Candidates:
    columns = [column for column in context.unused if column.get_match_fraction(PARTITION_NAME_PATTERN) == 1]
    return Candidates([column for column in columns if column.distinct_count > 1])


def find_synthetic_by_name(context: TableContext) -> Candidates:
    return Candidates(select_best_named("synthetic", context.find_named_columns("synthetic")))
