from recsys.explain.recommendations import list_reviewed_items
from tests.ui.app_helpers import get_html
from tests.ui.state_helpers import get_component_html, get_draft, normalize_html


def test_compared_items_persist_when_history_changes(open_page, run_copy):
    user_id = run_copy.data.user_ids[1]
    item_ids = run_copy.recommend(user_id).item_id
    app = open_page(run_copy, "recommend", user=user_id)
    app.selectbox(key="compared-1").select(item_ids[9]).run()
    for item in list_reviewed_items(run_copy.loaded, user_id)[:4]:
        get_draft(app).toggle_item(user_id, item.item_id)
    app.run()
    assert [app.selectbox(key=f"compared-{index}").value for index in (0, 1)] == [item_ids[0], item_ids[9]]


def test_page_lists_popular_items_when_no_user_has_history(open_page, train, sample, tmp_path):
    reviews = sample.reviews.drop(columns="text").assign(user_id=[f"u{index}" for index in range(len(sample.reviews))])
    app = open_page(train(tmp_path / "single", reviews, models="bias"), "recommend")
    assert "no personal recommendation" in get_html(app)
    first_row = normalize_html(get_component_html(app, "popular")).partition("</div>")[0]
    assert f"by {reviews.item_id.value_counts().max()}<" in first_row


def test_reviewed_items_are_unread_beyond_history_length(run):
    user_id = run.data.reviews.user_id.value_counts().index[0]
    history_length = run.loaded.get_model("dlur").input_limits.history_length
    read_flags = [item.is_read for item in list_reviewed_items(run.loaded, user_id, model="dlur")]
    assert read_flags == [index < history_length for index in range(len(read_flags))]


def test_reviewed_items_are_unread_when_model_has_no_sequence(run):
    items = list_reviewed_items(run.loaded, run.data.user_ids[1], model="popularity")
    assert {item.is_read for item in items} == {False}
