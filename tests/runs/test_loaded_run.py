import shutil

import pytest

import recsys
from recsys import UserError
from recsys.core.io import read_json, write_json
from recsys.explain.cases.store import list_saved_cases
from recsys.models.base import Recommender
from recsys.runs import stages
from recsys.runs.manifest import write_manifest
from recsys.runs.stages import CHECKSUMS_FILE
from recsys.runs.study_store import get_trial_path
from recsys.runs.topic_names import load_topic_names


def test_list_models_orders_names_without_restoring_weights(demo_copy, monkeypatch):
    monkeypatch.setattr(Recommender, "load_checkpoint", lambda *_: pytest.fail("Weights were restored."))
    assert demo_copy.loaded.list_models("ranking") == ["dlur", "ease", "popularity"]
    assert demo_copy.loaded.list_models("history-only") == ["hnner", "bias"]
    assert demo_copy.loaded.resolve_model_name(None, "review-given") == "hnner"


def test_get_model_suggests_adding_model_when_run_lacks_it(run):
    with pytest.raises(UserError) as error:
        run.loaded.get_model("narre")
    assert (error.value.remedy.action, error.value.remedy.value) == ("add_model", "narre")


def test_open_run_serves_restored_models_when_training_overwrites_it(run_copy, train, sample):
    pair = run_copy.data.reviews.user_id[0], run_copy.data.reviews.item_id[0]
    expected = run_copy.explain(*pair)
    run_copy.evaluate()  # verifies every stage, without restoring every model
    unused_run = recsys.load(run_copy.path)
    train(run_copy.path, sample.reviews.drop(columns="text"), models="bias", overwrite=True)

    assert run_copy.explain(*pair) == expected
    run_copy.save_case(expected, "keep me")
    run_copy.rename_topic(1, "Custom")
    assert [case.note for case in list_saved_cases(recsys.load(run_copy.path).loaded)] == ["keep me"]
    assert load_topic_names(run_copy.loaded)[0] == "Custom"
    for read_replaced_stage in (
        unused_run.recommend,
        run_copy.evaluate,
        lambda: run_copy.explain(*pair, model="ease"),
        lambda: run_copy.loaded.load_training_record("bias"),
        lambda: run_copy.study("fusion"),
    ):
        with pytest.raises(UserError, match=r"trained anew.*Load it again"):
            read_replaced_stage()


def test_load_reports_retraining_when_stage_is_deleted_during_read(run_copy, monkeypatch):
    verify_stage = stages.verify_stage

    def verify_and_replace_stage(run_directory, manifest, name):
        directory = verify_stage(run_directory, manifest, name)
        if name == "text":
            write_manifest(run_directory, manifest.model_copy(update={"stages": manifest.stages | {name: "other"}}))
            shutil.rmtree(directory)
        return directory

    monkeypatch.setattr(stages, "verify_stage", verify_and_replace_stage)
    with pytest.raises(UserError, match="trained anew"):
        recsys.load(run_copy.path)


def test_run_reports_damage_when_file_and_its_checksum_are_missing(run_copy):
    directory = run_copy.loaded.get_stage_directory("ease")
    checksums = read_json(directory / CHECKSUMS_FILE)
    del checksums["held_out.parquet"]
    write_json(directory / CHECKSUMS_FILE, checksums)
    (directory / "held_out.parquet").unlink()
    with pytest.raises(UserError, match=r"damaged.*'ease'") as error:
        recsys.load(run_copy.path).evaluate()
    assert error.value.remedy.action == "retrain"


@pytest.fixture
def damaged_variant(demo_copy):
    """The study variant "mf" of `demo_copy`, with its weights truncated."""
    variant, directory = demo_copy.loaded.list_study_models()["mf"]
    (directory / "fitted.safetensors").write_bytes(b"")
    return variant


def test_get_model_names_trial_file_when_study_weights_are_damaged(demo_copy, damaged_variant):
    with pytest.raises(UserError, match=r"kept for mf are damaged.*seed-0\.parquet") as error:
        demo_copy.loaded.get_model("mf")
    assert error.value.remedy.action == "rerun_study"


@pytest.mark.slow
def test_study_restores_damaged_weights_when_trial_file_is_deleted(demo_copy, damaged_variant):
    get_trial_path(demo_copy.path, damaged_variant, 0).unlink()
    demo_copy.study("baselines", 1, "rating")
    assert demo_copy.explain("user-0001", "item-0155", model="mf").model == "mf"
