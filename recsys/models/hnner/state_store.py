"""The text inputs of HNNER's network, and what a trained model stores so that it needs no pretrained encoder.

The encoder's word vectors exist only during training. Afterwards the model keeps a few int8 values for each word of
the run, and runs the encoder only on custom text.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recsys.core import ragged
from recsys.core.device import build_segment_indices, convert_lookup_table, to_device
from recsys.core.modes import HISTORY_ONLY, REVIEW_GIVEN, Mode
from recsys.models.features.cache import FeatureCache, Tables
from recsys.models.features.ngram_ridge import Lexicon, fit_lexicon
from recsys.models.hnner.config import HnnerConfig
from recsys.models.hnner.text_encoders import ReviewBatch, ReviewEncoder, WordBatch, WordEncoder
from recsys.models.inputs import ModelInputs, RunContext
from recsys.models.state import Arrays, ArrayState, ModelArrays
from recsys.text.corpus import Corpus, build_key_index, compute_content_keys, find_key_indices
from recsys.text.encoder.encodings import encode_cached
from recsys.text.encoder.transformer import Encoder

STANDARDIZATION_SENTENCE_COUNT = 2000
WORD_BATCH_SIZE = 4096
MAX_INT8 = 127


class TextStore(ABC):
    """Builds the text batches of every mode."""

    def __init__(self, context: RunContext, encoder: Encoder) -> None:
        self._context, self._encoder = context, encoder

    @abstractmethod
    def encode_corpus(self) -> np.ndarray:
        """Return the pretrained encoder's vectors for the run's text, one row for each word or review."""

    @abstractmethod
    def prepare_training(self, mode: Mode, vectors: np.ndarray, residuals: np.ndarray) -> AbstractContextManager[None]:
        """Return the context in which the text encoder of `mode` is trained.

        Args:
            vectors: The result of `encode_corpus`.
            residuals: Each review's normalized rating minus its out-of-fold biases, shape (review_count,).
        """

    @abstractmethod
    def collate(self, inputs: ModelInputs) -> tuple[WordBatch | ReviewBatch, np.ndarray]:
        """Return the text batch, and the mask (B, D * S) of the slots that hold a vector."""

    @abstractmethod
    def export_arrays(self) -> ModelArrays: ...

    @abstractmethod
    def import_arrays(self, arrays: ModelArrays) -> None: ...


def _build_layout_tables(corpus: Corpus, sentence_indices: np.ndarray) -> Tables:
    codes, _ = pd.factorize(corpus.sentence_keys[sentence_indices])  # numbered in order of first appearance
    distinct_indices = sentence_indices[np.diff(np.maximum.accumulate(codes), prepend=-1) > 0]
    starts = np.zeros(len(corpus.sentence_keys), int)
    starts[sentence_indices] = ragged.compute_offsets(corpus.word_counts[distinct_indices])[codes]
    return {"sentences": distinct_indices, "starts": starts}


class _WordLayout:
    """The rows of a table that has one row for each word of each distinct sentence."""

    def __init__(self, corpus: Corpus, tables: Tables) -> None:
        self._word_counts = corpus.word_counts
        self.sentence_indices = tables["sentences"]  # the distinct sentences, in the table's order
        self.starts = tables["starts"]  # the first row of each sentence of the corpus

    def get_rows(self, sentence_indices: np.ndarray) -> np.ndarray:
        return ragged.concatenate_ranges(self.starts[sentence_indices], self._word_counts[sentence_indices])


def quantize_int8(values: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return `values` (N, C) as saturated int8 multiples of `scales` (C,)."""
    return (values / scales).round().clip(-MAX_INT8, MAX_INT8).astype("i1")


@dataclass(frozen=True)
class QuantizedWordStates:
    values: np.ndarray  # (words, 1 + state_size) int8, in the mode's layout
    scales: np.ndarray  # (1 + state_size,)

    def to_arrays(self, mode: Mode) -> Arrays:
        return {mode: self.values, f"{mode}.step": self.scales}

    @classmethod
    def from_arrays(cls, arrays: Arrays, mode: Mode) -> Self:
        return cls(arrays[mode], arrays[f"{mode}.step"])


