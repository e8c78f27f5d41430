import pytest

from recsys.core.errors import UserError
from tests.data.readers.formats import CSV


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("banner", [[], [["Exported on", "2024-05-01"], []], [["Reviews"], ["Total", "3"]]])
@pytest.mark.parametrize("header", [["Wer", "Wie", "Warum"], ["user", "stars", "text"]])
def test_header_is_found_when_reviews_end_in_column_names(read_content, delimiter, banner, header):
    rows = [["ann", "2", "Not my item"], ["product", "5", "Five stars"], ["cy", "4", "Fine product"]]
    reviews = read_content("".join(delimiter.join(row) + "\n" for row in [*banner, header, *rows]))
    assert reviews.table[["user_id", "text"]].to_numpy().tolist() == [[row[0], row[2]] for row in rows]
    assert (reviews.layout.header_row, reviews.rows_read) == (len(banner) + 1, 3)


def test_rows_above_header_row_are_counted_as_dropped(read_content):
    reviews = read_content("a,b,5,Good one.\nuser,item,rating,text\nc,d,4,Fine too.\n", header_row=2)
    assert (len(reviews.table), reviews.dropped_counts, reviews.rows_read) == (1, {"above the header": 1}, 2)


def test_header_row_is_rejected_when_empty(read_content):
    with pytest.raises(UserError, match="Row 9 is empty") as error:
        read_content(CSV, header_row=9)
    assert error.value.remedy.option == "header_row"
