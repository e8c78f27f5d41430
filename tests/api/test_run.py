"""An argument has the same meaning in every call, and none is silently ignored."""

import inspect
import json

import pandas as pd
import pytest
import torch

import recsys
from recsys import UserError
from recsys.cli.entry_point import main
from recsys.core.errors import Remedy
from recsys.data.cleaning import clean_ids, match_ids, parse_id
from recsys.runs.loaded_run import LoadedRun
from recsys.studies import study_process
from recsys.studies.planning import DEFAULT_STUDY_ENCODERS, StudyPlan

USER_ID, ITEM_ID = "user-0001", "item-0155"
RUN_METHODS = {
    *("get_attributes", "predict", "recommend", "explain", "evaluate", "study", "findings"),
    *("export", "save_case", "export_cases", "report", "rename_topic"),
}


def test_run_exposes_only_its_documented_interface(demo):
    public_names = {name for name in dir(demo) if not name.startswith("_")}
    assert public_names == RUN_METHODS | {"loaded", "path", "model_names", "data", "manifest"}


def test_docstrings_describe_every_parameter():
    functions = [recsys.train, recsys.load, *(getattr(recsys.Run, name) for name in RUN_METHODS)]
    undocumented = [
        (function.__name__, name)
        for function in functions
        for name in inspect.signature(function).parameters
        if name != "self" and f"\n    {name}: " not in inspect.getdoc(function)
    ]
    assert undocumented == []


@pytest.mark.parametrize("options", [{}, {"mode": "history-only"}, {"model": "popularity"}])
def test_explain_rejects_without_history_when_model_reads_no_history(demo, options):
    with pytest.raises(UserError, match="without_history"):
        demo.explain(USER_ID, "item-0002", without_history=[ITEM_ID], **options)


@pytest.fixture
def reviewed_item_ids(demo):
    """USER_ID's items in time order."""
    return demo.data.reviews.query("user_id == @USER_ID").sort_values("moment").item_id.tolist()


def test_explain_rejects_without_history_when_item_is_later_than_target(demo, reviewed_item_ids):
    _, target_id, later_id, *_ = reviewed_item_ids
    with pytest.raises(UserError, match=f"names item {later_id}, which is not in the history"):
        demo.explain(USER_ID, target_id, model="ease", without_history=[later_id])


def test_explain_accepts_single_id_as_without_history(demo, reviewed_item_ids):
    earlier_id, target_id, *_ = reviewed_item_ids
    explanation = demo.explain(USER_ID, target_id, model="ease", without_history=f" {earlier_id}")
    assert [(item.item_id, item.removed) for item in explanation.history] == [(earlier_id, True)]


def test_run_normalizes_ids_in_every_call(demo):
    pd.testing.assert_frame_equal(demo.recommend(f" {USER_ID}"), demo.recommend(USER_ID))
    assert demo.explain(f"{USER_ID}\t", f" {ITEM_ID}") == demo.explain(USER_ID, ITEM_ID)
    assert demo.findings(f"{ITEM_ID} ").item_id == ITEM_ID


def test_recommend_rejects_id_when_float_has_lost_digits(demo):
    with pytest.raises(UserError, match="lost digits"):
        demo.recommend(1.234567890123456e17)


@pytest.mark.parametrize(
    ("value", "expected"),
    [("e\u0301", "é"), ("34.0", "34"), (34.0, "34"), ("2.0", "2.0"), (2, "2.0"), ("a;'-)", "a;-)"), (" new", "new")],
)
def test_id_argument_is_cleaned_like_id_column(value, expected):
    known_ids = pd.Index(["é", "34", "2.0", "2.5", "a;-)"])
    assert parse_id(value, known_ids) == expected
    for values in ([value], [value, "nobody"]):
        assert match_ids(clean_ids(pd.Series(values)), known_ids)[0] == expected


