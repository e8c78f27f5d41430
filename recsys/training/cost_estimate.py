"""A rough estimate of a training's duration on a laptop's CPU, and of the disk space that it needs."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch

from recsys.core.config import Config
from recsys.models.features.cache import is_large_corpus
from recsys.models.registry import DEFAULT_RANKING_MODEL, MODELS
from recsys.runs.config_resolution import TOPICS_STAGE, resolve_configs
from recsys.text.encoder.transformer import WORD_VECTOR_SIZE, Encoder

STARTUP_SECONDS = 15  # importing the libraries
TRAIN_FRACTION = 0.8
FIT_SECONDS_ROW_COUNT = 10_000  # the number of training rows that `ModelSpec.fit_seconds` refers to

# Measured on two cores, on 930,000 words.
ENCODING_SECONDS_PER_WORD = 175 / 930_000
TOPIC_SECONDS_PER_WORD = 23 / 930_000
FLOAT32_SLOWDOWN = 3

# Measured on the demo.
BYTES_PER_ROW = 60
BYTES_PER_WORD = 8
TEXT_STATE_BYTES_PER_WORD = 7  # for each model that has an encoder
BYTES_PER_MODEL = 600_000
CACHE_BYTES_PER_WORD = 2 * WORD_VECTOR_SIZE  # float16

# The feature cache of a large corpus, measured on 600,000 synthetic reviews.
FEATURE_BYTES_PER_ROW = 400
FEATURE_BYTES_PER_WORD = 14


@dataclass(frozen=True)
class CostEstimate:
    seconds: dict[str, float]  # by step
    run_bytes: int
    cache_bytes: int  # the encoder's vectors, if none are cached yet
    has_default_sizes: bool  # whether the configs are the measured ones; larger models take longer

    @property
    def peak_bytes(self) -> int:
        """Training joins the cached vectors into a second, temporary file."""
        return self.run_bytes + 2 * self.cache_bytes


def _estimate_encoding_seconds(word_count: int) -> float:
    seconds = word_count * ENCODING_SECONDS_PER_WORD
    if Encoder("", "", "word", torch.device("cpu")).dtype == torch.float32:
        return seconds * FLOAT32_SLOWDOWN
    return seconds


def estimate_cost(row_count: int, word_count: int, configs: Mapping[str, Config]) -> CostEstimate:
    """Estimate a training on `row_count` reviews of `word_count` words in all. `resolve_configs` gives `configs`."""
    model_names = [name for name in configs if name != TOPICS_STAGE]
    encoder_model_count = sum(configs[name].encoder_name is not None for name in model_names)
    encoded_word_count = word_count if encoder_model_count else 0
    train_row_count = row_count * TRAIN_FRACTION

    topic_sample_fraction = min(1, configs[TOPICS_STAGE].model_dump()["documents"] / train_row_count)
    fit_seconds = sum(MODELS[name].fit_seconds for name in model_names)
    seconds = {
        "starting": STARTUP_SECONDS,
        "finding topics": word_count * topic_sample_fraction * TOPIC_SECONDS_PER_WORD,
        "encoding the text": _estimate_encoding_seconds(encoded_word_count),
        "training the models": fit_seconds * train_row_count / FIT_SECONDS_ROW_COUNT,
    }

    run_bytes = row_count * BYTES_PER_ROW + len(model_names) * BYTES_PER_MODEL
    run_bytes += word_count * (BYTES_PER_WORD + encoder_model_count * TEXT_STATE_BYTES_PER_WORD)
    if is_large_corpus(row_count, word_count) and DEFAULT_RANKING_MODEL in model_names:
        run_bytes += row_count * FEATURE_BYTES_PER_ROW + word_count * FEATURE_BYTES_PER_WORD
    return CostEstimate(
        seconds=seconds,
        run_bytes=run_bytes,
        cache_bytes=encoded_word_count * CACHE_BYTES_PER_WORD,
        has_default_sizes=dict(configs) == resolve_configs(model_names, "default", None, None, {}),
    )
