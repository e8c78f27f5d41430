"""Sent2vec word vectors (DLUR's Eq. 3): each word is predicted from the mean of the rest of its sentence."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recsys.core import ragged
from recsys.core.progress import create_progress_bar
from recsys.text.corpus import Corpus

EPOCH_COUNT = 5
NEGATIVE_COUNT = 10
SUBSAMPLING_THRESHOLD = 1e-4  # a word above this relative frequency is a target less often
MAX_BATCH_SENTENCES = 512
MAX_EPOCH_SENTENCES = 200_000  # with more, each epoch draws a new sample, since a step updates the whole vocabulary
LEARNING_RATE = 0.02


def _compute_loss(
    source_embeddings: Tensor,
    target_embeddings: Tensor,
    word_ids: np.ndarray,
    sentence_lengths: np.ndarray,
    target_mask: np.ndarray,
    negative_ids: np.ndarray,
) -> Tensor:
    """Return the negative-sampling loss of one batch, summed over its T target words.

    Args:
        source_embeddings: The vectors of words as context, shape (V, D).
        target_embeddings: The vectors of words as targets, shape (V, D).
        word_ids: The concatenated words of B sentences, shape (W,).
        sentence_lengths: The word count of each sentence, at least 2, shape (B,).
        target_mask: True for each word that is predicted, shape (W,).
        negative_ids: The negative samples of each target, shape (T, NEGATIVE_COUNT).
    """
    batch_indices = np.repeat(np.arange(len(sentence_lengths)), sentence_lengths)[target_mask]
    candidate_ids = torch.from_numpy(np.column_stack([word_ids[target_mask], negative_ids]))  # the target is column 0

    offsets = torch.from_numpy(ragged.compute_offsets(sentence_lengths)[:-1])
    sentence_sums = functional.embedding_bag(torch.from_numpy(word_ids), source_embeddings, offsets, mode="sum")
    context_sums = sentence_sums.index_select(0, torch.from_numpy(batch_indices))
    context_sums = context_sums - functional.embedding(candidate_ids[:, 0], source_embeddings)
    contexts = context_sums / torch.from_numpy(sentence_lengths[batch_indices, None] - 1)
    scores = (functional.embedding(candidate_ids, target_embeddings) * contexts[:, None]).sum(-1)
    return functional.softplus(-scores[:, 0]).sum() + functional.softplus(scores[:, 1:]).sum()


def fit_sent2vec(corpus: Corpus, train_indices: np.ndarray, embedding_size: int) -> Tensor:
    """Fit sent2vec with a fixed seed.

    Args:
        corpus: The run's reviews.
        train_indices: The reviews to fit on, shape (N,).
        embedding_size: The length of each vector.

    Returns:
        The source embeddings, shape (vocabulary_size, embedding_size).
    """
    rng = np.random.default_rng(0)
    sentence_indices = corpus.get_review_sentences(train_indices)
    sentence_indices = sentence_indices[corpus.word_counts[sentence_indices] > 1]
    frequencies = np.bincount(corpus.get_sentence_words(sentence_indices), minlength=len(corpus.vocabulary)) + 1
    subsampling_ratios = SUBSAMPLING_THRESHOLD * frequencies.sum() / frequencies
    target_probabilities = np.sqrt(subsampling_ratios) + subsampling_ratios
    cumulative_negative_weights = np.cumsum(np.sqrt(frequencies))

    batch_size = min(MAX_BATCH_SENTENCES, 16 + len(sentence_indices) // 64)  # a small corpus still gets many steps
    initial_embeddings = rng.normal(0, 0.01, (len(frequencies), embedding_size)).astype(np.float32)
    source_embeddings = nn.Parameter(torch.from_numpy(initial_embeddings))
    target_embeddings = nn.Parameter(torch.zeros_like(source_embeddings))
    optimizer = torch.optim.Adam([source_embeddings, target_embeddings], lr=LEARNING_RATE, fused=True)
    with create_progress_bar("word vectors", EPOCH_COUNT, "epoch") as progress_bar:
        for epoch in range(EPOCH_COUNT):
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - epoch / EPOCH_COUNT)
            for batch in ragged.iterate_chunks(rng.permutation(sentence_indices)[:MAX_EPOCH_SENTENCES], batch_size):
                word_ids = corpus.get_sentence_words(batch).astype(np.int64)
                target_mask = rng.random(len(word_ids)) < target_probabilities[word_ids]
                draws = rng.random((target_mask.sum(), NEGATIVE_COUNT)) * cumulative_negative_weights[-1]
                negative_ids = np.searchsorted(cumulative_negative_weights, draws)
                loss = _compute_loss(
                    source_embeddings, target_embeddings, word_ids, corpus.word_counts[batch], target_mask, negative_ids
                )
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            progress_bar.update()
    return source_embeddings.detach()
