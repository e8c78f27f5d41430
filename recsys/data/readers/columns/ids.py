"""Candidates for the user and the item: by name if the content agrees, and otherwise by content alone."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from recsys.data.anonymous import has_many_repeat_users
from recsys.data.readers.columns import names
from recsys.data.readers.columns.candidates import (
    ITEM,
    USER,
    Candidates,
    TableContext,
    is_library,
    prefer_columns,
    select_best_named,
)
from recsys.data.readers.columns.profile import Column

MAX_LABEL_COUNT = 8  # up to this many one-word values under an unknown name are an attribute, such as a plan
MAX_COLLISION_FRACTION = 0.25  # a user column under which more rows would be repeats is something else

_VALUE_PATTERNS = {
    USER: re.compile(rf"(?i:u|usr|cust|{'|'.join(sorted(names.USER_WORDS))})[-_ #]?\d+|A[0-9A-Z]{{11,28}}"),
    ITEM: re.compile(
        rf"(?i:i|p|prod|sku|{'|'.join(sorted(names.ITEM_WORDS))})[-_ #]?\d+"
        r"|B0[0-9A-Z]{8}|0\d{8}[\dX]|97[89]\d{10}|tt\d{7,8}|(?:com|org|net|io)(?:\.\w+){1,}"  # ASIN, ISBN, IMDb, app
    ),
}
_NAME_WORDS = {USER: names.USER_WORDS, ITEM: names.ITEM_WORDS}
_TITLE_WORD = re.compile(r"(?:.* )?(?:[Tt]he|of|and|in|to|for|&) .*")  # people's names seldom have one


def _are_equivalent(column: Column, other: Column) -> bool:
    """Whether the two group the rows alike, as an id and its name do."""
    return column is not other and column.determines(other) and other.determines(column)


def _drop_equivalents(columns: list[Column]) -> list[Column]:
    """Keep one of each set of equivalent columns: the fullest, and then a code if there is one."""
    representatives: list[Column] = []
    by_preference = sorted(
        columns, key=lambda column: (-column.filled_count, not column.is_code, -column.mean_word_count, column.name)
    )
    for column in by_preference:
        if not any(_are_equivalent(column, other) for other in representatives):
            representatives.append(column)
    return [column for column in columns if column in representatives]


def _compute_collision_fraction(user: Column, item: Column | None) -> float:
    """The fraction of rows that would be dropped as repeats, leaving out the most frequent user as a placeholder."""
    row_mask = user.codes >= 0
    if user.counts.max() > 3:
        row_mask &= user.codes != user.counts.argmax()
    pairs = user.codes[row_mask] + (0 if item is None else (user.distinct_count + 1) * item.codes[row_mask])
    return 1 - len(pd.unique(pairs)) / row_mask.sum() if row_mask.any() else 1.0


def _is_headline(column: Column, text: Column | None) -> bool:
    """Headlines use the reviews' words, and people's names do not."""
    if column.is_phrase or column.is_named(names.HEADLINE):
        return True
    vocabulary = set(text.vocabulary) if text and not column.is_code else set()
    return 2 * sum(word in vocabulary for word in column.vocabulary) > len(column.vocabulary)


def _has_item_structure(column: Column, context: TableContext) -> bool:
    """Whether the export was written value by value, or another column, such as a link, goes with each value."""
    if column.repeat_fraction < 0.8 or column.distinct_count < 2:
        return False
    run_count = 1 + np.count_nonzero(np.diff(column.codes))
    if run_count == column.distinct_count and column.filled_count >= 5 * run_count:
        return True
    return column.distinct_count > 2 and any(_are_equivalent(column, other) for other in context.unused)


def _list_site_columns(context: TableContext) -> list[Column]:
    """Return the "location" and "address" columns that are the reviewed site's, and not the reviewer's."""
    columns = [column for column in context.unused if column.is_named(names.SITE)]
    return _drop_equivalents([column for column in columns if _has_item_structure(column, context)])


def _list_named_columns(field: str, context: TableContext) -> list[Column]:
    columns = [column for column in context.find_named_columns(field) if column.filled_count]
    columns = [
        column for column in columns if column.words[-1].endswith("id") or not (column.is_boolean or column.is_url)
    ]
    return prefer_columns(columns, lambda column: not column.is_rounded)


def find_item_by_name(context: TableContext) -> Candidates:
    columns = _list_named_columns(ITEM, context)
    max_filled_count = max((column.filled_count for column in columns), default=0)
    columns = select_best_named(ITEM, [column for column in columns if column.filled_count >= 0.9 * max_filled_count])
    if len(columns) != 1:
        return Candidates(columns)
    item = columns[0]
    if item.filled_count < 0.9 * len(item.values):
        fuller_columns = [column for column in context.unused if 0.9 * column.filled_count > item.filled_count]
        equivalents = [column for column in fuller_columns if not column.is_url and _are_equivalent(column, item)]
        columns = _drop_equivalents(equivalents)[:1] or columns
    elif item.words[-1] == "name" and item.distinct_count == 1:  # a chain's name, beside its branches
        columns = _list_site_columns(context) or columns
    return Candidates(columns)


def find_user_by_name(context: TableContext) -> Candidates:
    columns, item = _list_named_columns(USER, context), context.selected.get(ITEM)
    # A "uid" that never repeats identifies the review.
    columns = prefer_columns(columns, lambda column: column.words != ("uid",) or column.repeat_fraction > 0)
    # An "author" wrote either the review or the book.
    authors = [column for column in columns if column.is_named(names.AUTHOR)]
    items_are_unique = bool(item and authors and item.repeat_fraction == 0)
    if item and authors:
        if is_library(context.columns) or (items_are_unique and len(columns) > len(authors)):
            columns = [column for column in columns if column not in authors]
        elif item.distinct_count > 1:
            columns = [column for column in columns if not (column in authors and item.determines(column))]
    columns = select_best_named(USER, columns)
    if len(columns) == 1 and not columns[0].words[-1].endswith("id") and columns[0].repeat_fraction > 0.1:
        name_column = columns[0]
        emails = [
            column for column in context.unused if column.is_email and column.filled_count >= name_column.filled_count
        ]
        if len(emails) == 1 and emails[0].distinct_count > 1.1 * name_column.distinct_count:  # people share their names
            return Candidates(emails)
    has_repeated_author = any(column in authors and column.repeat_fraction > 0 for column in columns)
    return Candidates(columns, is_doubtful=items_are_unique and has_repeated_author)


def _is_label(column: Column) -> bool:
    """Whether a column could name users or items at all."""
    if column.is_email and not column.is_named(names.REPLY):
        return True
    if not column.sample or column.is_named(names.ATTRIBUTE, names.MEASURE, names.ROW_ID, names.REPLY, names.THUMBS):
        return False
    if column.is_named(names.DATE) and column.is_date:
        return False
    if column.is_number:
        is_subrating = column.filled_count >= 30 and len(column.ratings) > 0 and column.ratings.max() <= 10
        is_subrating |= column.is_named(names.RATING)
        is_constant = column.distinct_count == 1
        return column.is_integer and not (column.is_count or is_subrating or is_constant or column.is_rounded)
    is_other_type = column.is_boolean or column.is_url or column.is_date_like or column.is_relative_date
    is_prose = column.sentence_fraction >= 0.3 and column.mean_word_count >= 3 and column.repeat_fraction < 0.5
    return not (is_other_type or column.is_version_or_locale or is_prose or column.mean_word_count > 25)


def _is_identifier(column: Column) -> bool:
    """Whether the values are codes, or the name ends in a word such as "id" or "name"."""
    return column.is_code or column.is_named(names.LABEL_SUFFIX)


def _suggests_field(field: str, column: Column) -> bool:
    """Whether a word of the name, or the shape of the values, points to `field`."""
    if _NAME_WORDS[field].intersection(column.words):
        # "Customer service" and "Product quality" are ratings.
        if field == USER and not (_is_identifier(column) or column.repeat_fraction < 0.5):
            return False
        return column.words[-1].endswith("id") or not (column.is_number or (column.is_phrase and field == USER))
    if column.words == ("name",) and column.get_match_fraction(_TITLE_WORD) >= 0.1:
        return field == ITEM
    return column.matches(_VALUE_PATTERNS[field]) or (field == USER and column.is_email)


def _is_only_unused_column(column: Column, context: TableContext) -> bool:
    """Whether a table of bare ratings has no other column left. Such a table is of no use without both ids."""
    return "text" not in context.selected and context.unused == [column]


def _find_item_given_histories(labels: list[Column], context: TableContext, user: Column) -> Candidates:
    """Users have several reviews each, so there are several items, and a user seldom reviews one twice."""
    collision_fractions = {
        column: _compute_collision_fraction(user, column)
        for column in labels
        if column.distinct_count > 1
        if not ("text" in context.selected and column.is_named(names.HEADLINE) and column.repeat_fraction < 0.5)
        if not (column.is_named(names.BARE_ID) and (column.repeat_fraction == 0 or column.determines(user)))
    }
    columns = sorted(
        (column for column in collision_fractions if collision_fractions[column] <= 0.5),
        key=collision_fractions.__getitem__,
    )
    columns = _drop_equivalents(prefer_columns(columns, lambda column: column.repeat_fraction > 0))
    columns = prefer_columns(
        columns, lambda column: not any(other.determines(column) for other in columns if other is not column)
    )
    return Candidates(columns, is_doubtful=any(column.repeat_fraction == 0 for column in columns))


def _find_item_by_content(labels: list[Column], context: TableContext) -> Candidates:
    user, text = context.selected.get(USER), context.selected.get("text")
    labels = [
        column
        for column in labels
        if 2 * column.filled_count >= len(column.values)
        if not (column.is_named(names.AUTHOR, names.PERSON_NAME) or names.USER_WORDS.intersection(column.words))
    ]
    # An average that varies is that of several items, so a "title" beside it is theirs and no headline.
    has_averages = any(column.is_named(names.AVERAGE_RATING) and column.distinct_count > 1 for column in context.unused)
    titles = [column for column in labels if column.words in (("title",), ("name",)) and not column.is_phrase]
    if has_averages and titles:
        return Candidates(titles, is_doubtful=titles[0].repeat_fraction == 0 and user is not None)
    if user and has_many_repeat_users(user.counts):
        return _find_item_given_histories(labels + _list_site_columns(context), context, user)

    def is_plausible(column: Column) -> bool:
        if column.distinct_count == 1:  # a later batch may hold other items
            return not context.is_complete and _is_identifier(column)
        if _has_item_structure(column, context):
            return True
        if text and (column.is_named(names.HEADLINE) or (column.repeat_fraction < 0.8 and _is_headline(column, text))):
            return False
        if context.has_known_names and not _is_identifier(column):
            is_attribute = column.distinct_count <= MAX_LABEL_COUNT and column.mean_word_count < 1.5
            is_person = column.words == ("name",) and _compute_collision_fraction(column, None) < 0.5
            return not (is_attribute or is_person) and column.repeat_fraction >= 0.5
        return column.repeat_fraction >= 0.1

    columns = _drop_equivalents(list(filter(is_plausible, labels))) or _list_site_columns(context)
    structured = [column for column in columns if _has_item_structure(column, context)]
    # A file can as well be written user by user, so structure settles it only if no other column could be the item.
    has_other_ids = any(column.is_code and column not in structured for column in labels)
    is_user_clear = user is not None or (context.has_known_names and not has_other_ids)
    if len(structured) == 1 and is_user_clear and (len(columns) > 1 or structured[0].mean_word_count >= 1.5):
        return Candidates(structured)
    if len(columns) != 1:
        columns.sort(key=lambda column: (column not in structured, not column.is_code, -column.repeat_fraction))
        return Candidates(columns)
    column = columns[0]
    # The words for a user are few, and anything can be reviewed: "Clothing ID" and "drugName" name items.
    is_named = column.is_named(names.LABEL_SUFFIX, names.BARE_ID)
    is_named |= column.words in (("name",), ("title",)) and (column in structured or user is not None)
    is_clear = is_named or (user is not None and column.is_code and not column.is_number)
    is_clear |= user is not None and _is_only_unused_column(column, context)
    return Candidates(columns, is_doubtful=not (is_clear and column.repeat_fraction >= 0.5))


def _find_user_by_content(labels: list[Column], context: TableContext, item_columns: list[Column]) -> Candidates:
    """`item_columns` holds the item's column, or its candidates; it is empty for a table of one item."""
    text, item = context.selected.get("text"), context.selected.get(ITEM)
    alternatives: list[Column | None] = list(item_columns) or [None]
    columns = [
        column
        for column in labels
        if not column.is_named(names.BARE_ID) and column.distinct_count > 1 and not _is_headline(column, text)
        if min(_compute_collision_fraction(column, other) for other in alternatives) <= MAX_COLLISION_FRACTION
        if not (item and item.determines(column))
    ]
    columns = sorted(
        _drop_equivalents(columns), key=lambda column: (column.repeat_fraction == 0, -column.distinct_count)
    )
    if named := [column for column in columns if column.words == ("name",)]:
        return Candidates(named)
    if item_columns and not item:  # which column is the user depends on the choice of the item
        return Candidates(columns, is_doubtful=True)
    if context.has_known_names and len(columns) > 1:  # among unique values, which column is the user changes nothing
        columns = [column for column in columns if column.repeat_fraction > 0]
    if len(columns) != 1:
        return Candidates(columns)
    column = columns[0]
    is_clear = not column.is_number if column.is_code else _compute_collision_fraction(column, None) <= 0.2
    is_clear |= item is not None and (column.words[-1:] == ("id",) or _is_only_unused_column(column, context))
    return Candidates(columns, is_doubtful=not (is_clear or column.repeat_fraction == 0))


