import gzip

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys.core.errors import Remedy, UserError
from recsys.data.readers.reviews import read_preview, read_reviews
from tests.data.helpers import (
    catch_error,
)
from tests.data.readers.formats import (
    CONTENT_BY_FORMAT,
    CSV,
    FRAME,
    HEADER,
    JSON_LINES,
    ROWS,
    build_workbook,
    build_zip,
)


@pytest.mark.parametrize("name", CONTENT_BY_FORMAT)
def test_read_reviews_gives_same_table_for_every_format(write_file, name):
    reviews = read_reviews(write_file(CONTENT_BY_FORMAT[name]))
    assert reviews.table[HEADER].to_numpy().tolist() == ROWS
    assert (reviews.rows_read, reviews.dropped_counts) == (3, {})
    pd.testing.assert_frame_equal(reviews.table, read_reviews(FRAME).table)


@pytest.mark.parametrize("name", CONTENT_BY_FORMAT)
def test_read_preview_finds_columns_in_every_format(write_file, name):
    preview = read_preview(write_file(CONTENT_BY_FORMAT[name]))
    assert preview.columns == {name: name for name in HEADER}
    assert preview.rows[["user_id", "item_id"]][:2].to_numpy().tolist() == [["007", "0123"], ["NA", "1e3"]]


INVALID_CONTENT_BY_MESSAGE = {
    "is empty": b"",
    "header and no rows": ",".join(HEADER),
    "cut off or damaged": gzip.compress(JSON_LINES.encode())[:-20],
    "Parquet data is cut off": FRAME.to_parquet()[:-20],
    "Line 3 is cut off": JSON_LINES[:-20],
    "Line 1 is cut off or is not valid JSON": "# Exported in May\n" + JSON_LINES,
    "Row 4 is not an object": JSON_LINES + "[1]\n",
    "nested too deeply": JSON_LINES + '{"a":' + "[" * 100_000,
    "Row 2 has 5 cells, and the header has 4": "user,item,text,rating\nu,i,good, cheap,5\n",
    "Row 2 has a stray quote": 'user,item,rating,text\nu,i,5,"Great\nv,i,4,fine\n',
    "holds 2 files": build_zip({"a.csv": CSV, "b.csv": CSV}),
    "sheets May, June could each serve": build_workbook(May=[HEADER, *ROWS], June=[HEADER, *ROWS]),
    "not a readable Excel workbook": build_zip({"[Content_Types].xml": "<a/>"}),
    "old .xls": b"\xd0\xcf\x11\xe0" + bytes(100),
    "not a table": b"reviews.json" + bytes(500),
    "No column was found for rating": "user,item\nA1,B1\nA2,B1\n",
    "has a name of over 100,000 characters": "user,item,rating," + "x" * 100_001 + "\nu,i,5,a\n",
}


@pytest.mark.parametrize("message", INVALID_CONTENT_BY_MESSAGE)
def test_error_names_file_and_cause(write_file, message):
    path = write_file(INVALID_CONTENT_BY_MESSAGE[message])
    with pytest.raises(UserError, match=message) as error:
        read_reviews(path)
    assert str(path) in str(error.value)


@pytest.mark.integration
@settings(derandomize=True, max_examples=70, deadline=None, database=None)
@given(st.sampled_from(list(CONTENT_BY_FORMAT)), st.integers(0, 10_000), st.binary(max_size=3))
def test_corrupt_file_is_read_or_raises_user_error(write_file, name, offset, noise):
    content = CONTENT_BY_FORMAT[name].encode() if isinstance(CONTENT_BY_FORMAT[name], str) else CONTENT_BY_FORMAT[name]
    offset %= len(content)
    try:
        reviews = read_reviews(write_file(content[:offset] + noise + content[offset + 2 :]))
    except UserError:
        return
    assert len(reviews.table) + sum(reviews.dropped_counts.values()) == reviews.rows_read


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [("csv", "sheet", "A"), ("parquet", "header_row", 1), ("json lines", "header_row", 1)],
)
def test_remedy_removes_option_when_format_does_not_support_it(read_content, name, option, value):
    assert catch_error(read_content, CONTENT_BY_FORMAT[name], **{option: value}).remedy == Remedy(
        "remove_option", option
    )


def test_negative_header_row_is_rejected(read_content):
    with pytest.raises(UserError, match="got -1"):
        read_content(CSV, header_row=-1)
