import numpy as np
import pytest

import recsys
from recsys.core.modes import REVIEW_GIVEN
from recsys.text.corpus import Corpus
from recsys.text.encoder.transformer import Encoder

SETTINGS = {"hnner.tuned_layers": 1, "hnner.tuning_learning_rate": 0.01}


@pytest.fixture(scope="module")
def tuned_run(train, sample, tmp_path_factory):
    """A run with a fine-tuned encoder, loaded from its files."""
    directory = tmp_path_factory.mktemp("tuned")
    run = train(directory, sample.reviews.head(200), models="hnner", preset="best", settings=SETTINGS)
    return recsys.load(run.path, device="cpu")


def encode_with_and_without_tuning(run):
    tuned = run.loaded.get_model("hnner").encoder
    pretrained = Encoder(tuned.name, tuned.revision, tuned.unit, tuned.device)
    return [encoder.encode(["A strong pole."])[0] for encoder in (tuned, pretrained)]


def test_finetuning_is_first_task(tuned_run):
    assert tuned_run.loaded.load_training_record("hnner")["curves"][0]["task"] == "encoder"


def test_checkpoint_restores_tuned_weights(tuned_run):
    assert not np.allclose(*encode_with_and_without_tuning(tuned_run), atol=1e-3)


def test_custom_text_uses_same_tuned_weights_as_stored_text(tuned_run):
    model, review = tuned_run.loaded.get_model("hnner"), tuned_run.data.reviews.query("text != ''").iloc[0]
    pairs = tuned_run.data.find_pairs([review.user_id], [review.item_id])
    # A no-break space makes the first sentence new to the run.
    custom_corpus = Corpus.build([review.text.replace(" ", "\xa0", 1)], model.context.corpus.vocabulary)
    expected = model.compute_scores(model.build_inputs(pairs, REVIEW_GIVEN))
    actual = model.compute_scores(model.build_inputs(pairs, REVIEW_GIVEN, custom_corpus))
    assert actual == pytest.approx(expected, abs=0.02)


def test_tuned_layers_change_encoder_and_bypass_cache_when_unit_is_review(train, sample, tmp_path, monkeypatch):
    monkeypatch.setenv("REVIEWLENS_CACHE", str(tmp_path / "cache"))
    settings = SETTINGS | {"hnner.unit": "review", "hnner.epochs": 1}
    run = train(tmp_path / "run", sample.reviews.head(120), models="hnner", settings=settings)
    assert run.loaded.load_training_record("hnner")["curves"][0]["task"] == "encoder"
    tuned_vector, pretrained_vector = encode_with_and_without_tuning(run)
    assert tuned_vector.shape == (1, 32)
    assert not np.allclose(tuned_vector, pretrained_vector, atol=1e-2)
    assert not list((tmp_path / "cache").rglob("*.safetensors"))
