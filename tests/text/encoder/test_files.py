"""Encoders in a local directory: what counts as a change of revision, and moving the directory."""

import shutil

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file

import recsys
from recsys import UserError
from recsys.core.errors import Remedy
from recsys.core.io import compute_fingerprint, hash_file
from recsys.text.encoder.files import fetch_directory, find_revision
from recsys.text.encoder.transformer import get_shared_encoder

SETTINGS = {"hnner.epochs": 1, "topics.fewest": 4, "topics.most": 4, "topics.iterations": 5}


@pytest.fixture
def train_with_encoder(train, sample, tmp_path):
    def train_models(encoder, models, **options):
        reviews = sample.reviews.head(100)
        return train(tmp_path / "run", reviews, encoder=encoder, models=models, settings=SETTINGS, **options)

    return train_models


def negate_weights(directory):
    path = directory / "model.safetensors"
    save_file({name: -array for name, array in load_file(path).items()}, path)


def predict_custom_review(run_directory):
    get_shared_encoder.cache_clear()  # as in a new process
    pairs = pd.DataFrame({"user_id": ["user-0001"], "item_id": "item-0001", "text": "The tent is the lid."})
    return recsys.load(run_directory, device="cpu").predict(pairs).prediction[0]


def test_find_revision_is_unchanged_when_unrelated_files_are_added(encoder_copy):
    expected = find_revision(str(encoder_copy))
    for filename in (".DS_Store", "._model.safetensors", "Thumbs.db", "notes.txt"):
        (encoder_copy / filename).write_text(filename)
    assert find_revision(str(encoder_copy)) == expected


def test_find_revision_suggests_encoder_option_when_directory_is_missing(tmp_path):
    with pytest.raises(UserError, match="There is no encoder directory") as error:
        find_revision(str(tmp_path / "absent"))
    assert (error.value.remedy.action, error.value.remedy.option) == ("set_option", "encoder")


def test_encoder_is_rejected_when_weights_have_changed(encode_text, encoder_copy):
    revision = find_revision(str(encoder_copy))
    negate_weights(encoder_copy)
    with pytest.raises(UserError, match="has changed since training"):
        encode_text(encoder_copy, revision)


def test_fetch_directory_suggests_rerunning_study_when_revision_is_empty(encoder):
    with pytest.raises(UserError) as error:
        fetch_directory(str(encoder), "")
    assert error.value.remedy == Remedy("rerun_study")


@pytest.mark.slow
def test_format_1_revision_is_accepted_when_model_files_are_unchanged(
    encode_text, encoder_copy, encoder, train_with_encoder, monkeypatch
):
    for filename in ("README.md", ".gitattributes"):
        (encoder_copy / filename).write_text(filename)
    revision = compute_fingerprint([hash_file(path) for path in sorted(encoder_copy.iterdir())])
    with monkeypatch.context() as patch:
        patch.setattr("recsys.training.pipeline.find_revision", lambda _: revision)
        manifest = train_with_encoder(encoder_copy, "hnner").manifest
    assert manifest.encoders == {str(encoder_copy): revision}
    (encoder_copy / ".DS_Store").write_text("added later")
    assert np.array_equal(encode_text(encoder_copy, revision), encode_text(encoder))
    assert train_with_encoder(encoder_copy, "hnner").manifest == manifest


def test_run_predicts_and_resumes_when_encoder_has_moved(
    encoder_copy, train_with_encoder, tmp_path, monkeypatch, capsys
):
    run = train_with_encoder(encoder_copy, "hnner")
    expected = predict_custom_review(run.path)
    new_directory = encoder_copy.rename(tmp_path / "renamed")
    with pytest.raises(UserError, match=r"tiny is missing.*REVIEWLENS_ENCODERS"):
        predict_custom_review(run.path)
    assert train_with_encoder(new_directory, "hnner").manifest == run.manifest
    assert "hnner: already trained" in capsys.readouterr().err

    monkeypatch.setenv("REVIEWLENS_ENCODERS", str(new_directory))
    assert predict_custom_review(run.path) == expected
    monkeypatch.setenv("REVIEWLENS_CHECKPOINTS", str(tmp_path / "checkpoints"))
    shutil.move(new_directory, tmp_path / "checkpoints" / "_data" / "tiny")
    assert predict_custom_review(run.path) == expected


def test_train_retrains_retained_models_when_encoder_has_changed(encoder_copy, train_with_encoder):
    old_manifest = train_with_encoder(encoder_copy, "bias,hnner").manifest
    negate_weights(encoder_copy)
    with pytest.raises(UserError, match=r"another version of hnner or of its encoder.*retrains hnner\b"):
        train_with_encoder(encoder_copy, "hnner-i")
    new_manifest = train_with_encoder(encoder_copy, "hnner-i", overwrite=True).manifest
    assert new_manifest.encoders == {str(encoder_copy): find_revision(str(encoder_copy))}
    assert new_manifest.encoders != old_manifest.encoders
    assert new_manifest.configs["hnner"] == old_manifest.configs["hnner"]
    assert new_manifest.stages["hnner"] != old_manifest.stages["hnner"]
    assert new_manifest.stages["bias"] == old_manifest.stages["bias"]
    assert train_with_encoder(encoder_copy, "hnner").manifest.stages == new_manifest.stages
