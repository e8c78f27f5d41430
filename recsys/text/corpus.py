"""Texts as flat arrays of sentences and words.

Shapes: R texts (reviews), S sentences and W word occurrences in the whole corpus, and V vocabulary words.
"""

import hashlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, count
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from safetensors.numpy import save_file

from recsys.core import ragged
from recsys.core.io import read_arrays, read_json, write_json
from recsys.text.segmentation import find_sentence_spans, split_words

UNKNOWN_WORD_ID = 0
MIN_WORD_FREQUENCY = 2  # in the training texts, for a word to enter the vocabulary
ARRAYS_FILE = "corpus.safetensors"
VOCABULARY_FILE = "vocabulary.json"


def _hash_text(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=8).digest()


def compute_content_keys(texts: Iterable[str]) -> np.ndarray:
    """Return a 64-bit hash of each of N texts, as int64 of shape (N,)."""
    return np.frombuffer(b"".join(map(_hash_text, texts)), dtype="<i8").copy()


def build_key_index(keys: np.ndarray) -> pd.Series:
    """Return a map from each distinct content key to the index of its first occurrence in `keys`, shape (N,)."""
    distinct_keys, first_indices = np.unique(keys, return_index=True)
    return pd.Series(first_indices, index=distinct_keys)


def find_key_indices(key_index: pd.Series, keys: np.ndarray) -> np.ndarray:
    """Look up content keys.

    Args:
        key_index: The result of `build_key_index`.
        keys: Content keys, shape (N,).

    Returns:
        The index of each key, or -1 if `key_index` lacks it, shape (N,).
    """
    return key_index.reindex(keys, fill_value=-1).to_numpy()


