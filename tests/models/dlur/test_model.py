import numpy as np
import pandas as pd
import pytest

from recsys.models.dlur.model import DLUR
from tests.models.helpers import build_model, list_trained_parameters


@pytest.mark.parametrize("overrides", [{}, {"loss": "bpr", "word_interaction": "pairs", "layers": 2}])
def test_every_attention_parameter_gets_gradient(run, overrides):
    model = build_model("dlur", run.loaded.context, run.manifest.configs["dlur"] | overrides)
    attention_names = {name for name, _ in model.network.named_parameters() if "attention" in name}
    assert len(attention_names) >= 12
    assert attention_names <= list_trained_parameters(model)


def test_attention_over_user_text_depends_on_item(demo):
    user_id = demo.data.user_ids[0]
    item_ids = demo.recommend(user_id, top=150).item_id
    first, second = (
        [sentence for sentence in demo.explain(user_id, item_id, model="dlur").sentences if sentence.side == "user"]
        for item_id in (item_ids.iloc[0], item_ids.iloc[-1])
    )
    assert [sentence.text for sentence in first] == [sentence.text for sentence in second]
    sentence_pairs = list(zip(first, second, strict=True))
    word_pairs = [pair for left, right in sentence_pairs for pair in zip(left.words, right.words, strict=True)]
    assert max(abs(left.attention - right.attention) for left, right in sentence_pairs) > 0.01
    assert max(abs(left.attention - right.attention) for left, right in word_pairs) > 0.01


def test_rankers_separate_two_user_groups_and_beat_popularity(train, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        (f"u{user}", f"{'ab'[user % 2]}{item}", 5, f"I like {('tents', 'coffee')[user % 2]} number {item}.", step)
        for user in range(80)
        for step, item in enumerate(rng.permutation(15)[:7])
    ]
    reviews = pd.DataFrame(rows, columns=["user_id", "item_id", "rating", "text", "timestamp"])
    run = train(tmp_path, reviews, models="popularity,ease,dlur", items=None)
    ndcg = run.evaluate().set_index("model")["ndcg@10"]
    for model in ("dlur", "ease"):
        assert set(run.recommend("u0", top=5, model=model).item_id.str[0]) == {"a"}
        assert set(run.recommend("u1", top=5, model=model).item_id.str[0]) == {"b"}
        assert ndcg[model] > 1.5 * ndcg["popularity"]


def test_dlur_skips_reranking_when_reviews_have_no_text(train, sample, tmp_path, monkeypatch):
    monkeypatch.setattr(DLUR, "score_documents", lambda *_: pytest.fail("There is no text to re-rank by."))
    run = train(tmp_path, sample.reviews.head(100).drop(columns="text"), models="dlur")
    assert run.recommend(run.data.user_ids[0], top=3)["rank"].tolist() == [1, 2, 3]
