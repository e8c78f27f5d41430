import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from recsys.core.errors import Remedy, UserError
from recsys.core.paths import APP_DIRECTORY
from recsys.data.dataset import Dataset
from recsys.explain.items import attribution
from recsys.explain.items.analysis import analyze_item
from recsys.reporting.builders.item_findings import NO_TREND, build_item_analysis_document
from recsys.text.corpus import Corpus
from tests.reporting.builders.helpers import list_paragraphs


@pytest.fixture(scope="module")
def fault_reporters():
    """By item id, the users who report its planted fault, for the ten items with the most of them."""
    planted = pd.read_csv(APP_DIRECTORY / "sample_data" / "planted.csv").dropna(subset="fault")
    reporters = planted.groupby("item_id").user_id.agg(set)
    return reporters[reporters.map(len).sort_values(ascending=False, kind="stable").index[:10]]


@pytest.fixture(scope="module")
def analysis(demo, fault_reporters):
    return analyze_item(demo.loaded, fault_reporters.index[0])


def replace_review_columns(run, **columns):
    """Return a shallow copy of the LoadedRun `run` whose reviews have these columns."""
    modified = copy.copy(run)
    modified.data = Dataset(run.data.reviews.assign(**columns), None, {})
    corpus = run.context.corpus
    if "text" in columns:
        corpus = Corpus.build(modified.data.reviews.text.array, corpus.vocabulary)
    modified.context = replace(run.context, data=modified.data, corpus=corpus)
    return modified


def test_sentence_effect_matches_deletion(demo, analysis):
    sentence = analysis.sentences[analysis.themes[0].sentences[0]]
    text = demo.data.reviews.set_index("review_id").text[sentence.review_id]
    assert text[sentence.start : sentence.end] == sentence.text
    texts = [text, text[: sentence.start] + text[sentence.end :]]
    pairs = pd.DataFrame({"user_id": sentence.user_id, "item_id": analysis.item_id, "text": texts})
    original_rating, shortened_rating = demo.predict(pairs).prediction
    assert sentence.effect == pytest.approx(original_rating - shortened_rating, abs=1e-4)


def test_top_negative_theme_is_planted_fault(demo, fault_reporters):
    hits = []
    for item_id, reporters in fault_reporters.items():
        analysis = analyze_item(demo.loaded, item_id)
        user_ids = {analysis.sentences[index].user_id for index in analysis.list_themes("sinks")[0].sentences}
        hits.append(len(user_ids & reporters) >= max(0.7 * len(user_ids), 0.4 * len(reporters)))
    assert sum(hits) >= 8


def test_theme_has_only_non_negligible_effects_of_its_direction(analysis):
    assert {theme.direction for theme in analysis.themes} == {"lifts", "sinks"}
    for theme in analysis.themes:
        sign = 1 if theme.direction == "lifts" else -1
        assert min(sign * analysis.sentences[index].effect for index in theme.sentences) >= 0.05


def test_theme_fields_summarize_its_sentences(analysis):
    for theme in analysis.themes:
        sentences = [analysis.sentences[index] for index in theme.sentences]
        assert theme.reviews == len({sentence.review_id for sentence in sentences}) >= 2
        assert theme.effect == pytest.approx(sum(sentence.effect for sentence in sentences) / analysis.read)
        for word in theme.name.split(", "):
            assert any(word in sentence.text.lower() for sentence in sentences)


def test_themed_and_unthemed_sentences_partition_those_with_a_direction(analysis):
    indices = [index for theme in analysis.themes for index in theme.sentences]
    indices += analysis.list_unthemed_indices("lifts") + analysis.list_unthemed_indices("sinks")
    assert sorted(indices) == [index for index, sentence in enumerate(analysis.sentences) if sentence.direction]


def test_analysis_is_identical_after_reload(demo_copy, analysis):
    assert analyze_item(demo_copy.loaded, analysis.item_id) == analysis


def test_trend_counts_sum_to_totals(analysis):
    assert 3 <= len(analysis.trend) <= 16
    assert sum(period.reviews for period in analysis.trend) == analysis.reviews
    assert sum(period.read for period in analysis.trend) == analysis.read
    mentions = np.sum([period.mentions for period in analysis.trend], axis=0)
    assert mentions.tolist() == [theme.reviews for theme in analysis.themes]


def test_trend_is_empty_when_reviews_have_no_dates(demo, analysis):
    undated = analyze_item(replace_review_columns(demo.loaded, timestamp=pd.Series(dtype="Int64")), analysis.item_id)
    assert undated.trend == []
    assert {sentence.date for sentence in undated.sentences} == {None}
    assert NO_TREND in list_paragraphs(build_item_analysis_document(undated))


def test_analysis_keeps_ratings_when_item_has_no_text(demo, analysis):
    reviews = demo.data.reviews
    run = replace_review_columns(demo.loaded, text=reviews.text.mask(reviews.item_id == analysis.item_id, ""))
    textless = analyze_item(run, analysis.item_id)
    assert (textless.read, textless.themes, textless.mean_rating) == (0, [], analysis.mean_rating)
    assert build_item_analysis_document(textless).frame.text.iloc[-1].startswith("No review of this item has text")


def test_analysis_samples_evenly_spaced_reviews_when_cost_exceeds_budget(demo, analysis, monkeypatch):
    monkeypatch.setattr(attribution, "MAX_COST", 800)
    sampled = analyze_item(demo.loaded, analysis.item_id)
    assert 5 < sampled.read < analysis.read
    assert sampled.reviews == analysis.reviews
    for index in (0, -1):
        assert sampled.sentences[index].text == analysis.sentences[index].text
    assert f"{sampled.read} of the {analysis.read} reviews with text were read" in " ".join(sampled.notices)


def test_search_returns_all_matches_by_descending_effect(analysis):
    word = analysis.themes[0].name.split(", ")[0]
    effects = [abs(analysis.sentences[index].effect) for index in analysis.search(f" {word.upper()} ")]
    assert len(effects) == sum(word in sentence.text.lower() for sentence in analysis.sentences) > 1
    assert effects == sorted(effects, reverse=True)


def test_search_requires_every_term_literally(analysis):
    word = analysis.themes[0].name.split(", ")[0]
    assert analysis.search(".*") == []
    assert analysis.search(f"{word} zzz") == []


def test_analyze_item_rejects_unknown_item(demo):
    with pytest.raises(UserError, match="no item nope"):
        analyze_item(demo.loaded, "nope")


def test_analyze_item_rejects_model_that_reads_no_review(demo, analysis):
    with pytest.raises(UserError, match="Choose from hnner"):
        analyze_item(demo.loaded, analysis.item_id, model="bias")


def test_analyze_item_suggests_hnner_when_no_model_reads_reviews(demo, analysis, monkeypatch):
    monkeypatch.setattr(demo.loaded, "model_names", ["bias"])
    with pytest.raises(UserError) as error_info:
        analyze_item(demo.loaded, analysis.item_id)
    assert error_info.value.remedy == Remedy("add_model", value="hnner")
