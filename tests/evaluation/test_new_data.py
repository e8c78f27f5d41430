import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error

from recsys.cli.entry_point import main
from recsys.core.errors import UserError
from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN
from recsys.text.encoder.transformer import Encoder

COLUMNS = ["user_id", "item_id", "rating", "text", "timestamp"]


@pytest.fixture(scope="module")
def new_reviews(run):
    """Later reviews of recommended items by known users, then one by a new user and one of a new item."""
    recommendations = run.recommend(top=12, model="ease").query("rank in (1, 5, 12)").head(30)
    pairs = pd.DataFrame(
        {
            "user_id": [*recommendations.user_id, "new user", recommendations.user_id.iloc[0]],
            "item_id": [*recommendations.item_id, recommendations.item_id.iloc[0], "new item"],
        }
    )
    texts = [f"It broke after {index} days." if index % 4 else "" for index in pairs.index]
    return pairs.assign(rating=pairs.index % 5 + 1.0, text=texts, timestamp=run.data.reviews.timestamp.max() + 100)


@pytest.fixture(scope="module")
def metrics(run, new_reviews):
    return run.evaluate(on=new_reviews).set_index(["model", "mode"])


@pytest.mark.parametrize("mode", [HISTORY_ONLY, REVIEW_GIVEN])
def test_rating_metrics_match_predict(run, new_reviews, metrics, mode):
    reviews = new_reviews.assign(text="") if mode == HISTORY_ONLY else new_reviews[new_reviews.text != ""]
    predictions, row = run.predict(reviews), metrics.loc["hnner", mode]
    is_known = (predictions.fallback == "").to_numpy()
    assert row.rows == len(reviews)
    assert row.rmse == pytest.approx(root_mean_squared_error(reviews.rating, predictions.prediction))
    expected = root_mean_squared_error(reviews.rating[is_known], predictions.prediction[is_known])
    assert row.rmse_known_ids == pytest.approx(expected)


@pytest.mark.parametrize("model_name", ["ease", "dlur"])
def test_ranking_metrics_match_recommend_with_unknown_item_as_miss(run, new_reviews, metrics, model_name):
    tables = [run.recommend(user_id, top=20, model=model_name) for user_id in new_reviews.user_id.unique()]
    ranks = new_reviews.merge(pd.concat(tables), how="left")["rank"].fillna(np.inf)
    assert metrics.loc[(model_name, RANKING), "mrr@20"] == pytest.approx((1 / ranks).mean())


def test_new_text_affects_only_review_given_mode(run, new_reviews, metrics):
    changed = run.evaluate(on=new_reviews.assign(text="I love it.")).set_index(["model", "mode"])
    key = ("hnner", REVIEW_GIVEN)
    pd.testing.assert_frame_equal(changed.drop(key), metrics.drop(key))
    assert changed.rmse[key] != metrics.rmse[key]


def test_evaluate_skips_and_counts_known_reviews(run, new_reviews, metrics, sample, tmp_path, capsys):
    old_reviews, path = sample.reviews[COLUMNS], tmp_path / "extended.csv"
    edited = old_reviews.tail(1).assign(rating=3, text="On second thoughts.")
    copied = old_reviews[old_reviews.text != ""].head(1).assign(item_id="variant")
    unrated = new_reviews.head(1).assign(rating=None)
    pd.concat([old_reviews.iloc[:-1], edited, copied, new_reviews, unrated]).to_csv(path)
    assert main(["evaluate", str(run.path), "--on", str(path), "--json"]) == 0
    stdout, stderr = capsys.readouterr()
    rows = json.loads(stdout)
    assert [row["rmse"] for row in rows if "rmse" in row] == pytest.approx(list(metrics.rmse.dropna()))
    assert sorted(rows[0]["skipped"].values()) == [1, 1, 1, len(old_reviews) - 1]
    assert rows[0]["scored"] == {"unknown user": 1, "unknown item": 1}
    assert f"Skipped {len(old_reviews) - 1}: already in the run" in stderr


def test_backdated_review_is_rated_but_not_ranked(run, new_reviews):
    reviews = new_reviews.head(3).assign(timestamp=[10**9, *new_reviews.timestamp[:2]])
    row_counts = run.evaluate(on=reviews).groupby("mode").rows.max()
    assert (row_counts[HISTORY_ONLY], row_counts[RANKING]) == (3, 2)


def test_evaluate_raises_when_no_review_is_new(run, sample):
    with pytest.raises(UserError, match="already in the run") as error:
        run.evaluate(on=sample.reviews)
    assert (error.value.remedy.action, error.value.remedy.option) == ("set_option", "on")


def test_evaluate_raises_when_rating_scale_differs(run, new_reviews):
    with pytest.raises(UserError, match="out of 10, and the run's are out of 5") as error:
        run.evaluate(on=new_reviews.assign(rating=new_reviews.rating * 2))
    assert (error.value.remedy.action, error.value.remedy.option) == ("set_option", "columns")


def test_train_encodes_only_new_sentences_when_file_has_grown(run, train, sample, new_reviews, tmp_path, monkeypatch):
    encoded_texts, encode = [], Encoder.encode

    def record_and_encode(encoder, texts):
        encoded_texts.extend(texts)
        return encode(encoder, texts)

    monkeypatch.setattr(Encoder, "encode", record_and_encode)
    known_sentence = run.loaded.context.corpus.get_sentence_text(0)
    texts = [f"Only this month did it rattle.\n{known_sentence}", "Nobody has written this yet."]
    reviews = pd.concat([sample.reviews[COLUMNS], new_reviews.head(2).assign(text=texts)])
    train(tmp_path / "extended", reviews, models="hnner", settings={"hnner.epochs": 1})
    assert sorted(encoded_texts) == ["Nobody has written this yet.", "Only this month did it rattle."]