@dataclass(frozen=True)
class _TrainingWords:
    """The inputs of a WordEncoder that is being trained, and so has no stored states yet."""

    encoder_vectors: Tensor  # (words, input_size), in the mode's layout
    lexicon_weights: np.ndarray | None  # for each word of the corpus; out of fold in training reviews


class WordStateStore(TextStore):
    """For word-level encoding. History-only mode covers only the first sentences of each training review."""

    def __init__(
        self,
        config: HnnerConfig,
        context: RunContext,
        encoder: Encoder,
        word_encoders: dict[Mode, WordEncoder],
        feature_cache: FeatureCache,
    ) -> None:
        super().__init__(context, encoder)
        self._config, self._word_encoders, self._feature_cache = config, word_encoders, feature_cache
        self._sources: dict[Mode, _TrainingWords | QuantizedWordStates] = {}
        self._lexicon: Lexicon | None = None  # for review-given mode
        self._custom_states: WeakKeyDictionary[Corpus, np.ndarray] = WeakKeyDictionary()  # likewise

    def _get_training_sentences(self, mode: Mode) -> np.ndarray:
        max_count = None if mode == REVIEW_GIVEN else self._config.sentences_per_review
        return self._context.corpus.get_review_sentences(self._context.data.train_indices, max_count)

    @cached_property
    def _corpus_layout(self) -> _WordLayout:
        corpus = self._context.corpus
        tables = self._feature_cache.get_tables(
            "sentences", lambda: _build_layout_tables(corpus, np.arange(len(corpus.sentence_keys)))
        )
        return _WordLayout(corpus, tables)

    @cached_property
    def _history_layout(self) -> _WordLayout:
        corpus = self._context.corpus
        tables = self._feature_cache.get_tables(
            "openings", lambda: _build_layout_tables(corpus, self._get_training_sentences(HISTORY_ONLY))
        )
        return _WordLayout(corpus, tables)

    def _get_layout(self, mode: Mode) -> _WordLayout:
        return self._corpus_layout if mode == REVIEW_GIVEN else self._history_layout

    def encode_corpus(self) -> np.ndarray:
        corpus, sentence_indices = self._context.corpus, self._corpus_layout.sentence_indices
        texts = list(map(corpus.get_sentence_text, sentence_indices))
        return encode_cached(self._encoder, texts, corpus.word_counts[sentence_indices], self._context.cache_context)

    def _build_training_words(self, mode: Mode, vectors: np.ndarray, residuals: np.ndarray) -> _TrainingWords:
        word_encoder, lexicon_weights = self._word_encoders[mode], None
        sample_sentences = self._get_training_sentences(REVIEW_GIVEN)[:STANDARDIZATION_SENTENCE_COUNT]
        sample = torch.from_numpy(vectors[self._corpus_layout.get_rows(sample_sentences)]).float()
        if mode == HISTORY_ONLY:
            centered = sample - sample.mean(0)
            components = torch.linalg.eigh(centered.T @ centered).eigenvectors[:, -word_encoder.hidden.in_features :]
            rows = self._corpus_layout.get_rows(self._history_layout.sentence_indices)
            batches = (torch.from_numpy(vectors[batch]) for batch in ragged.iterate_chunks(rows, WORD_BATCH_SIZE))
            vectors = torch.cat([(batch.float() @ components).half() for batch in batches]).numpy()
            sample = sample @ components
        elif self._config.lexicon:
            self._lexicon, lexicon_weights = fit_lexicon(self._context, residuals)
        word_encoder.fit_standardization(sample)
        return _TrainingWords(convert_lookup_table(vectors, self._context.device), lexicon_weights)

    @contextmanager
    def prepare_training(self, mode: Mode, vectors: np.ndarray, residuals: np.ndarray) -> Iterator[None]:
        training_words = self._sources[mode] = self._build_training_words(mode, vectors, residuals)
        yield
        states = self._compute_states(mode, training_words.encoder_vectors)
        # The scales depend on training text only, so that no held-out review changes another's score.
        training_rows = self._get_layout(mode).get_rows(self._get_training_sentences(mode))
        scales = np.abs(states[training_rows]).max(0).clip(min=1e-6) / MAX_INT8
        self._sources[mode] = QuantizedWordStates(quantize_int8(states, scales), scales)

    @torch.no_grad()
    def _compute_states(self, mode: Mode, vectors: np.ndarray | Tensor) -> np.ndarray:
        batches = map(self._context.to_device, torch.as_tensor(vectors).split(WORD_BATCH_SIZE))
        return torch.cat([self._word_encoders[mode].compute_word_states(batch) for batch in batches]).cpu().numpy()

    def _get_custom_states(self, corpus: Corpus, stored: QuantizedWordStates) -> np.ndarray:
        """Return the int8 states of every word of a custom `corpus`. Only sentences that the run lacks are encoded."""
        if corpus not in self._custom_states:
            run_indices = find_key_indices(self._context.corpus.key_index, corpus.sentence_keys)
            known_indices, new_indices = np.flatnonzero(run_indices >= 0), np.flatnonzero(run_indices < 0)
            values = np.empty((len(corpus.word_ids), stored.values.shape[1]), "i1")
            stored_rows = self._corpus_layout.get_rows(run_indices[known_indices])
            values[corpus.get_word_indices(known_indices)] = stored.values[stored_rows]
            if len(new_indices):
                vectors = self._encoder.encode_custom_text(list(map(corpus.get_sentence_text, new_indices)))
                states = self._compute_states(REVIEW_GIVEN, np.concatenate(vectors))
                values[corpus.get_word_indices(new_indices)] = quantize_int8(states, stored.scales)
            self._custom_states[corpus] = values
        return self._custom_states[corpus]

    def _gather_encoder_vectors(self, mode: Mode, table: Tensor, sentence_indices: np.ndarray) -> Tensor:
        word_counts = self._context.corpus.word_counts[sentence_indices]
        word_sentences, word_positions = build_segment_indices(word_counts, table.device)
        starts = to_device(self._get_layout(mode).starts[sentence_indices], table.device)
        return self._context.to_device(table.index_select(0, starts[word_sentences] + word_positions))

    def _gather_word_states(
        self, inputs: ModelInputs, stored: QuantizedWordStates, sentence_indices: np.ndarray
    ) -> Tensor:
        if inputs.corpus is self._context.corpus:
            values = stored.values[self._get_layout(inputs.mode).get_rows(sentence_indices)]
        else:
            values = self._get_custom_states(inputs.corpus, stored)[inputs.corpus.get_word_indices(sentence_indices)]
        return self._context.to_device(values * stored.scales)

    def collate(self, inputs: ModelInputs) -> tuple[WordBatch, np.ndarray]:
        context, corpus, source = self._context, inputs.corpus, self._sources[inputs.mode]
        slots = inputs.sentence_indices.reshape(len(inputs), -1)
        distinct_indices, first_slots, inverse = np.unique(slots, return_index=True, return_inverse=True)
        sentence_indices = distinct_indices[distinct_indices >= 0]
        word_counts = ragged.take_padded(corpus.word_counts, distinct_indices, 0)

        encoder_vectors = word_states = None
        lexicon_weights = np.zeros(word_counts.sum(), "f4")
        if isinstance(source, _TrainingWords):
            encoder_vectors = self._gather_encoder_vectors(inputs.mode, source.encoder_vectors, sentence_indices)
            if source.lexicon_weights is not None:
                lexicon_weights = source.lexicon_weights[corpus.get_word_indices(sentence_indices)]
        else:
            word_states = self._gather_word_states(inputs, source, sentence_indices)
            if self._lexicon and inputs.mode == REVIEW_GIVEN:
                lexicon_weights = self._lexicon.compute_word_weights(corpus, sentence_indices)

        word_sentences, word_positions = build_segment_indices(word_counts, context.device)
        batch = WordBatch(
            encoder_vectors=encoder_vectors,
            word_states=word_states,
            lexicon_weights=context.to_device(lexicon_weights),
            word_sentences=word_sentences,
            word_positions=word_positions,
            slot_sentences=context.to_device(inverse.reshape(slots.shape)),
            first_slots=context.to_device(first_slots),
        )
        return batch, slots >= 0

    def export_arrays(self) -> ModelArrays:
        text_states: Arrays = {}
        for mode, source in self._sources.items():
            assert isinstance(source, QuantizedWordStates)
            text_states |= source.to_arrays(mode)
        return ModelArrays(self._lexicon.to_arrays() if self._lexicon else {}, text_states)

    def import_arrays(self, arrays: ModelArrays) -> None:
        self._sources = {
            mode: QuantizedWordStates.from_arrays(arrays.text_states, mode) for mode in self._word_encoders
        }
        if self._config.lexicon:
            self._lexicon = Lexicon.from_arrays(arrays.fitted_arrays)