def test_predict_finds_item_when_id_ends_in_point_zero(train, sample, tmp_path):
    reviews = sample.reviews.drop(columns="text").replace({"item_id": {sample.reviews.item_id[0]: "2.0"}})
    predictions = train(tmp_path, reviews, models="bias", items=None).predict(reviews.head(1))
    assert predictions.item_id.tolist() == ["2.0"]
    assert "fallback" not in predictions


def test_run_accepts_model_names_in_any_case(demo):
    pairs = pd.DataFrame({"user_id": [USER_ID], "item_id": [ITEM_ID]})
    pd.testing.assert_frame_equal(demo.predict(pairs, model="MF"), demo.predict(pairs, model="mf"))
    pd.testing.assert_frame_equal(demo.recommend(USER_ID, model="DLUR"), demo.recommend(USER_ID))
    assert demo.explain(USER_ID, ITEM_ID, model=" Ease").model == "ease"
    assert demo.findings(ITEM_ID, model="HNNER").model == "hnner"


def test_explain_treats_missing_text_as_predict_does(demo):
    pairs = pd.DataFrame({"user_id": [USER_ID], "item_id": [ITEM_ID], "text": [float("nan")]})
    explanation = demo.explain(USER_ID, ITEM_ID, text=pairs.text[0])
    assert explanation.prediction == pytest.approx(demo.predict(pairs).prediction[0], abs=1e-5)


def test_evaluate_rejects_file_option_when_no_file_is_given(demo):
    with pytest.raises(UserError) as error:
        demo.evaluate(header_row=0)
    assert error.value.remedy == Remedy("set_option", "on", alternative=Remedy("remove_option", "header_row"))


@pytest.fixture
def study_requests(monkeypatch):
    """The requests that `Run.study` sends to its subprocess, with planning and fitting stubbed out."""
    requests = []
    plan = StudyPlan(studies=(), pending_trials=(), finished_count=0, estimated_seconds=0, has_unsaved_studies=True)
    monkeypatch.setattr(study_process, "plan_studies", lambda *_, **__: plan)
    monkeypatch.setattr(study_process, "run_study_in_subprocess", requests.append)
    monkeypatch.setattr("recsys.api.build_study_table", lambda *_: pd.DataFrame({"mode": []}))
    return requests


def test_study_forwards_gpu_index(demo, study_requests):
    recsys.Run(LoadedRun(demo.path, torch.device("cuda:1"))).study("fusion")
    assert study_requests[0].device == "cuda:1"


@pytest.mark.parametrize(
    ("encoders", "expected"),
    [(["a/b", "c/d"], ("a/b", "c/d")), ("a/b", ("a/b",)), ([], ()), (None, DEFAULT_STUDY_ENCODERS)],
)
def test_study_forwards_encoders_and_jobs(demo, study_requests, encoders, expected):
    demo.study("hyperparameters", encoders=encoders, jobs=3)
    assert [(request.encoders, request.job_count) for request in study_requests] == [(expected, 3)]


def test_paths_expand_leading_tilde(train, sample, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.toml").write_text("[ease]\npenalties = [7]")
    train("~/run", sample.reviews.drop(columns="text"), models="ease", config="~/config.toml")
    recsys.load("~/run").report("~/report.html")
    assert main(["recommend", "~/run", "--out=~/top.csv"]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["config.toml", "report.html", "run", "top.csv"]


def test_load_accepts_run_name(run, tmp_path, monkeypatch):
    monkeypatch.setenv("REVIEWLENS_CHECKPOINTS", str(run.path.parent))
    monkeypatch.chdir(tmp_path)
    assert recsys.load(run.path.name).path == run.path.resolve()


def test_explain_command_forwards_hyphenated_id_and_capitalized_model(demo, tmp_path):
    path = tmp_path / "e.json"
    command = ["explain", str(demo.path), "--user", "-aB3x", "--item", ITEM_ID, "--model", "BIAS", "--out", str(path)]
    assert main(command) == 0
    explanation = json.loads(path.read_bytes())
    assert (explanation["user_id"], explanation["model"]) == ("-aB3x", "bias")
