import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys.core.errors import UserError
from recsys.data.readers import table
from recsys.data.readers.reviews import REPEATED_PAIR_REASON, read_pairs, read_preview, read_reviews
from tests.data.helpers import read_columns
from tests.data.readers.exports import EXPORTS, build_export


def test_table_has_fixed_dtypes_and_stable_review_id():
    result = read_columns(split=[" Train "]).table
    assert result.iloc[0].tolist() == ["cdb44222709abf6a", "0", "i", 5.0, "", pd.NA, "train"]
    assert result.dtypes.astype(str).tolist() == ["str", "str", "str", "float64", "str", "Int64", "str"]


def test_table_has_no_split_when_file_has_none():
    assert "split" not in read_columns(text=["a"]).table


def test_latest_usable_row_is_kept_when_pair_repeats():
    reviews = read_columns(
        user_id=["a", "b", "a", "a", "a", "b", " "],
        rating=[1, 2, 3, 4, None, 5, 5],
        timestamp=[30, 10, 20, None, 40, 10, 10],
    )
    assert reviews.table[["user_id", "rating"]].to_numpy().tolist() == [["a", 1], ["b", 5]]
    assert reviews.dropped_counts == {REPEATED_PAIR_REASON: 3, "no rating": 1, "no user id": 1}


@pytest.mark.integration
@settings(derandomize=True, max_examples=12, deadline=None, database=None)
@given(st.lists(st.tuples(*map(st.sampled_from, [["a", "b", ""], "xy", [1, 5, None], [None, 1, 2]]))))
def test_rows_are_kept_or_counted_and_reading_is_idempotent(rows):
    frame = pd.DataFrame([("c", "x", 3, 1), *rows], columns=["user", "item", "rating", "time"])
    reviews = read_reviews(frame)
    assert len(reviews.table) + sum(reviews.dropped_counts.values()) == reviews.rows_read == len(frame)
    assert reviews.table["review_id"].is_unique
    pd.testing.assert_frame_equal(read_reviews(reviews.table).table, reviews.table)


def test_error_counts_dropped_rows_when_no_row_is_usable():
    with pytest.raises(UserError, match=r"No row is usable \(no rating: 2\)") as error:
        read_columns(rating=["", ""])
    assert error.value.remedy.option == "columns"


def test_titles_are_read_from_review_table():
    frame, _ = build_export(EXPORTS["maps service"])
    assert dict(read_reviews(frame).titles.to_numpy()) == dict(zip(frame.place_id, frame["name"], strict=True))


def test_read_pairs_keeps_every_row_in_order():
    frame = pd.DataFrame({"User": [" b", "a", " b", None], "Item": [7, 8, 7, None], "Review": "x &amp; y"})
    pairs = read_pairs(frame.set_index("User"))
    assert pairs.to_dict("list") == {
        "user_id": ["b", "a", "b", ""],
        "item_id": ["7", "8", "7", ""],
        "text": ["x & y"] * 4,
    }


def test_read_preview_reads_only_first_batch_with_unknown_columns(write_file, monkeypatch):
    monkeypatch.setattr(table, "BATCH_ROW_COUNT", 1)
    preview = read_preview(write_file('Wer;Was\n1;a<br>b\n2;"never closed\n'))
    assert (preview.rows.to_dict("list"), preview.columns) == ({"Wer": ["1"], "Was": ["a<br>b"]}, {})
