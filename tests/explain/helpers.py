"""Helpers that compare explanations with `Run.predict`."""

import pandas as pd


def list_test_pairs(run, count):
    reviews = run.data.reviews.query("split == 'test' and text != ''").head(count)
    return list(zip(reviews.user_id, reviews.item_id, strict=True))


def predict_texts(run, explanation, texts):
    """Return the predicted rating of each text, as a review of the explained pair."""
    pairs = pd.DataFrame({"user_id": explanation.user_id, "item_id": explanation.item_id, "text": texts})
    return run.predict(pairs).prediction.to_numpy()


def delete_sentences(explanation, indices):
    text = explanation.review
    for index in sorted(indices, reverse=True):
        sentence = explanation.sentences[index]
        text = text[: sentence.start] + text[sentence.end :]
    return text
