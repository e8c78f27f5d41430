"""Behavior that every page shares: links, navigation and incomplete runs."""

import shutil

import pytest

from recsys.core.paths import APP_DIRECTORY
from tests.ui.app_helpers import get_html, get_metrics, get_raw_html, switch_page
from tests.ui.state_helpers import get_view

PAGES = sorted(path.stem for path in (APP_DIRECTORY / "pages").glob("*.py"))

# By page: the tab to open, and the expected text.
UNKNOWN_ID_MESSAGES = {
    "cases": ("Gallery", "This run has no model gpt, so this is HNNER."),
    "compare": ("One pair", "Not reviewed."),
    "data": ("Runs", "in use"),
    "diagnose": ("Errors", "This run has no model gpt, so this is HNNER."),
    "explain": (None, "Unknown user"),
    "items": (None, "This run has no item ![](x.png)."),
    "recommend": (None, "Unknown user: this is the fallback list"),
    "topics": (None, "This run has no review text for this item"),
}
# The same for a run with one model, which is {model}.
SINGLE_MODEL_MESSAGES = {
    "cases": ("Gallery", "No other model of this run answers in this mode."),
    "compare": ("Leaderboards", "{model}"),
    "data": ("Runs", "Ready: {model}."),
    "diagnose": ("Errors", "This run has no model hnner, so this is {model}."),
    "explain": (None, "This run has no model hnner, so this is {model}."),
    "items": (None, "and add HNNER under “Models”"),
    "topics": (None, "Topic, with its share of the words"),
}


def follow_link(app, page_name, **parameters):
    """Open a page directly, without the home page correcting the link's parameters first."""
    app.query_params = {name: value for name, value in parameters.items() if value}
    return switch_page(app, page_name)


def get_page_html(app):
    components = [element.proto.json for element in app.get("bidi_component")]
    return "\n".join([get_html(app), *components])


@pytest.fixture(scope="module")
def single_model_runs(train, tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs")
    return {model: train(directory / model, models=model) for model in ("bias", "ease")}


def test_view_persists_across_all_pages(open_page, run):
    user_id, item_id = run.data.user_ids[9], run.data.item_ids[4]
    app = open_page(run, model="bias")
    app.selectbox(key="pick-user").select(user_id).run()
    app.selectbox(key="pick-item").select(item_id).run()
    expected_metrics = get_metrics(app)
    for page_name in [*PAGES, "explain"]:
        assert not switch_page(app, page_name).exception
    assert [get_view(app)[field] for field in ("user", "item", "model")] == [user_id, item_id, "bias"]
    assert get_metrics(app) == expected_metrics


@pytest.mark.parametrize("page_name", PAGES)
def test_page_shows_message_when_link_has_unknown_ids(open_page, run, page_name):
    tab, expected_text = UNKNOWN_ID_MESSAGES[page_name]
    link = {"user": "<b>nobody", "item": "![](x.png)", "model": "gpt", "mode": "sideways"}
    app = follow_link(open_page(run), page_name, tab=tab, **link)
    assert app.title[0].value == page_name.title()
    assert expected_text in get_html(app)
    assert "<b>nobody" not in get_raw_html(app)


@pytest.mark.parametrize("page_name", SINGLE_MODEL_MESSAGES)
@pytest.mark.parametrize("model", ["bias", "ease"])
def test_page_shows_message_when_run_has_one_model(open_page, single_model_runs, model, page_name):
    tab, expected_text = SINGLE_MODEL_MESSAGES[page_name]
    app = follow_link(open_page(single_model_runs[model]), page_name, tab=tab, model="hnner")
    assert app.title[0].value == page_name.title()
    assert expected_text.format(model=model.upper()) in get_page_html(app)


@pytest.mark.parametrize(("model", "missing_metric"), [("bias", "Rank"), ("ease", "Predicted rating")])
def test_explain_omits_metric_when_no_model_provides_it(open_page, single_model_runs, model, missing_metric):
    metrics = get_metrics(open_page(single_model_runs[model]))
    assert [label for label, value in metrics.items() if value == "–"] == [missing_metric]


@pytest.mark.parametrize(
    ("model", "expected_text"), [("bias", "no model that ranks"), ("ease", "no model hnner, so this is EASE.")]
)
def test_recommend_shows_message_when_run_has_one_model(open_page, single_model_runs, model, expected_text):
    assert expected_text in get_html(follow_link(open_page(single_model_runs[model]), "recommend", model="hnner"))


def test_router_opens_default_run_when_run_name_is_a_path(open_page, run):
    app = open_page(run, run="../../etc")
    assert "There is no run named ../../etc" in get_html(app)
    assert app.query_params["run"] == run.path.name


def test_router_shows_message_when_run_is_damaged(open_page, run_copy):
    shutil.rmtree(run_copy.loaded.get_stage_directory("text"))
    assert "is damaged" in get_html(open_page(run_copy))
