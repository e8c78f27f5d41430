import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys.data.cleaning import clean_text
from recsys.data.readers.reviews import read_pairs, read_reviews
from tests.data.readers.formats import (
    HEADER,
)


@pytest.mark.parametrize("texts", [['"Great" value', "ok"], ['"Never closed', "ok"], ['"Opens', 'is 12"']])
def test_tsv_keeps_rows_separate_when_quotes_are_unbalanced(write_file, texts):
    content = "user\titem\ttext\trating\n" + "".join(f"u{index}\ti\t{text}\t5\n" for index, text in enumerate(texts))
    assert read_reviews(write_file(content)).table["text"].tolist() == texts


def test_recbole_atomic_file_is_read(write_file):
    content = "user_id:token\titem_id:token\trating:float\ttimestamp:float\n1\t02\t3\t900000000\n"
    assert read_reviews(write_file(content)).table[HEADER].to_numpy().tolist() == [["1", "02", 3.0, "", 900000000]]


def test_space_separated_file_is_read(read_content):
    assert read_content("7 301 4\n7 302 2\n8 301 5\n").table.item_id.tolist() == ["301", "302", "301"]


def test_csv_formula_guard_is_removed(write_file):
    pairs = read_pairs(write_file("user_id,item_id,text\n'=a,'@b,'+1 good\n-c,'d,'tis fine\n"))
    assert pairs.to_numpy().tolist() == [["=a", "@b", "+1 good"], ["-c", "'d", "'tis fine"]]


@pytest.mark.integration
@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.text('ab ,;|"\n\\é😀я'), min_size=1, max_size=4), st.sampled_from(",;|\t"))
def test_text_round_trips_with_every_delimiter(write_file, texts, delimiter):
    buffer = io.StringIO()
    rows = [[index, "i", text] for index, text in enumerate(texts)]
    csv.writer(buffer, delimiter=delimiter).writerows([["user", "item", "text"], *rows])
    assert read_pairs(write_file(buffer.getvalue()))["text"].tolist() == list(map(clean_text, texts))


def test_column_name_may_hold_comma_or_line_break(read_content):
    columns = {"rating": "Stars, given", "text": "Why\nso"}
    reviews = read_content('"Stars, given",Stars,"Why\nso"\n5,1,Fine.\n4,1,Good.\n', columns=columns)
    assert reviews.table[["rating", "text"]].to_numpy().tolist() == [[5, "Fine."], [4, "Good."]]