@dataclass(frozen=True)
class ReviewVectors(ArrayState):
    stored_names: ClassVar = {"keys": "review_keys", "vectors": "review_vectors"}

    keys: np.ndarray  # (R,): the content hash of each review with text
    vectors: np.ndarray  # (R, encoder width)

    @cached_property
    def key_index(self) -> pd.Series:
        return build_key_index(self.keys)


def _join_sentences(corpus: Corpus, sentence_indices: np.ndarray) -> str:
    return " ".join(map(corpus.get_sentence_text, sentence_indices))


class ReviewVectorStore(TextStore):
    """For review-level encoding. A review with masked sentences is a new text, so each mask runs the encoder."""

    _stored: ReviewVectors

    def __init__(self, context: RunContext, encoder: Encoder, review_encoders: dict[Mode, ReviewEncoder]) -> None:
        super().__init__(context, encoder)
        self._review_encoders = review_encoders

    def encode_corpus(self) -> np.ndarray:
        corpus = self._context.corpus
        review_indices = np.unique(corpus.sentence_review_indices)
        texts = [_join_sentences(corpus, corpus.get_review_sentences(index)) for index in review_indices[:, None]]
        vectors = encode_cached(self._encoder, texts, np.ones(len(texts), int), self._context.cache_context)
        self._stored = ReviewVectors(compute_content_keys(texts), np.array(vectors))
        return self._stored.vectors

    @contextmanager
    def prepare_training(self, mode: Mode, vectors: np.ndarray, residuals: np.ndarray) -> Iterator[None]:
        self._review_encoders[mode].projection(self._context.to_device(vectors[:1]))  # initializes the lazy layer
        yield

    def collate(self, inputs: ModelInputs) -> tuple[ReviewBatch, np.ndarray]:
        corpus, slots = inputs.corpus, inputs.sentence_indices.reshape(len(inputs), -1)
        slot_mask, texts = np.zeros(slots.shape, bool), []
        for batch_index, sentence_indices in enumerate(slots):
            slot_reviews = corpus.sentence_review_indices[sentence_indices]
            for _, group in groupby(np.flatnonzero(sentence_indices >= 0), slot_reviews.__getitem__):
                review_slots = list(group)
                slot_mask[batch_index, review_slots[0]] = True
                texts.append(_join_sentences(corpus, sentence_indices[review_slots]))

        stored_indices = find_key_indices(self._stored.key_index, compute_content_keys(texts))
        vectors = self._stored.vectors[stored_indices]
        new_indices = np.flatnonzero(stored_indices < 0)
        if len(new_indices):
            new_texts = [texts[index] for index in new_indices]
            vectors[new_indices] = np.concatenate(self._encoder.encode_custom_text(new_texts))
        return ReviewBatch(self._context.to_device(vectors), self._context.to_device(slot_mask)), slot_mask

    def export_arrays(self) -> ModelArrays:
        return ModelArrays(text_states=self._stored.to_arrays())

    def import_arrays(self, arrays: ModelArrays) -> None:
        self._stored = ReviewVectors.from_arrays(arrays.text_states)