def _assign_user_and_item(labels: list[Column], context: TableContext) -> dict[str, Column]:
    """Tell the user from the item, where exactly two columns are left for them and something settles the order."""
    if len(labels) != 2:
        return {}
    if not context.has_header:  # the order of MovieLens and of most research data
        return {USER: labels[0], ITEM: labels[1]}
    # Counts alone do not settle it: some data has more users than items, and some has fewer.
    user, item = sorted(labels, key=lambda column: column.repeat_fraction)
    holds_person_names = not user.is_code and not _is_headline(user, context.selected.get("text"))
    if holds_person_names and user.repeat_fraction <= 0.2 and item.repeat_fraction >= 0.5 and item.is_code:
        return {USER: user, ITEM: item}
    return {}


def find_ids_by_content(fields: list[str], context: TableContext) -> dict[str, Candidates]:
    """Find candidates for the `fields` (USER, ITEM or both) that no column name settled."""
    if is_library(context.columns):
        fields = [field for field in fields if field != USER]
    labels = list(filter(_is_label, context.unused))
    context = replace(context, selected=dict(context.selected))
    candidates_by_field: dict[str, Candidates] = {}

    def record_candidates(field: str, candidates: Candidates) -> None:
        candidates_by_field[field] = candidates
        if candidates.selected:
            context.selected[field] = candidates.selected
            labels[:] = [column for column in labels if column is not candidates.selected]

    for field in (ITEM, USER):
        suggested = [column for column in labels if _suggests_field(field, column)]
        item = context.selected.get(ITEM)
        if field == USER and (item or not any(column.repeat_fraction for column in labels if column not in suggested)):
            # "Customer tier" is no user.
            suggested = [
                column for column in suggested if column.is_code or _compute_collision_fraction(column, item) < 0.5
            ]
        if field in fields and suggested:
            columns = prefer_columns(suggested, lambda column: column.is_code)
            record_candidates(field, Candidates(_drop_equivalents(columns)))
        labels[:] = [column for column in labels if column not in suggested]  # "Reviewer email" is no item either
    if len(fields) == 2 and not candidates_by_field:
        for field, column in _assign_user_and_item(labels, context).items():
            record_candidates(field, Candidates([column]))
    if ITEM in fields and ITEM not in candidates_by_field:
        record_candidates(ITEM, _find_item_by_content(labels, context))
    if USER in fields and USER not in candidates_by_field:
        item = context.selected.get(ITEM)
        item_columns = [item] if item else candidates_by_field.get(ITEM, Candidates()).columns
        record_candidates(USER, _find_user_by_content(labels, context, item_columns))
    return candidates_by_field
