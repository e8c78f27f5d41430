"""An edited explanation is labelled as edited, and reports no value that is valid only without the edits."""

import json

import pandas as pd
import pytest

from recsys import export
from recsys.evaluation.case_selection import select_example_pair
from recsys.reporting.builders.records import build_document
from recsys.reporting.text.explanation import format_headline, format_reason


@pytest.fixture(scope="module")
def pair(run):
    return select_example_pair(run.loaded)


@pytest.mark.parametrize(
    ("edit", "description"),
    [
        ({"text": "The lid leaks."}, "the review edited"),
        ({"text": ""}, "the review deleted"),
        ({"without_sentences": [0]}, "1 sentence taken out"),
        ({"mode": "history-only", "without_sentences": [0, 1]}, "2 sentences taken out"),
    ],
)
def test_headline_names_edit_and_unedited_prediction(run, pair, edit, description):
    original, edited = run.explain(*pair, mode=edit.get("mode")), run.explain(*pair, **edit)
    assert original.unedited is None
    assert edited.unedited.prediction == pytest.approx(original.prediction, abs=1e-5)
    assert format_headline(edited) == (
        f"With the analyst's edits ({description}), HNNER predicts {edited.prediction:.2f} out of 5 "
        f"for {original.title}. Without them it predicts {original.prediction:.2f}; "
        f"the user rated it {original.actual:g}."
    )


def test_headline_names_unedited_rank_when_history_item_is_removed(run, pair):
    original = run.explain(*pair, mode="ranking")
    edited = run.explain(*pair, mode="ranking", without_history=[original.history[0].item_id])
    assert edited.history[0].effect is None
    assert "edits (1 earlier item taken out)" in format_headline(edited)
    assert f"Without them it is number {original.rank};" in format_headline(edited)


def test_unedited_is_none_when_text_is_unchanged_or_unread(run, pair):
    assert run.explain(*pair, text=run.explain(*pair).actual_review).unedited is None
    assert run.explain(*pair, text="The lid leaks.", model="bias").unedited is None


def test_exports_have_no_effect_for_removed_sentence(run, pair, tmp_path):
    edited = run.explain(*pair, without_sentences=[0])
    run.export(edited, tmp_path / "edited.csv")
    table = pd.read_csv(tmp_path / "edited.csv")
    assert table.query("kind == 'sentence'").effect.isna().tolist() == [
        sentence.removed for sentence in edited.sentences
    ]
    assert set(table.edits) == {"1 sentence taken out"}
    assert table.unedited_prediction.to_numpy() == pytest.approx(run.explain(*pair).prediction, abs=1e-5)
    value = json.loads(export.render(build_document(run.loaded, edited), "json"))
    assert value["sentences"][0]["effect"] is None


def test_sources_match_history_only_mode_when_all_sentences_are_removed(demo):
    pair = select_example_pair(demo.loaded)
    emptied = demo.explain(*pair, without_sentences=range(len(demo.explain(*pair).sentences)))
    expected = {source.name: source.value for source in demo.explain(*pair, mode="history-only").sources}
    assert {source.name: source.value for source in emptied.sources} == pytest.approx(expected, abs=1e-5)
    assert "review text" not in format_reason(emptied)


def test_reason_names_no_sentence_when_the_item_is_not_reranked(demo):
    user_id = demo.data.user_ids[1]
    ranking = demo.recommend(user_id, top=1000).item_id
    first, last = (demo.explain(user_id, item_id, mode="ranking") for item_id in ranking.iloc[[0, -1]])
    assert (first.reranked, last.reranked) == (True, False)
    sentences = [sentence.model_copy(update={"effect": 0.8}) for sentence in last.sentences]
    assert "The sentence that counts most" in format_reason(first.model_copy(update={"sentences": sentences}))
    assert "sentence" not in format_reason(last.model_copy(update={"sentences": sentences}))
