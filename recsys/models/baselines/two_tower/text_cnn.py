"""The text CNN of DeepCoNN, NARRE, SAFMR and SSG, and the grouping of a side's sentences into reviews."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recsys.core import ragged
from recsys.core.device import to_device
from recsys.core.ragged import PADDING_INDEX
from recsys.nn.masking import gather_positions
from recsys.text.corpus import Corpus

KERNEL_SIZE = 3
LENGTH_BUCKETS = (8, 14, 22, 32)  # sentences of similar length are padded together


def _pad_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return N ranges as shape (N, max length). Each repeats its last value, which does not change a maximum."""
    return starts[:, None] + np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)


def _max_pool(values: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """For `labels` (N, L) and their `values` (N * L, filters), return the maxima over L and their labels."""
    image = values.unflatten(0, (-1, 1, labels.shape[1])).permute(0, 3, 1, 2)  # max_pool2d is far faster than `max`
    maxima, indices = functional.max_pool2d(image, (1, labels.shape[1]), return_indices=True)
    return maxima.flatten(1), labels.gather(1, indices.flatten(1))


def _find_sentence_maxima(table: Tensor, windows: Tensor, lengths: np.ndarray) -> tuple[Tensor, Tensor]:
    """Return each filter's maximum response and its window, (sentences, filters), for ascending `lengths`."""
    starts, results = ragged.compute_offsets(lengths), []
    for bucket in np.split(np.arange(len(lengths)), np.searchsorted(lengths, LENGTH_BUCKETS, "right")):
        if len(bucket):
            window_indices = to_device(_pad_ranges(starts[bucket], lengths[bucket]), table.device)
            responses = functional.embedding_bag(windows.index_select(0, window_indices.flatten()), table, mode="sum")
            results.append(_max_pool(responses, window_indices))
    maxima, best_windows = map(torch.cat, zip(*results, strict=True))
    return maxima, best_windows


class TextCNN(nn.Module):
    """A convolution over each sentence's words, and the maximum over a text. No window spans two sentences.

    Unlike Conv1d, it filters each distinct word once, and differentiates only the windows that attain a maximum.
    """

    def __init__(self, word_size: int, filter_count: int) -> None:
        super().__init__()
        self.filters = nn.Linear(word_size, KERNEL_SIZE * filter_count, bias=False)
        self.bias = nn.Parameter(torch.zeros(filter_count))

    def _build_response_table(
        self, word_vectors: Tensor, corpus: Corpus, sentence_indices: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        """Return a table (rows, filters), and for each word the KERNEL_SIZE rows whose sum is its window's response."""
        offsets = ragged.compute_offsets(corpus.word_counts[sentence_indices])
        words, device = corpus.get_sentence_words(sentence_indices), word_vectors.device
        is_used = np.bincount(words, minlength=len(word_vectors)) > 0
        used_vectors = word_vectors.index_select(0, to_device(np.flatnonzero(is_used), device))
        table = self.filters(functional.pad(used_vectors, (0, 0, 1, 0)))  # a zero vector, for beyond a sentence's ends
        rows = (KERNEL_SIZE * is_used.cumsum())[words]
        previous_rows, next_rows = np.roll(rows, 1), np.roll(rows, -1)
        previous_rows[offsets[:-1]] = 0
        next_rows[offsets[1:] - 1] = 0
        windows = np.column_stack([previous_rows, rows + 1, next_rows + 2])
        return table.view(-1, len(self.bias)), to_device(windows, device)

    def forward(self, word_vectors: Tensor, corpus: Corpus, texts: np.ndarray) -> Tensor:
        """Encode `texts`, which are padded sentence indices (..., S), to (..., filters). An empty text gets zeros."""
        mask, filter_count, device = texts >= 0, len(self.bias), self.bias.device
        if not mask.any():  # the bias keeps the result differentiable
            return self.bias.new_zeros(*texts.shape[:-1], filter_count) + 0 * self.bias
        sentence_indices, inverse = np.unique(texts[mask], return_inverse=True)
        length_order = np.argsort(corpus.word_counts[sentence_indices], kind="stable")
        sentence_indices = sentence_indices[length_order]
        table, windows = self._build_response_table(word_vectors, corpus, sentence_indices)
        maxima, best_windows = _find_sentence_maxima(table.detach(), windows, corpus.word_counts[sentence_indices])

        sentence_counts = mask.sum(-1).ravel()
        text_indices = np.flatnonzero(sentence_counts)
        slots = _pad_ranges(ragged.compute_offsets(sentence_counts)[text_indices], sentence_counts[text_indices])
        text_sentences = to_device(length_order.argsort()[inverse][slots], device)
        _, best_sentences = _max_pool(maxima.index_select(0, text_sentences.flatten()), text_sentences)
        best_windows = best_windows.gather(0, best_sentences)

        rows = windows.index_select(0, best_windows.flatten()).view(len(best_windows), -1, KERNEL_SIZE).mT.flatten(0, 1)
        features = (table.gather(0, rows).unflatten(0, (-1, KERNEL_SIZE)).sum(1) + self.bias).relu()
        padded = features.new_zeros(len(sentence_counts), filter_count)
        return padded.index_copy(0, to_device(text_indices, device), features).unflatten(0, texts.shape[:-1])


class ReviewDocuments:
    """The sentences of B documents (B, S), grouped into R reviews each: the latest first, padded at the end only.

    Attributes:
        review_indices: Shape (B, R).
        sentence_indices: Shape (B, R, sentences a review).
    """

    def __init__(self, corpus: Corpus, documents: np.ndarray) -> None:
        batch_indices, slots = np.nonzero(documents >= 0)
        sentence_indices = documents[batch_indices, slots]
        review_indices = corpus.sentence_review_indices[sentence_indices]
        is_review_start = (np.diff(batch_indices, prepend=-1) != 0) | (np.diff(review_indices, prepend=-1) != 0)
        review_counts = np.bincount(batch_indices[is_review_start], minlength=len(documents))
        sentence_counts = np.bincount(is_review_start.cumsum() - 1)
        self.review_indices = ragged.pad_sequences(review_indices[is_review_start], review_counts)
        review_sentences = ragged.pad_sequences(sentence_indices, sentence_counts)
        self.sentence_indices = np.full((*self.review_indices.shape, review_sentences.shape[1]), PADDING_INDEX)
        self.sentence_indices[self.review_indices >= 0] = review_sentences

        review_positions = ragged.concatenate_ranges(np.zeros_like(review_counts), review_counts)
        self._slot_reviews, self._slot_fractions = np.zeros(documents.shape, int), np.zeros(documents.shape, "f4")
        self._slot_reviews[batch_indices, slots] = np.repeat(review_positions, sentence_counts)
        self._slot_fractions[batch_indices, slots] = np.repeat(1 / sentence_counts, sentence_counts)

    def distribute_attention(self, review_attention: Tensor) -> Tensor:
        """Split each of `review_attention` (B, R) equally among the review's sentences. Return shape (B, S)."""
        device = review_attention.device
        attention = gather_positions(review_attention, to_device(self._slot_reviews, device))
        return attention * to_device(self._slot_fractions, device)
