"""A run from the first release must open, with the same outputs, and resume. The fixture is never rebuilt."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import recsys
from recsys.core.io import read_json
from recsys.explain.cases.store import list_saved_cases
from recsys.runs.topic_names import load_topic_names
from recsys.studies.comparison import build_study_table
from recsys.studies.planning import plan_studies
from recsys.text.encoder.transformer import Encoder
from recsys.training import pipeline

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format-1"
PAIRS = [("user-0001", "item-0002"), ("user-0002", "item-0010"), ("nobody", "item-0002")]


def collect_predictions(run):
    pairs = pd.DataFrame(PAIRS, columns=["user_id", "item_id"])
    return [[name, *run.predict(pairs, model=name).prediction] for name in ("bias", "hnner", "mf")]


def collect_explanations(run):
    pairs = run.data.reviews.query("split == 'test' and text != ''").head(3)
    return [
        [result.user_id, result.item_id, result.mode, result.prediction, result.sentences[0].effect]
        for result in map(run.explain, pairs.user_id, pairs.item_id)
    ]


def collect_recommendations(run):
    return [
        [name, user_id, row.item_id, row.score]
        for name in ("popularity", "ease", "dlur")
        for user_id, _ in PAIRS[:2]
        for row in run.recommend(user_id, top=3, model=name).itertuples()
    ]


def collect_topic_names(run):
    return [load_topic_names(run.loaded)]


def collect_cases(run):
    rows = []
    for case in list_saved_cases(run.loaded):
        explanation = case.explanation
        subject = [explanation.model, explanation.user_id, explanation.item_id]
        rows.append(
            [case.note, case.saved.isoformat(), *subject, explanation.prediction, explanation.sentences[0].text]
        )
    return rows


def collect_study_metrics(run):
    table = build_study_table(run.loaded, "baselines").sort_values("model")
    return table[["model", "mode", "rmse"]].to_numpy().tolist()


COLLECTORS = {  # by key in expected.json
    "predictions": collect_predictions,
    "given_reviews": collect_explanations,
    "recommendations": collect_recommendations,
    "topics": collect_topic_names,
    "cases": collect_cases,
    "study": collect_study_metrics,
}


def load_fixture_copy(directory):
    return recsys.load(shutil.copytree(FIXTURE_DIRECTORY / "run", directory / "run"), device="cpu")


def assert_output_is_unchanged(run, key):
    expected_rows = read_json(FIXTURE_DIRECTORY / "expected.json")[key]
    assert COLLECTORS[key](run) == [pytest.approx(row, abs=1e-4) for row in expected_rows]


@pytest.fixture(scope="module")
def old_run(tmp_path_factory):
    return load_fixture_copy(tmp_path_factory.mktemp("old"))


@pytest.mark.parametrize("key", COLLECTORS)
def test_format_1_run_gives_recorded_output_without_encoder(old_run, key, monkeypatch):
    monkeypatch.delattr(Encoder, "load_model_copy")
    assert_output_is_unchanged(old_run, key)


@pytest.fixture(scope="module")
def resumed_run(tmp_path_factory):
    """A copy of the fixture after a `train` with its own reviews and settings, in which any fitting fails."""
    run = load_fixture_copy(tmp_path_factory.mktemp("resumed"))
    reviews = run.data.reviews[["user_id", "item_id", "rating", "text", "timestamp"]]
    settings = {
        "topics.fewest": 4,
        "topics.most": 5,
        "topics.iterations": 30,
        "hnner.epochs": 2,
        "hnner.embedding_size": 16,
        "hnner.side_sentences": 8,
        "dlur.epochs": 2,
        "dlur.embedding_size": 16,
        "dlur.text_epochs": 1,
        "dlur.candidates": 20,
        "dlur.side_sentences": 6,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "find_revision", run.manifest.encoders.__getitem__)  # it would ask the hub
        for name in ("fit_topics", "write_model_stage"):
            patch.setattr(pipeline, name, lambda *_: pytest.fail("A finished stage was trained again."))
        return recsys.train(reviews, run.path, settings=settings, device="cpu")


def test_train_keeps_every_stage_of_format_1_run(old_run, resumed_run):
    assert resumed_run.manifest.stages == old_run.manifest.stages
    assert resumed_run.manifest.configs == old_run.manifest.configs


@pytest.mark.parametrize("key", ["predictions", "topics", "cases", "study"])
def test_train_keeps_studies_and_saved_work_of_format_1_run(resumed_run, key):
    assert_output_is_unchanged(resumed_run, key)


def test_plan_studies_reuses_trials_of_format_1_run(resumed_run):
    plan = plan_studies(resumed_run.loaded, ["baselines"], 1, only="rating")
    assert plan.finished_count == 2
    assert not {"bias", "mf"} & {variant.model for variant, _ in plan.pending_trials}
