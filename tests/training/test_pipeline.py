"""Resuming, extending and replacing a run, also after a kill, a full disk or damage."""

import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest

import recsys
from recsys import UserError
from recsys.explain.cases.store import list_saved_cases, save_case
from recsys.runs.stages import delete_run
from recsys.runs.topic_names import load_topic_names
from recsys.training import pipeline
from recsys.training.fit import write_model_stage


def get_modification_times(run_directory):
    """Return the modification time of each file of the finished stages, by path."""
    return {path: path.stat().st_mtime_ns for path in run_directory.glob("stages/[!.]*/*")}


def list_temporary_paths(run_directory):
    return list(run_directory.rglob(".partial-*"))


@contextmanager
def record_snapshots(run_directory):
    """Copy the run before each rename of a stage or the manifest. Each copy is what a kill then would leave."""
    snapshots, replace = [], Path.replace

    def copy_and_replace(source, target):
        if target.parent in (run_directory, run_directory / "stages"):
            snapshots.append(shutil.copytree(run_directory, run_directory.with_name(f"snapshot-{len(snapshots)}")))
        return replace(source, target)

    with patch.object(Path, "replace", copy_and_replace):
        yield snapshots


def test_run_contains_no_pickle(run):
    suffixes = {path.suffix for path in run.path.rglob("*.*") if path.name != ".lock"}
    assert suffixes == {".json", ".parquet", ".safetensors"}


def test_run_gives_same_output_when_copied(run, run_copy):
    pd.testing.assert_frame_equal(run.recommend(), run_copy.recommend())


@pytest.mark.integration
def test_train_resumes_when_process_was_killed(sample, tmp_path):
    reviews_path, directory = tmp_path / "reviews.csv", tmp_path / "run"
    sample.reviews.to_csv(reviews_path, index=False)
    settings = {"topics.most": 3, "dlur.epochs": 4, "dlur.text_epochs": 2, "dlur.side_sentences": 4}
    command = [sys.executable, "-m", "recsys", "train", reviews_path, "--out", directory, "--models", "bias,dlur"]
    with subprocess.Popen([*command, *(f"--set={name}={value}" for name, value in settings.items())]) as process:
        while process.poll() is None:
            if (directory / "manifest.json").exists() and any(directory.glob("stages/.partial-*")):
                process.kill()
            time.sleep(0.01)

    assert recsys.load(directory).model_names == ["bias"]
    finished_files = get_modification_times(directory)
    assert recsys.train(reviews_path, directory, models="bias,dlur", settings=settings).model_names == ["bias", "dlur"]
    assert finished_files.items() <= get_modification_times(directory).items()
    assert list_temporary_paths(directory) == []


def test_train_loses_only_current_stage_when_killed(train, tmp_path):
    with record_snapshots(tmp_path / "run") as snapshots:
        expected = train(tmp_path / "run", models="bias,ease").evaluate()
    usable_models = [recsys.load(path).model_names if (path / "manifest.json").exists() else [] for path in snapshots]
    assert usable_models == [[]] * 6 + [["bias"]] * 2
    for snapshot in snapshots:
        finished_files = get_modification_times(snapshot)
        pd.testing.assert_frame_equal(train(snapshot, models="bias,ease").evaluate(), expected)
        assert finished_files.items() <= get_modification_times(snapshot).items()
        assert list_temporary_paths(snapshot) == []


def test_overwrite_leaves_old_run_when_killed(train, tmp_path):
    directory = tmp_path / "run"
    expected = train(directory, models="bias").evaluate()
    with record_snapshots(directory) as snapshots:
        train(directory, models="bias,popularity", split="random", overwrite=True)
    assert len(snapshots) == 6
    for snapshot in snapshots:
        pd.testing.assert_frame_equal(recsys.load(snapshot).evaluate(), expected)


@pytest.mark.parametrize("options", [{"models": "ease"}, {"models": "bias", "seed": 1, "overwrite": True}])
def test_train_keeps_finished_stages_when_disk_is_full(train, tmp_path, capsys, options):
    """The system really refuses the writes, so each library raises its own error. `capsys` keeps output off disk."""
    resource = pytest.importorskip("resource")
    expected = train(tmp_path, models="bias").evaluate()
    finished_files, limits = get_modification_times(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(UserError, match=r"Cannot write .*too large"):
            train(tmp_path, **options)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert get_modification_times(tmp_path) == finished_files
    assert list_temporary_paths(tmp_path) == []
    pd.testing.assert_frame_equal(recsys.load(tmp_path).evaluate(), expected)
    assert options["models"] in train(tmp_path, **options).model_names


def test_train_adds_model_and_keeps_titles(train, tmp_path):
    train(tmp_path, models="bias")
    extended = train(tmp_path, models="popularity", items=None)
    assert extended.model_names == ["bias", "popularity"]
    assert (extended.data.items.title != "").all()


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ({"seed": 1}, "seed=0"),
        ({"split": "random"}, "split=last"),
        ({"settings": {"hnner.dropout": 0.3}}, "hnner.dropout=0.1"),
        ({"models": "bias", "settings": {"topics.most": 4}}, r"topics\.most=5.*deletes popularity, ease, hnner, dlur"),
    ],
)
def test_train_rejects_conflict_without_overwrite(run_copy, train, options, expected_text):
    finished_files = get_modification_times(run_copy.path)
    with pytest.raises(UserError, match=expected_text) as error:
        train(run_copy.path, **options)
    assert (error.value.remedy.option, error.value.remedy.value) == ("overwrite", True)
    assert get_modification_times(run_copy.path) == finished_files


