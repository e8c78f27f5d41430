"""Whole trainings with the paper preset, and on degenerate data."""

import pandas as pd
import pytest

from recsys import UserError

DEGENERATE_DATA = {
    "no text": lambda reviews: reviews.drop(columns="text"),
    "one rating value and no dates": lambda reviews: reviews.assign(rating=4).drop(columns="timestamp"),
    "one review a user": lambda reviews: reviews.drop_duplicates("user_id"),
    "three rows": lambda reviews: reviews.head(3),
}


@pytest.fixture(scope="module")
def paper_run(train, tmp_path_factory):
    settings = {f"dlur.{name}": 8 for name in ("embedding_size", "text_size", "factors", "word_size")}
    settings |= {"dlur.layers": 2, "dlur.epochs": 1, "dlur.chunk_size": 120, "dlur.side_sentences": 3}
    settings |= {"hnner.epochs": 1}
    return train(tmp_path_factory.mktemp("paper"), preset="paper", models="hnner,dlur", settings=settings)


@pytest.fixture
def review(sample):
    return sample.reviews.loc[3]


def test_paper_hnner_reports_no_attention(paper_run, review):
    explanation = paper_run.explain(review.user_id, review.item_id)
    assert explanation.faithfulness is None
    assert any("no attention to show" in notice for notice in explanation.notices)


def test_paper_hnner_declares_that_masks_run_encoder(paper_run):
    assert paper_run.loaded.get_model("hnner").capabilities.encodes_each_mask


def test_paper_hnner_sentence_effect_matches_deletion(paper_run, review):
    explanation = paper_run.explain(review.user_id, review.item_id)
    sentence = explanation.sentences[0]
    shortened = paper_run.explain(review.user_id, review.item_id, text=review.text[sentence.end :])
    assert sentence.effect == pytest.approx(explanation.prediction - shortened.prediction, abs=1e-4)


def test_paper_dlur_has_user_by_item_co_attention(paper_run, review):
    assert paper_run.explain(review.user_id, review.item_id, model="dlur").co_attention.kind == "user-by-item"


@pytest.mark.parametrize("case", DEGENERATE_DATA)
def test_default_models_serve_every_mode_when_data_is_degenerate(train, sample, tmp_path, case):
    reviews = DEGENERATE_DATA[case](sample.reviews.head(120))
    run = train(tmp_path, reviews, settings={"hnner.epochs": 1, "dlur.epochs": 1})
    user_id, item_id = reviews.user_id.iloc[-1], reviews.item_id.iloc[-1]
    pairs = pd.DataFrame({"user_id": user_id, "item_id": item_id, "text": ["", "It broke."]})
    assert run.predict(pairs).prediction.between(*run.data.scale).all()
    for mode in ("review-given", "history-only", "ranking"):
        explanation = run.explain(user_id, item_id, mode=mode)
        assert sum(source.value for source in explanation.sources) == pytest.approx(explanation.prediction)
    assert not set(run.recommend(user_id).item_id) & set(reviews.item_id[reviews.user_id == user_id])


@pytest.fixture(scope="module")
def numeric_id_run(train, sample, tmp_path_factory):
    ids = {name: sample.reviews[name].str[-4:].astype(int) for name in ("user_id", "item_id")}
    reviews = sample.reviews.assign(**ids).drop(columns="text")
    return train(tmp_path_factory.mktemp("numeric"), reviews, models="ease", items=None)


def test_numeric_ids_are_equal_in_any_type(numeric_id_run):
    run = numeric_id_run
    item_id = run.recommend(7.0).item_id[0]
    history_item = int(run.data.reviews.query("user_id == '7'").item_id.astype(int).max())
    explanation = run.explain("7", item_id, without_history=str(history_item))
    assert explanation == run.explain(7, float(item_id), without_history=[history_item])
    assert explanation != run.explain(7, item_id)


def test_explain_rejects_masking_item_outside_history(numeric_id_run):
    item_id = numeric_id_run.recommend(7).item_id[0]
    with pytest.raises(UserError, match="not in the history"):
        numeric_id_run.explain(7, item_id, without_history=[item_id])


def test_recommend_rejects_list_of_ids(numeric_id_run):
    with pytest.raises(UserError, match="one id"):
        numeric_id_run.recommend([1, 2])


def test_time_split_reports_cause_when_nothing_is_held_out(train, sample, tmp_path, capsys):
    run = train(tmp_path, sample.reviews.assign(timestamp=1_700_000_000, text=""), models="bias", split="time")
    assert "too few different dates" in capsys.readouterr().err
    with pytest.raises(UserError, match="too few different dates"):
        run.evaluate()
