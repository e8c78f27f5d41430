"""Attributes: the other columns that a run keeps because they have few values, such as a country or a version."""

from collections.abc import Iterable

import pandas as pd

from recsys.data.readers.columns import names
from recsys.data.readers.columns.profile import Column

COLUMN_PREFIX = "attribute:"  # marks the attribute columns of a table of reviews or of items
MAX_VALUE_COUNT = 500
MAX_NUMBER_COUNT = 20  # a numeric column with more values is a measure, unless it is named as an attribute
MAX_ATTRIBUTE_COUNT = 40
MIN_REPEATING_ROW_COUNT = 20  # in fewer rows, the values of an attribute need not repeat


def _is_attribute(column: Column, *, is_complete: bool) -> bool:
    if column.is_nested or column.is_named(names.REPLY, names.HEADLINE, names.ROW_ID, names.PERSON_NAME):
        return False
    is_named = column.is_named(names.ATTRIBUTE)
    is_personal = names.rank_name("user_id", column.name) or column.words[-1:] in (("name",), ("id",))
    if (is_personal and not is_named) or column.mean_word_count > 6 or column.sentence_fraction > 0.5:
        return False
    if not column.sample or column.is_url or column.is_email or column.is_relative_date:
        return is_named and not column.sample and not is_complete
    if not is_named and (column.is_date_like or column.is_named(names.MEASURE)):
        return False
    if column.distinct_count > (MAX_NUMBER_COUNT if column.is_number and not is_named else MAX_VALUE_COUNT):
        return False
    has_few_rows = column.filled_count < MIN_REPEATING_ROW_COUNT
    return (has_few_rows and (is_named or column.is_boolean)) or 2 * column.distinct_count <= column.filled_count


def select_attributes(unused_columns: Iterable[Column], *, is_complete: bool) -> list[str]:
    """Return the columns whose first batch looks like an attribute. `is_complete` says that there is no other batch."""
    return [column.name for column in unused_columns if _is_attribute(column, is_complete=is_complete)][
        :MAX_ATTRIBUTE_COUNT
    ]


def drop_unusable_attributes(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the attribute columns that prove empty, or have too many values, once all rows are read."""
    unusable_names = [
        COLUMN_PREFIX + name
        for name, values in get_attributes(table).items()
        if not 0 < values[values != ""].nunique() <= MAX_VALUE_COUNT
    ]
    return table.drop(columns=unusable_names)


def get_attributes(table: pd.DataFrame) -> pd.DataFrame:
    """Return the attribute columns of `table` under the file's names."""
    columns = [name for name in table if name.startswith(COLUMN_PREFIX)]
    return table[columns].rename(columns=lambda name: name.removeprefix(COLUMN_PREFIX))


def drop_attributes(table: pd.DataFrame) -> pd.DataFrame:
    return table[[name for name in table if not name.startswith(COLUMN_PREFIX)]]
