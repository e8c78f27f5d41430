import json
import re

import numpy as np
import pytest

from recsys.runs.topic_names import load_topic_names
from recsys.text.topics.model import TopicModel
from recsys.ui.views.topics.ldavis import build_map_data
from tests.ui.app_helpers import click_button, get_html, get_raw_html
from tests.ui.state_helpers import get_component_html, get_session

MARKUP_NAME = "</script><b>$5 *or* $6 ![](x.png)"


def build_topic_model(word_weights, topic_proportions):
    """`word_weights` has shape (topic_count, word_count)."""
    matrix = np.array(word_weights, "f4").T
    vocabulary = ["", *(f"word{index}" for index in range(len(matrix)))]
    word_given_topic = np.pad(matrix / matrix.sum(axis=0), [(1, 0), (0, 0)])
    return TopicModel(word_given_topic, np.array(topic_proportions, "f4"), {}, vocabulary)


def submit_name(app, name):
    app.text_input[0].set_value(name)
    return click_button(app, "Rename")


def list_profile_series(app):
    return [trace["name"] for trace in json.loads(app.get("plotly_chart")[0].proto.spec)["data"]]


def list_subheaders(app):
    return [heading.value for heading in app.subheader]


def test_map_data_keeps_topic_numbers_when_last_topic_is_largest():
    map_data = build_map_data(build_topic_model(1 + 20 * np.eye(3), [0.1, 0.2, 0.7]), 1000)
    assert map_data["mdsDat"]["topics"] == map_data["topic.order"] == [1, 2, 3]
    assert map_data["mdsDat"]["Freq"] == pytest.approx([10, 20, 70])
    terms = map_data["tinfo"]
    assert terms["Term"][terms["Category"].index("Topic3")] == "word2"


@pytest.mark.parametrize("distribution_indices", [[0, 0, 1, 1, 2], [0, 0, 0, 0, 0], [0, 1]])
def test_map_data_is_finite_json_when_topics_are_identical(distribution_indices):
    topic_count = len(distribution_indices)
    word_weights = np.random.default_rng(0).random((3, 40))[distribution_indices]
    map_data = build_map_data(build_topic_model(word_weights, np.full(topic_count, 1 / topic_count)), 1000)
    assert len(json.loads(json.dumps(map_data, allow_nan=False))["mdsDat"]["x"]) == topic_count


def test_rename_shows_literal_name_on_page_and_map_until_cleared(open_page, demo_copy):
    default_name = load_topic_names(demo_copy.loaded)[0]
    app = submit_name(open_page(demo_copy, "topics"), MARKUP_NAME)
    assert load_topic_names(demo_copy.loaded)[0] == app.text_input[0].value == MARKUP_NAME
    assert "1. &lt;/script&gt;&lt;b&gt;$5 *or* $6 ![](x.png)" in get_raw_html(app)
    map_html = get_component_html(app, "topic-map")
    assert MARKUP_NAME not in map_html
    assert json.loads(re.search(r"const topicNames = (.*);", map_html)[1]) == load_topic_names(demo_copy.loaded)
    assert submit_name(app, "").text_input[0].value == default_name


def test_rename_shows_error_and_keeps_typed_name_when_it_fails(open_page, demo_copy):
    default_names = load_topic_names(demo_copy.loaded)
    (demo_copy.path / "work").touch()  # unlike a read-only mode, this also makes writes fail for root
    app = open_page(demo_copy, "topics")
    assert app.text_input[0].max_chars == 0
    for name, message in {"x" * 81: "80 characters, and this one has 81", "Shipping": "Cannot write"}.items():
        assert message in get_html(submit_name(app, name))
        assert app.text_input[0].value == name
        assert "Topic map" in list_subheaders(app)
    assert load_topic_names(demo_copy.loaded) == default_names


def test_map_loads_no_external_resource(open_page, demo):
    map_html = get_component_html(open_page(demo, "topics"), "topic-map")
    assert not re.search(r"<(script|link)[^>]* (src|href)=", map_html)


def test_list_and_details_show_selected_topic(open_page, demo):
    app = open_page(demo, "topics")
    get_session(app).selected_topics[demo.path.resolve()] = 3
    app.run()
    assert re.findall(r'data-value="(\d+)"[^>]*aria-pressed="true"', get_component_html(app, "topic-list")) == ["3"]
    assert app.text_input[0].value == load_topic_names(demo.loaded)[2]
    assert "Open this review in Explain" in get_component_html(app, "typical")


def test_profile_shows_only_item_when_user_is_unknown(open_page, demo):
    app = open_page(demo, "topics", user="nobody", item="item-0001")
    assert "no review text for this user" in get_html(app)
    assert list_profile_series(app) == ["This item", "All reviews"]
    assert f"Why {demo.loaded.context.topics.topic_count} topics" in list_subheaders(app)


def test_topics_and_items_show_message_when_run_has_no_text(open_page, train, sample, tmp_path):
    run = train(tmp_path / "no-text", sample.reviews.drop(columns="text"), models="bias")
    assert "This run has no topics" in get_html(open_page(run, "topics"))
    assert "have no text, so there are no themes" in get_html(open_page(run, "items"))


@pytest.mark.slow
@pytest.mark.parametrize("anonymous_step", [1, 10])
def test_profile_says_review_when_author_is_anonymous(open_page, train, sample, tmp_path, anonymous_step):
    reviews = sample.reviews.copy()
    reviews.loc[::anonymous_step, "user_id"] = "A Google user"
    run = train(tmp_path / "anonymous", reviews, models="bias")
    app = open_page(run, "topics", user=run.data.user_ids[0])
    assert list_profile_series(app) == ["This review", "This item", "All reviews"]
