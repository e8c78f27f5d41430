"""Word vectors of the training text, cached by content, so that every model and seed reuses one fit."""

import hashlib
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from recsys.core.io import compute_fingerprint
from recsys.core.paths import get_cache_directory
from recsys.text import cache
from recsys.text.corpus import Corpus
from recsys.text.embeddings.sent2vec import fit_sent2vec

EmbeddingMethod = Literal["sent2vec", "word2vec"]


def _fit_word2vec(corpus: Corpus, train_indices: np.ndarray, embedding_size: int) -> Tensor:
    from gensim.models import Word2Vec

    documents = [corpus.words_of(review_index).tolist() for review_index in train_indices]
    vectors = np.zeros((len(corpus.vocabulary), embedding_size), np.float32)
    if any(documents):
        model = Word2Vec(documents, vector_size=embedding_size, min_count=1, workers=1, seed=0, epochs=10)
        vectors[model.wv.index_to_key] = model.wv.vectors
    return torch.from_numpy(vectors)


def _hash_training_text(corpus: Corpus, train_indices: np.ndarray) -> str:
    sentence_indices = corpus.get_review_sentences(train_indices)
    word_ids, word_counts = corpus.get_sentence_words(sentence_indices), corpus.word_counts[sentence_indices]
    return hashlib.sha256(word_ids.tobytes() + word_counts.tobytes()).hexdigest()


def fit_word_vectors(
    corpus: Corpus,
    train_indices: np.ndarray,
    embedding_size: int,
    cache_context: cache.CacheContext,
    method: EmbeddingMethod = "sent2vec",
) -> Tensor:
    """Fit a vector for each vocabulary word, or load the vectors from the cache.

    Args:
        corpus: The run's reviews.
        train_indices: The reviews to fit on, shape (N,).
        embedding_size: The length of each vector.
        cache_context: The run and the reviews file for which the cache entry is recorded.
        method: The training objective.

    Returns:
        Centered vectors whose entries have unit variance, shape (vocabulary_size, embedding_size).
    """
    key = compute_fingerprint(
        _hash_training_text(corpus, train_indices), len(corpus.vocabulary), embedding_size, method
    )
    path = get_cache_directory() / cache.WORD_VECTORS_DIRECTORY / f"{key}.safetensors"
    if entry := cache.read_entry(path, cache_context):
        return torch.from_numpy(entry["vectors"])
    fit_vectors = fit_sent2vec if method == "sent2vec" else _fit_word2vec
    vectors = fit_vectors(corpus, train_indices, embedding_size)
    vectors = vectors - vectors.mean(0)
    vectors /= vectors.square().mean().sqrt().clamp(min=1e-6)
    cache.write_entry(path, {"vectors": vectors.numpy()}, cache_context)
    cache.evict_entries(cache_context)
    return vectors
