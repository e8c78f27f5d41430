"""The encoder's vectors for a run's text, cached in shards by content, so that no sentence is encoded twice.

A shard holds three arrays: `keys`, the content key of each of its N texts; `starts`, N + 1 offsets into `vectors`;
and `vectors`, float16 of shape (row_count, width).
"""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors import SafetensorError, safe_open

from recsys.core import ragged
from recsys.core.device import select_device
from recsys.core.errors import WriteError
from recsys.core.io import compute_fingerprint
from recsys.core.paths import get_cache_directory
from recsys.core.progress import create_progress_bar
from recsys.parallel.dask import Cluster, SerializedDirectory
from recsys.parallel.executor import InProcessExecutor, iterate_completed
from recsys.text import cache
from recsys.text.cache import Arrays, CacheContext
from recsys.text.corpus import build_key_index, compute_content_keys, find_key_indices
from recsys.text.encoder.files import find_local_directory
from recsys.text.encoder.transformer import Encoder

SHARD_CHARACTERS = 200_000  # a killed job loses at most this much encoding
GPU_SHARD_CHARACTERS = 2_000_000


def pack_local_encoder(name: str, revision: str) -> SerializedDirectory | None:
    """Return a local encoder's files, to send to workers. None for a hub encoder, which workers download."""
    directory = find_local_directory(name, revision)
    return SerializedDirectory(directory, directory.iterdir()) if directory else None


def _encode_shard(encoder: Encoder, texts: list[str]) -> Arrays:
    vectors = encoder.encode(texts)
    offsets = ragged.compute_offsets([len(text_vectors) for text_vectors in vectors])
    return {"keys": compute_content_keys(texts), "starts": offsets, "vectors": np.concatenate(vectors)}


def _encode_shard_on_worker(encoder: Encoder, encoder_files: SerializedDirectory | None, texts: list[str]) -> Arrays:
    if encoder_files:
        encoder.name = str(encoder_files.path)
    encoder.device = select_device(None)
    return _encode_shard(encoder, texts)


def _split_into_shards(texts: Sequence[str], text_indices: np.ndarray, shard_characters: int) -> list[np.ndarray]:
    """Split `text_indices` into shards of about `shard_characters`. Texts of similar length make full batches."""
    text_lengths = np.array([len(texts[index]) for index in text_indices])
    order = np.argsort(text_lengths, kind="stable")
    shard_indices = np.cumsum(text_lengths[order]) // shard_characters
    return np.split(text_indices[order], np.flatnonzero(np.diff(shard_indices)) + 1)


def _encode_shards(
    encoder: Encoder, texts: Sequence[str], text_indices: np.ndarray, cluster: Cluster | None
) -> Iterator[Arrays]:
    """Encode the texts at `text_indices`, and yield each shard as it is completed."""
    if not len(text_indices):
        return
    shard_characters = GPU_SHARD_CHARACTERS if encoder.device.type == "cuda" else SHARD_CHARACTERS
    shards = _split_into_shards(texts, text_indices, shard_characters)
    shard_texts = ([texts[index] for index in shard] for shard in shards)
    if cluster:
        encode_shard = partial(_encode_shard_on_worker, encoder, pack_local_encoder(encoder.name, encoder.revision))
        max_pending = 2 * cluster.thread_count  # one queued shard for each thread, so that no worker idles
        results = iterate_completed(cluster, encode_shard, shard_texts, max_pending)
    else:
        encoder.prepare()  # so that a download does not count as encoding time
        results = iterate_completed(InProcessExecutor(), partial(_encode_shard, encoder), shard_texts, 1)
    with create_progress_bar("encoding", len(shards), "shard") as progress_bar:
        for _, shard in results:
            yield shard
            progress_bar.update()


def _read_shards(directory: Path, key_index: pd.Series, cache_context: CacheContext) -> Iterator[Arrays]:
    """Yield the intact shards that hold any key of `key_index`."""
    for path in sorted(directory.glob("[!.]*.safetensors")):
        try:
            with safe_open(path, "numpy") as file:
                if (find_key_indices(key_index, file.get_tensor("keys")) < 0).all():
                    continue
        except (OSError, SafetensorError):
            pass  # read_entry deletes it if it is corrupt
        if shard := cache.read_entry(path, cache_context):
            yield shard


