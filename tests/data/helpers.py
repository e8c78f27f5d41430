"""Builders of small review tables."""

import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st

from recsys.core.errors import UserError
from recsys.data.readers.reviews import read_reviews

PROPERTY_SETTINGS = settings(max_examples=25, deadline=None, derandomize=True)


def catch_error(function, *arguments, **options):
    """Return the UserError that the call raises."""
    with pytest.raises(UserError) as error:
        function(*arguments, **options)
    return error.value


def read_columns(**columns):
    """Read a table with these columns, and a default user, item and rating."""
    row_count = len(next(iter(columns.values())))
    return read_reviews(pd.DataFrame({"user_id": range(row_count), "item_id": "i", "rating": 5, **columns}))


def build_ones_frame(names):
    return pd.DataFrame([["1"] * len(names)], columns=names)


def build_review_table(rows):
    frame = pd.DataFrame(rows, columns=["user_id", "item_id", "text", "timestamp"])
    frame = frame.astype({"user_id": str, "item_id": str, "timestamp": "Int64"})
    return frame.assign(rating=3.0, review_id=frame.user_id + frame.item_id)


REVIEW_TABLES = st.lists(
    st.tuples(st.integers(0, 4), st.integers(0, 9), st.sampled_from(["", "a", "A", *"bcdefgh"]), st.integers(0, 9)),
    min_size=1,
    max_size=40,
    unique_by=lambda row: row[:2],
).map(build_review_table)
