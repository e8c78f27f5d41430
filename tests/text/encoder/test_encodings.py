import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from recsys.core.errors import WriteError
from recsys.text.encoder import encodings


def test_encode_cached_encodes_only_new_sentences(encode_with_cache, encoded_texts, sentences):
    expected = encode_with_cache(sentences[:2])
    vectors = encode_with_cache([sentences[2], *sentences[:2]])
    assert sorted(encoded_texts) == sorted(sentences[:3])
    assert np.array_equal(vectors[-len(expected) :], expected)


def test_encode_cached_encodes_duplicate_sentence_once(encode_with_cache, encoded_texts):
    vectors = encode_with_cache(["The lid leaks.", "The tent is light.", "The lid leaks."])
    assert sorted(encoded_texts) == ["The lid leaks.", "The tent is light."]
    assert np.array_equal(vectors[:3], vectors[-3:])


def test_encode_cached_keeps_text_order_when_split_into_shards(
    encode_with_cache, word_encoder, sentences, cache_directory, monkeypatch
):
    monkeypatch.setattr(encodings, "SHARD_CHARACTERS", 1)
    expected = np.concatenate(word_encoder.encode(sentences))
    np.testing.assert_allclose(encode_with_cache(sentences), expected, atol=5e-3)
    assert len(list(cache_directory.rglob("*.safetensors"))) == len(sentences)


def test_encode_cached_is_unaffected_when_another_process_deletes_shards(
    encode_with_cache, word_encoder, sentences, cache_directory, monkeypatch
):
    encode = word_encoder.encode
    expected = np.concatenate(encode(sentences))
    encode_with_cache(sentences[:1])

    def delete_shards_and_encode(texts):
        shutil.rmtree(cache_directory / "encodings")
        return encode(texts)

    monkeypatch.setattr(word_encoder, "encode", delete_shards_and_encode)
    np.testing.assert_allclose(encode_with_cache(sentences), expected, atol=5e-3)


def test_encode_cached_raises_write_error_when_disk_is_full(encode_with_cache, sentences, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(WriteError, match=r"^Training needs .* GB free in"):
        encode_with_cache(sentences)
