import os
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest
import torch

import recsys
from recsys import UserError
from recsys.core.errors import Message, Remedy
from recsys.data.indices import TEST, VALID
from recsys.runs.study_store import read_study, read_trials
from recsys.studies.planning import plan_studies
from recsys.studies.runner import run_studies
from recsys.studies.workers import ALLOCATOR_VARIABLES, KILLED_ERROR, OUT_OF_MEMORY_ERROR, describe_failure

requires_fork_server = pytest.mark.skipif(sys.platform != "linux", reason="trials are spawned on other systems")


def read_trials_by_label(run, study_type):
    variants = read_study(run.path, run.manifest, study_type).variants
    return {variant.label: read_trials(run.path, variant) for variant in variants}


def plan_baselines(run, overrides_by_model):
    """Plan one trial of each model in `overrides_by_model`, with those overrides of its config."""
    plan = plan_studies(run.loaded, ["baselines"], 1)
    variants = tuple(
        variant.model_copy(update={"config": variant.config | overrides_by_model[variant.model]})
        for variant in plan.studies[0].variants
        if variant.model in overrides_by_model
    )
    study = plan.studies[0].model_copy(update={"variants": variants})
    return replace(plan, studies=(study,), pending_trials=tuple((variant, 0) for variant in variants))


def find_fork_server():
    for process in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):  # such as a zombie from another test
            if "forkserver" in " ".join(process.cmdline()):
                return process
    return None


@pytest.fixture(scope="module")
def ablation_run(run, tmp_path_factory):
    """A copy of `run` with a finished ablation study of the rating task, over two seeds."""
    run_copy = recsys.load(shutil.copytree(run.path, tmp_path_factory.mktemp("study") / "run"), device="cpu")
    run_studies(run_copy.loaded, plan_studies(run_copy.loaded, ["ablation"], 2, only="rating"), jobs=2)
    return run_copy


def test_run_studies_stores_every_variant_and_seed(ablation_run):
    trials_by_label = read_trials_by_label(ablation_run, "ablation")
    seeds = {label: [trial.seed for trial in trials] for label, trials in trials_by_label.items()}
    assert seeds == {"hnner-e": [0, 1], "hnner-i": [0, 1], "hnner": [0, 1]}


def test_trial_holds_predictions_of_its_seed_and_its_cost(ablation_run):
    first, second = read_trials_by_label(ablation_run, "ablation")["hnner-i"]
    assert set(first.predictions["mode"]) == {"review-given", "history-only"}
    assert not first.predictions.value.equals(second.predictions.value)
    assert first.record["curves"]
    assert first.record["parameters"] > 1000
    assert first.record["peak_bytes"] > 1e7


def test_first_seed_reproduces_model_of_run(ablation_run):
    predictions = read_trials_by_label(ablation_run, "ablation")["hnner"][0].predictions
    partitions = ablation_run.data.partitions[predictions.row]
    assert set(partitions) == {VALID, TEST}
    expected = ablation_run.loaded.load_held_out("hnner").value
    assert list(predictions.value[partitions == TEST]) == pytest.approx(list(expected), abs=0.01)


def test_saved_variant_explains_its_stored_prediction(ablation_run):
    review = ablation_run.data.reviews.query("split == 'test' and text != ''").iloc[0]
    predictions = read_trials_by_label(ablation_run, "ablation")["hnner-i"][0].predictions.set_index(["row", "mode"])
    explanation = ablation_run.explain(review.user_id, review.item_id, model="hnner-i")
    assert explanation.prediction == pytest.approx(predictions.value[review.name, "review-given"], abs=1e-4)


def test_run_studies_saves_second_seed_of_paper_model(ablation_run):
    assert ablation_run.loaded.get_next_seed_model("hnner").context.seed == 1
    assert ablation_run.loaded.get_next_seed_model("dlur") is None


