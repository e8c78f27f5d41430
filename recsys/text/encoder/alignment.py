"""An encoder's tokens of some texts, as flat arrays, and their alignment with words."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn import functional

from recsys.core import ragged
from recsys.core.device import to_device
from recsys.text.segmentation import Span, find_word_spans

MAX_TOKENS = 512


def _unzip_spans(spans: Iterable[Span]) -> tuple[np.ndarray, np.ndarray]:
    """Return the start offsets and the end offsets of N spans, each of shape (N,)."""
    bounds = np.fromiter(chain.from_iterable(spans), np.int64)
    return bounds[::2], bounds[1::2]


class TokenizedTexts:
    """N texts, each truncated to the encoder's maximum length, with T tokens in all.

    Attributes:
        token_ids: The concatenated token ids, special tokens included, shape (T,).
        token_counts: The number of tokens of each text, shape (N,).
        token_offsets: The index of each text's first token, shape (N,).
    """

    def __init__(self, tokenizer: Any, texts: Sequence[str]) -> None:
        backend = tokenizer.backend_tokenizer  # the Python wrapper's lists take longer to build than a GPU to encode
        backend.no_padding()
        backend.enable_truncation(min(MAX_TOKENS, tokenizer.model_max_length))
        self._texts = texts
        self._encodings = backend.encode_batch(list(texts))
        self.token_ids = np.fromiter(chain.from_iterable(encoding.ids for encoding in self._encodings), np.int64)
        self.token_counts = np.fromiter(map(len, self._encodings), np.int64)
        self.token_offsets = ragged.compute_offsets(self.token_counts)[:-1]

    def pool_words(self, token_states: Tensor) -> tuple[Tensor, np.ndarray]:
        """Average the states of the tokens that overlap each word. A word that was truncated away gets zeros.

        Args:
            token_states: Shape (T, D).

        Returns:
            The word vectors, shape (word_count, D), and the index of each text's first word, shape (N,).
        """
        # All character offsets refer to the texts joined by newlines.
        text_starts = ragged.compute_offsets([len(text) + 1 for text in self._texts])[:-1]
        word_starts, word_ends = _unzip_spans(find_word_spans("\n".join(self._texts)))
        token_starts, token_ends = _unzip_spans(chain.from_iterable(encoding.offsets for encoding in self._encodings))
        token_shifts = text_starts.repeat(self.token_counts)
        token_starts, token_ends = token_starts + token_shifts, token_ends + token_shifts

        text_token_indices = np.flatnonzero(token_starts < token_ends)  # special tokens span no characters
        first_overlaps = np.searchsorted(token_ends[text_token_indices], word_starts, "right")
        overlap_counts = np.searchsorted(token_starts[text_token_indices], word_ends) - first_overlaps
        overlap_indices = text_token_indices[ragged.concatenate_ranges(first_overlaps, overlap_counts)]
        word_vectors = functional.embedding_bag(
            to_device(overlap_indices, token_states.device),
            token_states,
            to_device(ragged.compute_offsets(overlap_counts)[:-1], token_states.device),
            mode="mean",
        )
        return word_vectors, np.searchsorted(word_starts, text_starts)
