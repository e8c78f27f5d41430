import numpy as np
import pytest
import torch

from recsys.models.registry import DEFAULT_MODELS
from recsys.runs.config_resolution import resolve_configs
from recsys.text.cache import CacheContext
from recsys.text.encoder.encodings import encode_cached
from recsys.text.encoder.files import find_revision
from recsys.text.encoder.transformer import WORD_VECTOR_SIZE, Encoder
from recsys.text.segmentation import split_words
from recsys.training.cost_estimate import estimate_cost


def estimate_training(row_count=10_000, word_count=1_000_000, models=DEFAULT_MODELS, preset="default"):
    return estimate_cost(row_count, word_count, resolve_configs(models, preset, None, None, {}))


def measure_directory_bytes(directory):
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


def test_run_bytes_are_near_size_of_demo(demo):
    word_count = int(demo.data.reviews.text.str.split().str.len().sum())
    estimate = estimate_training(len(demo.data.ratings), word_count, demo.model_names)
    assert 0.5 < estimate.run_bytes / measure_directory_bytes(demo.path / "stages") < 2


def test_cache_bytes_are_near_size_of_real_cache(sample, encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("REVIEWLENS_CACHE", str(tmp_path))
    texts = sorted(set(sample.reviews.text) - {""})[:60]
    word_counts = np.array([len(split_words(text)) for text in texts])
    word_encoder = Encoder(str(encoder), find_revision(str(encoder)), "word", torch.device("cpu"))
    vector_size = encode_cached(word_encoder, texts, word_counts, CacheContext()).shape[1]
    # The test encoder's vectors are narrower than a pretrained one's.
    expected_bytes = measure_directory_bytes(tmp_path) * WORD_VECTOR_SIZE / vector_size
    assert estimate_training(len(texts), word_counts.sum()).cache_bytes == pytest.approx(expected_bytes, rel=0.05)


@pytest.mark.parametrize("options", [{"models": ["bias", "dlur"]}, {"word_count": 0}])
def test_encoding_costs_nothing_without_encoder_or_text(options):
    estimate = estimate_training(**options)
    assert (estimate.cache_bytes, estimate.seconds["encoding the text"]) == (0, 0)


@pytest.mark.parametrize(("preset", "expected"), [("default", True), ("paper", False)])
def test_estimate_reports_whether_sizes_are_default(preset, expected):
    assert estimate_training(preset=preset).has_default_sizes is expected
