import json

import pytest

from recsys.data.readers import streams, table
from recsys.data.readers.items import read_items
from recsys.data.readers.reviews import read_reviews

JSON_ROWS = [{"user": {"id": "a"}, "stars": 5, "body": "It is fine."}, {"user": {"id": "b"}, "stars": 2, "body": "No."}]


@pytest.mark.parametrize(
    ("document", "item_ids"),
    [
        ({"data": {"page": 1, "reviews": JSON_ROWS}}, ["reviews"] * 2),
        ({"r1": JSON_ROWS[0], "r2": JSON_ROWS[1]}, ["reviews"] * 2),
        ({"B000000001": JSON_ROWS[:1], "B000000002": JSON_ROWS[1:]}, ["B000000001", "B000000002"]),
        ([{"sku": "mug", "rating": 3.5, "reviews": JSON_ROWS}], ["mug"] * 2),
        ([{"comments": [row, {"reply": "Thanks."}]} for row in JSON_ROWS], ["reviews"] * 2),
        ([row | {"stars": {"label": row["stars"]}} for row in JSON_ROWS], ["reviews"] * 2),
        ({"sku": "mug", "rating": 3.5, "reviews": JSON_ROWS}, ["mug"] * 2),
    ],
    ids=[
        "wrapped",
        "keyed by id",
        "keyed by item",
        "inside products",
        "wrapped in lists",
        "wrapped values",
        "inside one product",
    ],
)
def test_nested_json_gives_one_row_for_each_review(read_content, document, item_ids):
    rows = read_content(json.dumps(document)).table
    assert rows[["user_id", "rating", "text"]].to_numpy().tolist() == [["a", 5, "It is fine."], ["b", 2, "No."]]
    assert rows.item_id.tolist() == item_ids


def test_field_is_read_when_absent_from_first_record(write_file):
    content = '{"user":1,"item":2,"stars":3}\n{"user":2,"item":2,"stars":4,"text":"cut \\ud83d"}\n'
    assert read_reviews(write_file(content)).table["text"].tolist() == ["", "cut ?"]


@pytest.fixture
def count_passes(monkeypatch):
    """With batches of two rows, a function that returns how many passes over a file have started."""
    passes = []
    read_lines = streams.InputFile.read_lines

    def record_pass(file, encoding):
        passes.append(file)
        return read_lines(file, encoding)

    monkeypatch.setattr(table, "BATCH_ROW_COUNT", 2)
    monkeypatch.setattr(streams.InputFile, "read_lines", record_pass)
    return lambda: len(passes)


def format_json_lines(records, **last_fields):
    """Return JSON lines whose last record also has `last_fields`."""
    return "".join(json.dumps(record) + "\n" for record in [*records[:-1], records[-1] | last_fields])


@pytest.mark.parametrize(
    ("late_name", "columns", "expected_text", "expected_pass_count"),
    [("text", {}, "Fine.", 2), ("text", {"text": ""}, "", 1), ("remark", {}, "", 1)],
)
def test_reviews_are_reread_only_when_late_field_is_needed(
    read_content, count_passes, late_name, columns, expected_text, expected_pass_count
):
    records = [{"user": user, "item": "i", "stars": 4} for user in "abc"]
    reviews = read_content(format_json_lines(records, **{late_name: "Fine."}), columns=columns)
    assert reviews.table.text.tolist() == ["", "", expected_text]
    assert count_passes() == expected_pass_count


@pytest.mark.parametrize(
    ("late_name", "expected_brand", "expected_pass_count"), [("brand", "Acme", 2), ("remark", "", 1)]
)
def test_items_are_reread_only_when_late_field_is_needed(
    write_file, count_passes, late_name, expected_brand, expected_pass_count
):
    records = [{"asin": item_id, "title": "Kite"} for item_id in "abc"]
    items = read_items(write_file(format_json_lines(records, **{late_name: "Acme"})))
    assert items.brand.tolist() == ["", "", expected_brand]
    assert count_passes() == expected_pass_count