def test_overwrite_leaves_old_run_when_model_fails(run_copy, train, monkeypatch):
    def write_until_disk_is_full(name, *arguments):
        if name == "ease":
            raise OSError(28, "No space left on device")
        write_model_stage(name, *arguments)

    monkeypatch.setattr(pipeline, "write_model_stage", write_until_disk_is_full)
    with pytest.raises(UserError, match="No space left"):
        train(run_copy.path, models="bias,ease", seed=1, overwrite=True)
    pd.testing.assert_frame_equal(recsys.load(run_copy.path).evaluate(), run_copy.evaluate())


def test_overwrite_replaces_stages_and_keeps_cases_and_titles(run_copy, train):
    review = run_copy.data.reviews.iloc[0]
    case = save_case(run_copy.loaded, run_copy.explain(review.user_id, review.item_id), "keep me")
    run_copy.rename_topic(1, "Custom")

    new_run = train(run_copy.path, models="bias,ease", items=None, seed=1, overwrite=True)
    assert new_run.model_names == ["bias", "ease"]
    assert {path.name for path in (new_run.path / "stages").iterdir()} == set(new_run.manifest.stages.values())
    assert list_saved_cases(new_run.loaded) == [case]
    assert list(new_run.data.titles) == list(run_copy.data.titles)
    assert "Custom" not in load_topic_names(new_run.loaded)


def test_train_restores_damaged_titles_only_from_items(run_copy, train):
    (run_copy.loaded.get_stage_directory("items") / "items.parquet").unlink()
    assert (train(run_copy.path, items=None).data.items.title == "").all()
    assert list(train(run_copy.path).data.titles) == list(run_copy.data.titles)


def test_train_locks_run_against_other_training_and_deletion(run, train, tmp_path, monkeypatch):
    errors = []

    def write_and_start_other_jobs(*arguments):
        write_model_stage(*arguments)
        with ThreadPoolExecutor(1) as executor:
            errors.append(executor.submit(train, tmp_path, models="bias", seed=1, overwrite=True).exception())
            errors.append(executor.submit(delete_run, tmp_path).exception())

    monkeypatch.setattr(pipeline, "write_model_stage", write_and_start_other_jobs)
    locked_run = train(tmp_path, models="bias,ease")
    assert [(type(error), "Another job" in str(error)) for error in errors] == [(UserError, True)] * 4
    pd.testing.assert_frame_equal(locked_run.recommend(model="ease"), run.recommend(model="ease"))


@pytest.mark.parametrize("damage", ["truncate", "flip_bit", "delete"])
def test_train_rebuilds_corrupt_stage(run, run_copy, train, damage):
    path = run_copy.loaded.get_stage_directory("ease") / "fitted.safetensors"
    content = path.read_bytes()
    if damage == "truncate":
        path.write_bytes(content[:99])
    elif damage == "flip_bit":
        path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    else:
        shutil.rmtree(path.parent)
    with pytest.raises(UserError, match=r"damaged.*'ease'") as error:
        recsys.load(run_copy.path).recommend(model="ease")
    assert error.value.remedy.action == "retrain"
    pd.testing.assert_frame_equal(train(run_copy.path).recommend(model="ease"), run.recommend(model="ease"))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot create the directory")
def test_train_resumes_existing_run_when_name_is_reserved(run, train, tmp_path):
    assert train(shutil.copytree(run.path, tmp_path / "aux"), models="bias").model_names == run.model_names


def test_train_suggests_sampling_when_memory_runs_out(tmp_path):
    with patch("recsys.training.request.read_reviews", side_effect=MemoryError), pytest.raises(UserError) as error:
        recsys.train("reviews.csv", tmp_path / "run")
    assert error.value.remedy.option == "sample"


def test_train_names_other_reviews_when_split_differs_too(train, sample, run_copy):
    with pytest.raises(UserError, match="made with other reviews"):
        train(run_copy.path, sample.reviews.head(100), split="random")