class _VectorTable:
    """The vectors of all texts in a temporary, memory-mapped file. It is filled shard by shard."""

    def __init__(self, texts: Sequence[str], row_counts: np.ndarray) -> None:
        self._keys = compute_content_keys(texts)
        self.key_index = build_key_index(self._keys)
        self._row_counts = row_counts
        self._offsets = ragged.compute_offsets(row_counts)
        self._is_filled = np.zeros(len(texts), bool)
        self._vectors = np.empty(0)

    def find_missing_texts(self) -> np.ndarray:
        """Return the index of the first occurrence of each distinct text that has no vectors yet."""
        text_indices = self.key_index.to_numpy()
        return text_indices[~self._is_filled[text_indices]]

    def _reserve_disk_space(self, width: int) -> None:
        """Check for each shard: a write to a mapped file on a full disk kills the process, and new shards use space."""
        directory = get_cache_directory()
        required_bytes = np.dtype(np.float16).itemsize * width * self._row_counts.sum(where=~self._is_filled)
        with cache.translate_write_errors():
            directory.mkdir(parents=True, exist_ok=True)
            free_bytes = shutil.disk_usage(directory).free
        if required_bytes > free_bytes:
            raise WriteError(
                f"Training needs {required_bytes / 1e9:.1f} GB free in {directory}. Make room, or set REVIEWLENS_CACHE."
            )
        if not self._vectors.size:
            with cache.translate_write_errors(), tempfile.TemporaryFile(dir=directory) as file:
                self._vectors = np.memmap(file, np.float16, "w+", shape=(self._offsets[-1], width))

    def _copy_vectors(self, text_indices: np.ndarray, source: np.ndarray, source_offsets: np.ndarray) -> None:
        row_counts = self._row_counts[text_indices]
        target_rows = ragged.concatenate_ranges(self._offsets[text_indices], row_counts)
        self._vectors[target_rows] = source[ragged.concatenate_ranges(source_offsets, row_counts)]
        self._is_filled[text_indices] = True

    def add_shard(self, shard: Arrays) -> None:
        self._reserve_disk_space(shard["vectors"].shape[1])
        text_indices = find_key_indices(self.key_index, shard["keys"])
        is_requested = text_indices >= 0
        self._copy_vectors(text_indices[is_requested], shard["vectors"], shard["starts"][:-1][is_requested])

    def fill_duplicates(self) -> np.ndarray:
        """Copy the vectors of each repeated text from its first occurrence, and return the whole table."""
        duplicate_indices = np.flatnonzero(~self._is_filled)
        first_indices = find_key_indices(self.key_index, self._keys[duplicate_indices])
        self._copy_vectors(duplicate_indices, self._vectors, self._offsets[first_indices])
        return np.asarray(self._vectors)


def encode_cached(
    encoder: Encoder, texts: Sequence[str], row_counts: np.ndarray, cache_context: CacheContext
) -> np.ndarray:
    """Return the vectors of `texts`, encoding only those that the cache lacks.

    Args:
        encoder: If its `cache_key` is None, every distinct text is encoded and nothing is cached.
        texts: N sentences or reviews.
        row_counts: The number of vectors of each text, shape (N,): its word count, or 1 if the unit is "review".
        cache_context: For whom the shards are recorded, and the cluster that encodes them, if any.

    Returns:
        A memory-mapped float16 array, in the order of `texts`, shape (row_counts.sum(), width).
    """
    cache.get_size_limit()  # so that an invalid limit is reported before the work
    table = _VectorTable(texts, row_counts)
    directory = None
    if encoder.cache_key:
        directory = get_cache_directory() / cache.ENCODINGS_DIRECTORY / encoder.cache_key
        for shard in _read_shards(directory, table.key_index, cache_context):
            table.add_shard(shard)
    for shard in _encode_shards(encoder, texts, table.find_missing_texts(), cache_context.cluster):
        table.add_shard(shard)
        if directory:
            path = directory / f"{compute_fingerprint(shard['keys'].tolist())}.safetensors"
            cache.write_entry(path, shard, cache_context)
    vectors = table.fill_duplicates()
    cache.evict_entries(cache_context)
    return vectors
