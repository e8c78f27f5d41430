import pandas as pd

from recsys.data.readers import table
from recsys.data.readers.reviews import read_preview, read_reviews
from tests.data.readers.exports import build_export


def test_id_patterns_outrank_position_when_file_has_no_header(read_content):
    content = "B000000001,A1B2C3D4E5F6G7,5.0,1700000000\nB000000001,A7B6C5D4E3F2G1,4.0,1700000000\n"
    assert read_content(content).table.item_id.tolist() == ["B000000001"] * 2


def test_ids_can_be_selected_by_number_when_file_has_no_header(read_content):
    reviews = read_content("7,301,4\n7,302,2\n", columns={"user_id": "2", "item_id": "1"})
    assert reviews.table.user_id.tolist() == ["301", "302"]


def test_item_is_found_when_constant_in_first_batch(monkeypatch):
    frame, _ = build_export("rating=stars | text=text | Kleding ID=item_code")
    monkeypatch.setattr(table, "BATCH_ROW_COUNT", 10)
    assert read_reviews(frame.sort_values("Kleding ID")).table.item_id.nunique() == 6


def test_item_is_column_that_export_is_sorted_by():
    frame, _ = build_export("firm=item_name | current=country | rating=stars | text=text")
    assert read_reviews(frame.sort_values("firm")).columns["item_id"] == "firm"


def test_bare_id_is_item_only_when_users_have_it_in_common():
    frame = pd.DataFrame({"id": [3, 3, 5, 5], "critic": list("abab"), "rating": 4})
    assert read_reviews(frame).columns["item_id"] == read_preview(frame).columns["item_id"] == "id"
    orders = frame.assign(critic=list("aabb"))
    assert "item_id" not in read_preview(orders).columns
    assert "item_id" not in read_reviews(orders).columns


def test_user_name_is_selected_when_id_column_is_rounded():
    frame = pd.DataFrame({"author_id": [1.1e20, 1.1e20], "author_name": ["ann", "bo"], "rating": 5})
    assert read_reviews(frame).table.user_id.tolist() == ["ann", "bo"]