def test_plan_studies_reuses_finished_trials_across_studies(ablation_run):
    assert plan_studies(ablation_run.loaded, ["ablation"], 2, only="rating").pending_trials == ()
    plan = plan_studies(ablation_run.loaded, ["ablation", "fusion"], 3, only="rating")
    assert plan.finished_count == 6
    assert plan.estimated_seconds > 0
    assert [seed for variant, seed in plan.pending_trials if variant.model == "hnner"] == [2]


def test_plan_studies_keeps_variants_of_other_task(ablation_run):
    (study,) = plan_studies(ablation_run.loaded, ["ablation"], 1, only="ranking").studies
    assert {"hnner-e", "dlur-sr"} <= {variant.label for variant in study.variants}


def test_read_study_omits_only_variants_of_changed_model(ablation_run):
    def list_labels(**manifest_fields):
        study = read_study(ablation_run.path, ablation_run.manifest.model_copy(update=manifest_fields), "ablation")
        return study and {variant.label for variant in study.variants}

    configs = ablation_run.manifest.configs
    changed_dlur = {"dlur": configs["dlur"] | {"dropout": 0.4}}
    changed_variant = {"hnner-e": configs["hnner"] | {"branches": "explicit", "heads": 4}}
    changed_hnner = {"hnner": configs["hnner"] | {"dropout": 0.4}}
    assert list_labels(configs=configs | changed_dlur) == {"hnner", "hnner-e", "hnner-i"}
    assert list_labels(configs=configs | changed_variant) == {"hnner", "hnner-i"}
    assert list_labels(configs=configs | changed_hnner) is None
    assert list_labels(encoders=dict.fromkeys(ablation_run.manifest.encoders, "another revision")) is None


@requires_fork_server
@pytest.mark.skipif(bool(ALLOCATOR_VARIABLES.keys() & os.environ.keys()), reason="the allocator is already configured")
def test_run_studies_sets_allocator_variables_only_for_trials(ablation_run):
    assert ALLOCATOR_VARIABLES.items() <= find_fork_server().environ().items()
    assert not ALLOCATOR_VARIABLES.keys() & os.environ.keys()


def test_run_studies_continues_when_trial_diverges_or_runs_out_of_memory(run_copy):
    overrides = {"gru4rec": {"embedding_size": 10**12}, "hft": {"learning_rate": 1e30}, "narre": {"epochs": 1}}
    run_studies(run_copy.loaded, plan_baselines(run_copy, overrides), jobs=1)
    errors = {label: trials[0].error for label, trials in read_trials_by_label(run_copy, "baselines").items()}
    assert errors["gru4rec"] == OUT_OF_MEMORY_ERROR
    assert "diverged" in errors["hft"]
    assert errors["narre"] is None
    pending_models = {variant.model for variant, _ in plan_studies(run_copy.loaded, ["baselines"], 1).pending_trials}
    assert pending_models & overrides.keys() == {"gru4rec", "hft"}


@requires_fork_server
def test_run_studies_continues_when_trial_is_killed(run_copy):
    def kill_first_trial():
        for _ in range(3000):
            if (server := find_fork_server()) and (trial_processes := server.children()):
                trial_processes[0].send_signal(signal.SIGKILL)
                return
            time.sleep(0.01)

    plan = plan_baselines(run_copy, {"sasrec": {"epochs": 500, "patience": 500}, "tfidf": {}})
    thread = threading.Thread(target=kill_first_trial)
    thread.start()
    run_studies(run_copy.loaded, plan, jobs=1)
    thread.join()
    assert [trials[0].error for trials in read_trials_by_label(run_copy, "baselines").values()] == [KILLED_ERROR, None]


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (torch.OutOfMemoryError("CUDA out of memory"), Message(OUT_OF_MEMORY_ERROR)),
        (UserError("Cause.", remedy=Remedy("rerun_study")), Message("Cause.", Remedy("rerun_study"))),
        (KeyError("name"), Message("KeyError: 'name'")),
    ],
)
def test_describe_failure_returns_message_for_error(error, expected):
    assert describe_failure(error) == expected
