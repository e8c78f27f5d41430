import re

import pytest

from recsys.core.io import read_json, write_json
from recsys.explain.items.analysis import analyze_item
from recsys.explain.items.search import Query
from recsys.runs.manifest import MANIFEST_FILE
from recsys.ui.components.html import format_template
from recsys.ui.views.items import charts
from tests.ui.app_helpers import get_html, get_raw_html
from tests.ui.state_helpers import get_component_html, normalize_html

ITEM_ID = "item-0006"


@pytest.fixture(scope="module")
def analysis(demo):
    return analyze_item(demo.loaded, ITEM_ID)


@pytest.fixture
def app(open_page, demo):
    return open_page(demo, "items", item=ITEM_ID)


def format_negative_themes(analysis):
    return format_template("themes", analysis=analysis, direction="sinks", color="red", unthemed_title="Other")


def list_sentence_indices(html):
    return [int(index) for index in re.findall(r'data-value="(\d+)"', html)]


def test_page_shows_heading_and_trend(app, analysis):
    html = normalize_html(get_raw_html(app))
    assert analysis.title in html
    assert f"in {analysis.reviews} reviews. HNNER weighed {len(analysis.sentences)} sentences" in html
    assert f"“{analysis.themes[0].name}” sinks the rating most" in html
    item_label = app.selectbox(key="pick-item").format_func(ITEM_ID)
    assert item_label.endswith(f"{analysis.mean_rating:.1f} by {analysis.reviews}")
    assert len(app.get("vega_lite_chart")) == 2


def test_search_reports_match_count(app, analysis):
    word = analysis.themes[0].name.split(", ")[0]
    expected_captions = {
        word: f"Found in {len(analysis.search(word))} of {len(analysis.sentences)} sentences, the strongest first.",
        "![](x.png": "No sentence holds all of these words.",
    }
    for search_text, expected_caption in expected_captions.items():
        app.text_input(key="search-sentences").set_value(search_text).run()
        assert expected_caption in [caption.value for caption in app.caption]


def test_quotes_are_sorted_by_effect_when_selected(app, analysis):
    app.button_group(key="quote-order").set_value("Strongest first").run()
    effects = [analysis.sentences[index].effect for index in list_sentence_indices(get_component_html(app, "sinks"))]
    assert effects == sorted(effects)
    assert effects[0] == min(sentence.effect for sentence in analysis.sentences)


def test_page_keeps_selector_when_item_is_unknown(open_page, demo):
    app = open_page(demo, "items", item="<nope>")
    assert "This run has no item &lt;nope&gt;." in get_raw_html(app)
    app.selectbox(key="pick-item").set_value(ITEM_ID).run()
    assert "sinks the rating most" in get_html(app)


def test_page_suggests_model_when_none_reads_reviews(open_page, demo_copy):
    manifest_path = demo_copy.path / MANIFEST_FILE
    manifest = read_json(manifest_path)
    write_json(manifest_path, manifest | {"configs": {"bias": manifest["configs"]["bias"]}})
    assert "add HNNER under “Models”" in get_html(open_page(demo_copy, "items", item=ITEM_ID))


def test_theme_trend_chart_includes_every_mention(analysis):
    mention_count = charts.build_theme_trend_chart(analysis).data.Mentions.sum()
    assert mention_count == sum(theme.reviews for theme in analysis.themes)


def test_themes_template_escapes_quotes_and_links_their_sentences(analysis):
    sentences = [sentence.model_copy(update={"text": "<b>$5 *or* $6"}) for sentence in analysis.sentences]
    html = format_negative_themes(analysis.model_copy(update={"sentences": sentences}))
    assert "“&lt;b&gt;$5 *or* $6”" in html
    assert analysis.themes[0].sentences[0] in list_sentence_indices(html)


def test_themes_template_lists_every_counted_sentence(analysis):
    sentences = [
        analysis.sentences[0].model_copy(update={"text": f"Remark {index % 60}.", "direction": "sinks"})
        for index in range(72)
    ]
    html = format_negative_themes(analysis.model_copy(update={"sentences": sentences, "themes": []}))
    assert "72 outside these themes" in html
    assert sorted(list_sentence_indices(html)) == list(range(72))


def test_quote_list_template_marks_and_escapes_matches(analysis):
    sentence = analysis.sentences[0].model_copy(update={"text": "<b>Don’t start the artwork"})
    edited_analysis = analysis.model_copy(update={"sentences": [sentence]})
    html = format_template("quote_list", analysis=edited_analysis, sentence_indices=[0], query=Query("art don't"))
    assert "“&lt;b&gt;<mark>Don’t</mark> start the <mark>art</mark>work”" in html