@dataclass(frozen=True, eq=False, kw_only=True)
class Corpus:
    """Segmented texts. In a run's corpus, a text's index is its review index.

    Attributes:
        texts: A sequence of R strings.
        vocabulary: The id of each word, in the order of the ids.
        sentence_offsets: The index of each text's first sentence, followed by S, shape (R + 1,).
        sentence_spans: The start and end character offsets of each sentence in its text, shape (S, 2).
        sentence_keys: The content key of each sentence, shape (S,).
        word_offsets: The index of each sentence's first word, followed by W, shape (S + 1,).
        word_ids: The vocabulary id of each word occurrence, shape (W,).
    """

    texts: Any
    vocabulary: dict[str, int]
    sentence_offsets: np.ndarray
    sentence_spans: np.ndarray
    sentence_keys: np.ndarray
    word_offsets: np.ndarray
    word_ids: np.ndarray

    @classmethod
    def build(cls, texts: Sequence[str], vocabulary: dict[str, int]) -> Self:
        """Segment `texts` with an existing vocabulary. Other words get UNKNOWN_WORD_ID."""
        return cls._segment_texts(texts, vocabulary, lambda word: vocabulary.get(word, UNKNOWN_WORD_ID))

    @classmethod
    def fit(cls, texts: Sequence[str], train_indices: np.ndarray) -> Self:
        """Segment all `texts`, and build the vocabulary from the training texts alone.

        Args:
            texts: R strings.
            train_indices: The indices of the training texts, shape (N,).
        """
        provisional_ids: dict[str, int] = defaultdict(count().__next__)  # every word, in order of appearance
        corpus = cls._segment_texts(texts, provisional_ids, provisional_ids.__getitem__)
        train_word_ids, _ = corpus.get_review_words(train_indices)
        frequencies = np.bincount(train_word_ids, minlength=len(provisional_ids))
        frequent_words = sorted(compress(provisional_ids, frequencies >= MIN_WORD_FREQUENCY))
        vocabulary = {word: word_id for word_id, word in enumerate(["", *frequent_words])}
        final_ids = np.array([vocabulary.get(word, UNKNOWN_WORD_ID) for word in provisional_ids], np.int32)
        return replace(corpus, vocabulary=vocabulary, word_ids=final_ids[corpus.word_ids])

    @classmethod
    def _segment_texts(
        cls, texts: Sequence[str], vocabulary: dict[str, int], get_word_id: Callable[[str], int]
    ) -> Self:
        # Packed arrays take a fraction of the memory of lists.
        sentence_offsets, word_offsets = array("q", [0]), array("q", [0])
        span_bounds, word_ids = array("i"), array("i")
        key_bytes = bytearray()
        for text in texts:
            for start, end in find_sentence_spans(text):
                span_bounds.extend((start, end))
                key_bytes += _hash_text(text[start:end])
                word_ids.extend(map(get_word_id, split_words(text[start:end])))
                word_offsets.append(len(word_ids))
            sentence_offsets.append(len(span_bounds) // 2)
        return cls(
            texts=texts,
            vocabulary=vocabulary,
            sentence_offsets=np.array(sentence_offsets),
            sentence_spans=np.array(span_bounds).reshape(-1, 2),
            sentence_keys=np.frombuffer(key_bytes, "<i8"),
            word_offsets=np.array(word_offsets),
            word_ids=np.array(word_ids),
        )

    @cached_property
    def sentence_counts(self) -> np.ndarray:
        """The number of sentences in each text, shape (R,)."""
        return np.diff(self.sentence_offsets)

    @cached_property
    def word_counts(self) -> np.ndarray:
        """The number of words in each sentence, shape (S,)."""
        return np.diff(self.word_offsets)

    @cached_property
    def text_lengths(self) -> np.ndarray:
        """The number of words in each text, shape (R,)."""
        return np.diff(self.word_offsets[self.sentence_offsets])

    @cached_property
    def sentence_review_indices(self) -> np.ndarray:
        """The index of each sentence's text, shape (S,)."""
        return np.repeat(np.arange(len(self.texts)), self.sentence_counts)

    @cached_property
    def key_index(self) -> pd.Series:
        """A map from content key to the first sentence with that key, for `find_key_indices`."""
        return build_key_index(self.sentence_keys)

    @cached_property
    def word_frequencies(self) -> np.ndarray:
        """The number of occurrences of each vocabulary word, in held-out texts too, shape (V,)."""
        return np.bincount(self.word_ids, minlength=len(self.vocabulary))

    def get_sentence_text(self, sentence_index: int | np.integer) -> str:
        start, end = self.sentence_spans[sentence_index]
        return str(self.texts[self.sentence_review_indices[sentence_index]][start:end])

    def get_review_sentences(self, review_indices: np.ndarray, max_sentences: int | None = None) -> np.ndarray:
        """Return the sentence indices of the reviews, concatenated in the order of `review_indices`.

        Args:
            review_indices: Shape (N,).
            max_sentences: If given, only this many sentences from the start of each review are returned.

        Returns:
            Shape (sentence_count,).
        """
        sentence_counts = self.sentence_counts[review_indices].clip(max=max_sentences)
        return ragged.concatenate_ranges(self.sentence_offsets[review_indices], sentence_counts)

    def build_documents(self, review_indices: np.ndarray, max_sentences: int | None = None) -> np.ndarray:
        """Return `get_review_sentences` with one row for each of N reviews, padded to shape (N, max_length)."""
        sentence_counts = self.sentence_counts[review_indices].clip(max=max_sentences)
        return ragged.pad_sequences(self.get_review_sentences(review_indices, max_sentences), sentence_counts)

    def get_word_indices(self, sentence_indices: np.ndarray) -> np.ndarray:
        """Return the concatenated positions, among the W word occurrences, of the words of N sentences.

        Args:
            sentence_indices: Shape (N,), without padding.

        Returns:
            Shape (word_count,).
        """
        return ragged.concatenate_ranges(self.word_offsets[sentence_indices], self.word_counts[sentence_indices])

    def get_sentence_words(self, sentence_indices: np.ndarray) -> np.ndarray:
        """Return the vocabulary ids at `get_word_indices`, shape (word_count,)."""
        return self.word_ids[self.get_word_indices(sentence_indices)]

    def get_text_word_ids(self, text_index: int) -> np.ndarray:
        """Return the vocabulary ids of one text's words, shape (word_count,)."""
        start, end = self.word_offsets[self.sentence_offsets[text_index : text_index + 2]]
        return self.word_ids[start:end]

    def get_review_words(self, review_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the words of the reviews in corpus order. For many reviews it is faster than `get_sentence_words`.

        Args:
            review_indices: Shape (N,), in any order.

        Returns:
            The vocabulary ids, shape (word_count,), and the word count of every text of the corpus, which is 0 outside
            `review_indices`, shape (R,).
        """
        text_mask = np.isin(np.arange(len(self.text_lengths)), review_indices)
        return self.word_ids[text_mask.repeat(self.text_lengths)], np.where(text_mask, self.text_lengths, 0)

    def save(self, directory: Path) -> None:
        """Write everything but `texts`. The array names are part of the run format."""
        arrays = {
            "first_sentence": self.sentence_offsets,
            "spans": self.sentence_spans,
            "keys": self.sentence_keys,
            "first_word": self.word_offsets,
            "words": self.word_ids,
        }
        save_file(arrays, directory / ARRAYS_FILE)
        write_json(directory / VOCABULARY_FILE, list(self.vocabulary))

    @classmethod
    def load(cls, directory: Path, texts: Any) -> Self:
        """Read what `save` wrote for the same `texts`."""
        arrays = read_arrays(directory / ARRAYS_FILE)
        return cls(
            texts=texts,
            vocabulary={word: word_id for word_id, word in enumerate(read_json(directory / VOCABULARY_FILE))},
            sentence_offsets=arrays["first_sentence"],
            sentence_spans=arrays["spans"],
            sentence_keys=arrays["keys"],
            word_offsets=arrays["first_word"],
            word_ids=arrays["words"],
        )
