"""Every API call works on sparse or unusual data, and the profile states the limitation."""

from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest

from recsys.data.profile import compute_profile, describe_limitations
from recsys.data.readers.reviews import read_reviews

GERMAN = [
    "Die Qualität der Tür ist sehr gut und ich bin mit der Größe zufrieden.",
    "Das Gerät ist leider nicht so leise, wie es der Händler sagt.",
]
RUSSIAN = ["Это очень хороший чайник, и он не шумит.", "Доставка была быстрой, но коробка помята."]
CHINESE = ["这个水壶的质量很好，我很喜欢。", "物流太慢了，但是包装还可以。"]


def replace_texts(reviews, texts):
    """Cycle through `texts`, with a numeric suffix so that no review is a duplicate."""
    return reviews.assign(text=[f"{texts[index % len(texts)]} {index}" for index in range(len(reviews))])


TRANSFORMS_BY_NOTE = {
    "No review has text": lambda rows: rows.drop(columns="text"),
    "100% of the users have one review": lambda rows: rows.assign(user_id=range(len(rows))),
    "Every rating is 5": lambda rows: rows.assign(rating=5),
    "With only 36 reviews": lambda rows: rows.drop(columns="timestamp"),
    "multilingual encoder": lambda rows: replace_texts(rows, GERMAN + RUSSIAN + CHINESE),
}


@pytest.mark.parametrize("note", TRANSFORMS_BY_NOTE)
def test_thin_data_trains_and_gets_note(train, sample, tmp_path, capsys, note):
    reviews = TRANSFORMS_BY_NOTE[note](sample.reviews.sort_values("user_id").head(36))
    assert any(note in str(message) for message in compute_profile(read_reviews(reviews), None)["notes"])
    run = train(tmp_path / "run", reviews, settings={"hnner.epochs": 1, "dlur.epochs": 1})
    assert note in capsys.readouterr().err
    assert run.predict(reviews).prediction.between(*run.data.scale).all()
    row = run.data.reviews.iloc[0]
    recommendations = run.recommend(row.user_id, top=2)
    assert len(recommendations) == 2
    assert np.isfinite(recommendations.score).all()
    assert run.data.scale[0] <= run.explain(row.user_id, row.item_id).prediction <= run.data.scale[1]
    assert run.explain(row.user_id, recommendations.item_id[0], model="dlur").rank == 1


@pytest.mark.parametrize(
    ("texts", "content_word", "stop_word"),
    [([normalize("NFD", text) for text in GERMAN], "größe", "der"), (RUSSIAN, "чайник", "это"), (CHINESE, "壶", "的")],
)
def test_topics_keep_non_english_words_except_stop_words(train, sample, tmp_path, texts, content_word, stop_word):
    run = train(tmp_path / "run", replace_texts(sample.reviews.head(30), texts), models="bias")
    words = {word for top_words in run.loaded.context.topics.top_words for word in top_words}
    assert content_word in words
    assert stop_word not in words


def test_describe_limitations_is_empty_for_ordinary_reviews(demo):
    assert describe_limitations(demo.data.reviews) == []
    short_reviews = demo.data.reviews.assign(
        text=np.resize(["Great product", "A+", "Nice café 👍"], len(demo.data.reviews))
    )
    assert describe_limitations(short_reviews) == []


def test_describe_limitations_reports_placeholder_and_missing_dates():
    dates = [*pd.date_range("2020-01-01", periods=40), *[pd.Timestamp("2000-01-01")] * 9, None]
    table = read_reviews(pd.DataFrame({"user": "u", "item": range(50), "rating": 4, "date": dates})).table
    notes = " ".join(map(str, describe_limitations(table)))
    assert "9 reviews are dated 2000-01-01" in notes
    assert "1 of 50 reviews have no date" in notes
