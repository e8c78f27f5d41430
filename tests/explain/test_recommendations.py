import pytest

from recsys.explain.recommendations import build_recommendations, compare_items


@pytest.fixture(scope="module")
def user_id(demo):
    return demo.data.user_ids[0]


@pytest.fixture(scope="module")
def recommendations(demo, user_id):
    return build_recommendations(demo.loaded, user_id)


@pytest.fixture(scope="module")
def top_explanations(demo, user_id, recommendations):
    return [demo.explain(user_id, item.item_id, model="dlur") for item in recommendations[:2]]


def test_recommendations_match_recommend(demo, user_id, recommendations):
    assert [item.item_id for item in recommendations] == list(demo.recommend(user_id).item_id)


def test_reason_and_rating_match_explain(recommendations, top_explanations):
    item_sentences = [sentence for sentence in top_explanations[0].sentences if sentence.side == "item"]
    assert recommendations[0].reasons[0].text == max(item_sentences, key=lambda sentence: sentence.attention).text
    assert recommendations[0].rating == pytest.approx(top_explanations[0].rating, abs=1e-4)


def test_compare_items_returns_differences_of_attributions(demo, user_id, recommendations, top_explanations):
    first, second = top_explanations
    comparison = compare_items(demo.loaded, user_id, first.item_id, second.item_id)
    effect_by_title = {attribution.name: attribution.value for attribution in comparison.history}
    assert effect_by_title[first.history[0].title] == pytest.approx(first.history[0].effect - second.history[0].effect)
    expected_gap = recommendations[0].score - recommendations[1].score
    assert sum(source.value for source in comparison.sources) == pytest.approx(expected_gap, abs=1e-4)


def test_recommendations_change_when_history_item_is_removed(demo, user_id, recommendations, top_explanations):
    latest_item_id = top_explanations[0].history[0].item_id
    assert build_recommendations(demo.loaded, user_id, without_history=[latest_item_id]) != recommendations
