import errno
import os
import re
import shutil
import tempfile

import numpy as np
import pytest
import torch

from recsys import UserError
from recsys.core.io import hash_file
from recsys.core.paths import get_cache_directory
from recsys.runs.stages import write_stage
from recsys.text.cache import CacheContext, delete_cached_vectors
from recsys.text.corpus import Corpus
from recsys.text.embeddings.word_vectors import fit_word_vectors

pytestmark = pytest.mark.usefixtures("cache_directory")

TEXTS = ["The lid leaks.", "The tent leaks.", "The pole leaks."]


def list_cache_entries():
    return set(get_cache_directory().rglob("*.safetensors"))


def corrupt_file(path, relative_offset):
    content = bytearray(path.read_bytes())
    start = int(relative_offset * (len(content) - 64))
    content[start : start + 64] = bytes(64)
    path.write_bytes(content)


def fit_small_word_vectors(context=None):
    train_indices = np.arange(2 * len(TEXTS))
    return fit_word_vectors(Corpus.fit(TEXTS * 2, train_indices), train_indices, 16, context or CacheContext())


def test_encode_cached_encodes_again_when_shard_is_truncated(encode_with_cache, sentences):
    expected = encode_with_cache(sentences)
    (shard,) = list_cache_entries()
    shard.write_bytes(shard.read_bytes()[:200])
    assert np.array_equal(encode_with_cache(sentences), expected)


@pytest.mark.parametrize("relative_offset", [0, 0.04, 0.5, 1])
def test_encode_cached_encodes_again_when_shard_has_zeroed_bytes(
    encode_with_cache, encoded_texts, sentences, relative_offset
):
    expected = encode_with_cache(sentences)
    (shard,) = list_cache_entries()
    corrupt_file(shard, relative_offset)
    for _ in range(2):
        assert np.array_equal(encode_with_cache(sentences), expected)
    assert sorted(encoded_texts) == sorted(sentences * 2)


def test_word_vectors_are_fitted_again_when_entry_has_zeroed_bytes():
    expected = fit_small_word_vectors().clone()
    (entry,) = list_cache_entries()
    corrupt_file(entry, 0.9)
    assert torch.equal(fit_small_word_vectors(), expected)


def test_cache_evicts_least_recently_used_entries_when_over_limit(encode_with_cache, encoded_texts, monkeypatch):
    fit_small_word_vectors()
    (word_vectors_entry,) = list_cache_entries()
    os.utime(word_vectors_entry, (1, 1))
    for text in TEXTS[:2]:
        encode_with_cache([text])
    for shard in list_cache_entries() - {word_vectors_entry}:
        os.utime(shard, (2, 2))
    shard_bytes = max(entry.stat().st_size for entry in list_cache_entries())
    monkeypatch.setenv("REVIEWLENS_CACHE_GB", str((2 * shard_bytes + 1) / 1e9))
    for text in (TEXTS[0], TEXTS[2], TEXTS[0], TEXTS[2]):
        encode_with_cache([text])
    assert encoded_texts == TEXTS
    assert [entry.stat().st_size for entry in list_cache_entries()] == [shard_bytes] * 2


@pytest.mark.parametrize("size_limit", ["10 GB", "-1"])
def test_encode_cached_encodes_nothing_when_size_limit_is_invalid(
    encode_with_cache, encoded_texts, monkeypatch, size_limit
):
    monkeypatch.setenv("REVIEWLENS_CACHE_GB", size_limit)
    with pytest.raises(UserError, match=f"REVIEWLENS_CACHE_GB must be a number of gigabytes.*'{size_limit}'"):
        encode_with_cache(TEXTS)
    assert encoded_texts == []


def test_cache_keeps_entries_of_current_reviews_when_over_limit(
    encode_with_cache, encoded_texts, tmp_path, monkeypatch
):
    monkeypatch.setenv("REVIEWLENS_CACHE_GB", "0")
    for data_sha256, text in [("a", TEXTS[0]), ("a", TEXTS[0]), ("b", TEXTS[1])]:
        encode_with_cache([text], CacheContext(tmp_path / "run", data_sha256))
    assert encoded_texts == TEXTS[:2]
    assert len(list_cache_entries()) == 1


@pytest.mark.parametrize("is_cache_hit", [False, True])
@pytest.mark.parametrize(
    ("name", "data_sha256"),
    [("run", None), ("moved-run", "reviews"), ("reviews.csv", "reviews")],
    ids=["unfinished run", "moved run", "reviews file"],
)
def test_delete_cached_vectors_removes_used_and_unlogged_entries(
    encode_with_cache, tmp_path, name, data_sha256, is_cache_hit
):
    encode_with_cache(["Unrelated text."], CacheContext(tmp_path / "other-run", "other reviews"))
    unrelated_entries = list_cache_entries()
    encode_with_cache(["An entry that no log lists."])
    contexts = [CacheContext(tmp_path / "run", "reviews")]
    if is_cache_hit:
        contexts.insert(0, CacheContext(tmp_path / "earlier-run", "earlier reviews"))
    for context in contexts:
        encode_with_cache(TEXTS, context)
        fit_small_word_vectors(context)
    assert len(list_cache_entries()) == 4
    delete_cached_vectors(tmp_path / name, data_sha256)
    assert list_cache_entries() == unrelated_entries


def test_train_records_cache_entries_for_run_and_reviews_file(train, sample, cache_directory, tmp_path):
    reviews_path = tmp_path / "reviews.csv"
    sample.reviews.head(60).to_csv(reviews_path, index=False)
    run = train(tmp_path / "run", reviews_path, models="hnner,dlur", settings={"hnner.epochs": 1})
    entries = list_cache_entries()
    assert {entry.relative_to(cache_directory).parts[0] for entry in entries} == {"encodings", "words"}
    delete_cached_vectors(tmp_path / "other-run", "other reviews")
    assert list_cache_entries() == entries

    backup = shutil.copytree(cache_directory, tmp_path / "backup")
    for path, data_sha256 in [(run.path, None), (reviews_path, None), (tmp_path / "moved", hash_file(reviews_path))]:
        shutil.copytree(backup, cache_directory, dirs_exist_ok=True)
        delete_cached_vectors(path, data_sha256)
        assert list_cache_entries() == set()


@pytest.mark.parametrize("operation", ["encode", "read encodings", "fit word vectors"])
def test_write_error_names_cache_when_it_is_read_only(
    encode_with_cache, cache_directory, tmp_path, monkeypatch, operation
):
    def raise_permission_error(*_, **__):
        raise PermissionError(errno.EACCES, "Permission denied")

    if operation == "read encodings":
        encode_with_cache(TEXTS)
    monkeypatch.setattr(tempfile, "TemporaryFile", raise_permission_error)  # file modes do not stop root
    monkeypatch.setattr("recsys.text.cache.save_file", raise_permission_error)
    expected = f"^Cannot write to the cache in {re.escape(str(cache_directory))}: Permission denied. Set REVIEWLENS_CA"
    with pytest.raises(UserError, match=expected), write_stage(tmp_path / "run" / "stage"):
        if operation == "fit word vectors":
            fit_small_word_vectors()
        else:
            encode_with_cache(TEXTS)
