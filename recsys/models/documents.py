"""The conversions between documents of sentence indices and the tensors of interactive_attention.py.

Shapes: G groups of A users and N items, S sentences a document, V vocabulary entries.
"""

import numpy as np
import torch
from torch import Tensor

from recsys.core import ragged
from recsys.core.device import to_device
from recsys.models.base import ModelOutput
from recsys.models.inputs import RunContext
from recsys.models.interactive_attention import DocumentBatch, TextMatch, WordBags
from recsys.text.corpus import Corpus

SIF_SMOOTHING = 1e-3  # a word with this relative frequency has half the weight of a rare one
LENGTH_BUCKETS = (12, 20, 30)  # sentences of similar length are padded together


def compute_sif_weights(context: RunContext) -> Tensor:
    """Return the smooth inverse frequency (Arora et al. 2017) of each word in the training text, shape (V,).

    Without these weights, "the" has the highest affinity with every document.
    """
    words, _ = context.corpus.get_review_words(context.data.train_indices)
    counts = torch.from_numpy(words).bincount(minlength=len(context.corpus.vocabulary))
    return (SIF_SMOOTHING / (SIF_SMOOTHING + counts.double() / max(1, len(words)))).float()


def collate_documents(
    context: RunContext, user_documents: np.ndarray, item_documents: np.ndarray, attention_prior: Tensor | None = None
) -> DocumentBatch:
    """Convert padded sentence indices, of users (G, A, S) and of items (G, N, S), to tensors on the device."""
    corpus = context.corpus
    sentence_indices = np.unique(np.concatenate([user_documents.ravel(), item_documents.ravel()]))
    lengths = ragged.take_padded(corpus.word_counts, sentence_indices, 0)
    words = corpus.get_sentence_words(sentence_indices[sentence_indices >= 0])
    buckets = np.searchsorted(LENGTH_BUCKETS, lengths)
    bucket_indices = (np.flatnonzero(buckets == bucket) for bucket in np.unique(buckets))
    return DocumentBatch(
        word_indices=context.to_device(ragged.pad_sequences(words, lengths, 0)),
        word_mask=context.to_device(ragged.build_length_mask(lengths)),
        length_buckets=[(context.to_device(indices), max(1, lengths[indices].max())) for indices in bucket_indices],
        user_sentences=context.to_device(np.searchsorted(sentence_indices, user_documents)),
        item_sentences=context.to_device(np.searchsorted(sentence_indices, item_documents)),
        attention_prior=attention_prior,
    )


def collate_word_bags(corpus: Corpus, documents: np.ndarray, device: torch.device) -> WordBags:
    """Convert padded sentence indices, shape (..., S), to each document's words on `device`."""
    lengths = ragged.take_padded(corpus.word_counts, documents, 0).sum(-1)
    offsets = ragged.compute_offsets(lengths.ravel())[:-1].reshape(lengths.shape)
    return WordBags(to_device(corpus.get_sentence_words(documents[documents >= 0]), device), to_device(offsets, device))


def build_match_output(score: Tensor, match: TextMatch, *, include_word_attention: bool) -> ModelOutput:
    """Return `score` (G,) with the attention of `match`, whose groups have one user and one item each."""
    return ModelOutput(
        score,
        sentence_attention=match.sentence_attention[:, 0, 0],
        word_attention=torch.stack(match.word_attention, dim=3)[:, 0, 0] if include_word_attention else None,
        interaction=match.interaction[:, 0, 0],
    )
