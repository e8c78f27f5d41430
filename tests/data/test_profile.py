import pandas as pd
import pytest

from recsys.core.errors import Message
from recsys.data.defaults import MULTILINGUAL_ENCODER
from recsys.data.profile import compute_profile, describe_limitations, describe_reading
from recsys.data.readers.items import read_items
from recsys.data.readers.reviews import read_reviews
from tests.data.helpers import read_columns


def collect_remedy_values(notes):
    return {note.remedy.option: note.remedy.value for note in notes if isinstance(note, Message)}


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"split": "last"}, {"split": "random"}), ({"split": "random"}, {}), ({"scale": (1, 5)}, {"scale": None})],
)
def test_limitations_have_remedies_for_split_and_scale(options, expected):
    assert collect_remedy_values(describe_limitations(read_columns(rating=[4, 5]).table, **options)) == expected


def test_limitations_suggest_multilingual_encoder_when_some_reviews_are_foreign():
    texts = ["Das ist nicht so gut, wie ich es mir dachte.", *["It is not as good as it was before."] * 3]
    notes = describe_limitations(read_columns(text=texts).table)
    assert collect_remedy_values(notes) == {"encoder": MULTILINGUAL_ENCODER}


def test_reading_notes_suggest_title_column_when_items_have_no_titles():
    items = read_items(pd.DataFrame({"item_id": ["i"], "brand": ["Acme"]}))
    notes = describe_reading(read_columns(rating=[4]), items)
    assert collect_remedy_values(notes) == {"item_columns": None}


def test_reading_notes_suggest_item_column_that_reader_accepts():
    frame = pd.DataFrame({"rating": 4, "text": "It is fine.", "Sorte": ["Tee", "Kaffee"] * 10})
    columns = collect_remedy_values(describe_reading(read_reviews(frame), None))["columns"]
    assert read_reviews(frame, columns=columns).columns["item_id"] == "Sorte"


def test_profile_has_same_limitations_as_describe_limitations():
    reviews = read_columns(item_id=["a", "b"], user_id="u", text="Das ist nicht gut.", split=["train", "test"])
    facts = compute_profile(reviews, None)
    assert (facts["copied_reviews"], facts["encoder"]) == (1, MULTILINGUAL_ENCODER)
    assert facts["notes"] == describe_limitations(reviews.table, split="column", scale=facts["scale"])
