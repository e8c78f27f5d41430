import pandas as pd
import pytest

from recsys import UserError
from recsys.core.modes import HISTORY_ONLY, REVIEW_GIVEN
from recsys.data.indices import TEST
from recsys.inference.predict import predict_ratings, recommend_items


@pytest.fixture
def held_out_reviews(demo):
    reviews = demo.data.reviews.iloc[demo.data.get_partition_indices(TEST)]
    return reviews[reviews.text != ""].head(4)


def test_predict_ratings_labels_unknown_ids(demo, held_out_reviews):
    user_id, item_id = held_out_reviews.iloc[0][["user_id", "item_id"]]
    pairs = pd.DataFrame({"user_id": [user_id, "new"] * 2, "item_id": [item_id, item_id, "new", "new"], "text": ""})
    fallbacks = predict_ratings(demo.loaded.get_model("bias"), pairs).fallback.tolist()
    assert fallbacks == ["", "unknown user", "unknown item", "unknown user and item"]


def test_predict_ratings_adds_no_optional_column_when_pairs_are_known_and_held_out(demo, held_out_reviews):
    predictions = predict_ratings(demo.loaded.get_model("bias"), held_out_reviews)
    assert list(predictions.columns) == ["user_id", "item_id", "prediction", "mode"]


def test_predict_ratings_flags_training_reviews(demo, held_out_reviews):
    pairs = pd.concat([demo.data.reviews.iloc[demo.data.train_indices[:1]], held_out_reviews.head(1)])
    assert predict_ratings(demo.loaded.get_model("bias"), pairs).in_sample.tolist() == [True, False]


@pytest.mark.parametrize(("model_name", "text_mode"), [("hnner", REVIEW_GIVEN), ("bias", HISTORY_ONLY)])
def test_predict_ratings_uses_text_only_when_it_has_words(demo, held_out_reviews, model_name, text_mode):
    pairs = held_out_reviews.head(3).assign(text=["", held_out_reviews.text.iloc[1], "..."])
    modes = predict_ratings(demo.loaded.get_model(model_name), pairs)["mode"].tolist()
    assert modes == [HISTORY_ONLY, text_mode, HISTORY_ONLY]


def test_recommend_items_ranks_each_user_by_descending_score(demo):
    user_id = demo.data.user_ids[0]
    table = recommend_items(demo.loaded.get_model("popularity"), [user_id, "new"], 2)
    expected = [[user_id, 1, ""], [user_id, 2, ""], ["new", 1, "unknown user"], ["new", 2, "unknown user"]]
    assert table[["user_id", "rank", "fallback"]].to_numpy().tolist() == expected
    assert table.groupby("user_id").score.is_monotonic_decreasing.all()


def test_recommend_items_names_parameter_when_top_is_zero(demo):
    with pytest.raises(UserError, match="top must be at least 1, got 0"):
        recommend_items(demo.loaded.get_model("popularity"), ["new"], 0)
