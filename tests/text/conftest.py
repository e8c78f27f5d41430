import numpy as np
import pytest
import torch

from recsys.text.cache import CacheContext
from recsys.text.encoder.encodings import encode_cached
from recsys.text.encoder.files import find_revision
from recsys.text.encoder.transformer import Encoder
from recsys.text.segmentation import split_words


@pytest.fixture
def sentences():
    return ["The lid leaks.", "It isn't 👍 at all, café <b>!", "The tent is light.", "x" * 5000 + " end"]


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    """An empty vector cache."""
    monkeypatch.setenv("REVIEWLENS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def build_encoder():
    """A function that builds a word-level CPU encoder from a directory or a hub name."""

    def build_word_encoder(name, revision=None):
        return Encoder(str(name), revision or find_revision(str(name)), "word", torch.device("cpu"))

    return build_word_encoder


@pytest.fixture
def word_encoder(build_encoder, encoder):
    return build_encoder(encoder)


@pytest.fixture
def encoded_texts(word_encoder, monkeypatch):
    """Every text that has been passed to `word_encoder.encode`."""
    calls, encode = [], word_encoder.encode

    def record_and_encode(texts):
        calls.extend(texts)
        return encode(texts)

    monkeypatch.setattr(word_encoder, "encode", record_and_encode)
    return calls


@pytest.fixture
def encode_with_cache(word_encoder, cache_directory):
    """`encode_cached` with `word_encoder`, on a cache that starts empty."""

    def encode_texts(texts, context=None):
        word_counts = np.array([len(split_words(text)) for text in texts])
        return encode_cached(word_encoder, texts, word_counts, context or CacheContext())

    return encode_texts
