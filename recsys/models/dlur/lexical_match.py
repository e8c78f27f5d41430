"""Word profiles of the items' training reviews, and how well a user's text or one sentence matches them.

Shapes: B pairs, N items to score, V vocabulary entries, W words of the users' documents in a batch.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from recsys.core import ragged
from recsys.data.indices import TRAIN, Pairs
from recsys.models.dlur.features import find_training_targets
from recsys.models.features.cache import Tables
from recsys.models.features.folds import FOLD_COUNT, get_user_folds
from recsys.models.features.sparse import ItemMatrix, build_item_review_matrix, downcast_indices
from recsys.models.inputs import USER_SIDE, ModelInputs, RunContext

MAX_ITEM_FREQUENCY = 0.5  # a word in the reviews of a larger fraction of the items distinguishes none
PRIOR_WORD_COUNT = 3.0  # average words added to each text, so that a short text scores near the average
PRIOR_REVIEW_COUNT = 5  # average reviews added to each item
RATIO_OFFSET = 0.3  # keeps the logarithm of the match ratio finite


def _compute_squared_norms(matrix: sparse.csr_array) -> np.ndarray:
    """Return one for each row. scipy's `power` would sort the matrix first."""
    return sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape).sum(1)


def _compute_inverse_norms(squared_norms: np.ndarray) -> np.ndarray:
    """Return 1 / norm, or zero for a vector that is zero up to rounding."""
    return np.where(squared_norms > 1e-3, 1 / np.sqrt(squared_norms.clip(min=1e-3)), 0).astype("f4")


def _get_entries(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix[rows, columns] if len(rows) else np.zeros(0, "f4")


def _count_training_words(context: RunContext) -> sparse.csr_array:
    """Return the word counts (review_count, V). The rows of held-out reviews are empty."""
    words, lengths = context.corpus.get_review_words(context.data.train_indices)
    shape = len(lengths), len(context.corpus.vocabulary)
    counts = sparse.csr_array((np.ones(len(words), "f4"), words, ragged.compute_offsets(lengths)), shape)
    counts = downcast_indices(counts)
    counts.sum_duplicates()
    return counts


def compute_consensus_by_fold(context: RunContext) -> np.ndarray:
    """Return how widely the other reviews of the same item use each training sentence's words.

    Returns:
        Standardized scores, shape (FOLD_COUNT + 1, sentence_count + 1). Row f counts no review by a user of fold f,
        and the last row counts all. The last column is zero, for the padding index.
    """
    data, corpus = context.data, context.corpus
    review_words, item_reviews = _count_training_words(context), build_item_review_matrix(data)
    sentence_indices = corpus.get_review_sentences(data.train_indices)
    lengths, words = corpus.word_counts[sentence_indices], corpus.get_sentence_words(sentence_indices)
    coordinates = np.repeat(np.arange(len(sentence_indices)), lengths), words
    shape = len(sentence_indices), len(corpus.vocabulary)
    sentence_rows, words = sparse.csr_array((words > 0, coordinates), shape).nonzero()  # distinct in each sentence
    tables = np.zeros((FOLD_COUNT + 1, len(corpus.sentence_keys) + 1), "f2")
    if not len(words):
        return tables

    review_indices = corpus.sentence_review_indices[sentence_indices[sentence_rows]]
    item_indices = data.item_indices[review_indices]
    for fold, table in enumerate(tables):
        is_counted = ((data.partitions == TRAIN) & (get_user_folds(data.user_indices) != fold)).astype("f4")
        frequencies = ((item_reviews * is_counted) @ review_words.sign()).tocsr().sorted_indices()
        prior_frequencies = PRIOR_REVIEW_COUNT * frequencies.sum(0) / max(1, is_counted.sum())
        other_frequencies = _get_entries(frequencies, item_indices, words) - is_counted[review_indices]
        other_review_counts = (item_reviews @ is_counted)[item_indices] - is_counted[review_indices]
        fractions = (other_frequencies + prior_frequencies[words]) / (other_review_counts + PRIOR_REVIEW_COUNT)
        scores = np.bincount(sentence_rows, fractions, len(sentence_indices)) / (lengths + PRIOR_WORD_COUNT)
        table[sentence_indices] = (scores - scores.mean()) / (scores.std() or 1)
    return tables


def build_word_profiles(context: RunContext) -> Tables:
    """Return the TF-IDF vectors of the training reviews and their sums by item, under their stored names."""
    review_vectors, item_reviews = _count_training_words(context), build_item_review_matrix(context.data)
    item_count, word_counts = item_reviews.shape[0], np.ones(review_vectors.shape[0]) @ review_vectors
    item_counts = np.bincount((item_reviews @ review_vectors).indices, minlength=len(word_counts))
    item_frequencies = (1 + item_counts) / (1 + item_count)
    idf = np.where(item_frequencies <= MAX_ITEM_FREQUENCY, -np.log(item_frequencies), 0).astype("f4")
    idf[0] = 0  # out-of-vocabulary words

    # The values are scaled in place: scipy's products with a vector rebuild the whole matrix.
    review_vectors.data = np.log1p(review_vectors.data) * idf[review_vectors.indices]
    review_vectors.eliminate_zeros()
    inverse_norms = _compute_inverse_norms(_compute_squared_norms(review_vectors))
    review_vectors.data *= inverse_norms.repeat(np.diff(review_vectors.indptr))
    word_items = (item_reviews @ review_vectors).T.tocsr()
    item_profiles = word_items.T.tocsr()  # transposing twice sorts each row
    squared_norms = _compute_squared_norms(item_profiles)
    word_items.data *= _compute_inverse_norms(squared_norms)[word_items.indices]
    return {
        "reviews": review_vectors,  # (review_count, V), with unit rows
        "profiles": item_profiles,  # (item_count, V)
        "by_word": word_items,  # (V, item_count): the profiles, normalized and transposed
        "squares": squared_norms,  # (item_count,), of the profiles
        "rarity": idf,  # (V,)
        "usual": word_items.sum(1) / item_count * idf,  # (V,): each word's mean match over the items
        "uses": word_counts,  # (V,)
    }


@dataclass(frozen=True)
class UserWords:
    """The words with a non-zero IDF in the users' documents. Each array has shape (W,)."""

    batch_indices: np.ndarray
    slots: np.ndarray  # of the sentence in the document
    positions: np.ndarray  # of the word in the sentence
    word_indices: np.ndarray  # in the vocabulary


class LexicalMatch:
    """The log ratio of the match of the user's words with an item's profile to their mean match over all items.

    Attributes:
        mean_matches: Each word's mean match over the items, shape (V,).
    """

    def __init__(self, context: RunContext, tables: Tables) -> None:
        self._data, self._corpus = context.data, context.corpus
        self._review_vectors, self._item_profiles = tables["reviews"], tables["profiles"]
        self._word_items, self._squared_norms = ItemMatrix(tables["by_word"]), tables["squares"]
        self._idf, self.mean_matches = tables["rarity"], tables["usual"]
        word_counts = tables["uses"]
        self._prior = PRIOR_WORD_COUNT * float(word_counts @ self.mean_matches / max(1, word_counts.sum()))

    def find_user_words(self, inputs: ModelInputs) -> UserWords:
        documents = inputs.sentence_indices[:, USER_SIDE]
        batch_indices, slots = np.nonzero(documents >= 0)
        sentence_indices = documents[batch_indices, slots]
        lengths, words = self._corpus.word_counts[sentence_indices], self._corpus.get_sentence_words(sentence_indices)
        positions = ragged.concatenate_ranges(np.zeros_like(lengths), lengths)
        mask = self._idf[words] > 0
        return UserWords(batch_indices.repeat(lengths)[mask], slots.repeat(lengths)[mask], positions[mask], words[mask])

    def _compute_held_out_norms(self, pairs: Pairs) -> np.ndarray:
        """Return the squared norm of each pair's item profile without the pair's review, shape (B,)."""
        squared_norms = self._squared_norms[pairs.item_indices].astype(float)
        batch_indices = np.flatnonzero(self._data.is_training_review(pairs.target_indices))
        if len(batch_indices):
            reviews = self._review_vectors[pairs.target_indices[batch_indices]]
            rows = np.arange(len(batch_indices)).repeat(np.diff(reviews.indptr))
            profile_values = _get_entries(self._item_profiles, pairs.item_indices[batch_indices][rows], reviews.indices)
            dot_products = np.bincount(rows, reviews.data * profile_values, len(batch_indices))
            squared_norms[batch_indices] += _compute_squared_norms(reviews) - 2 * dot_products
        return squared_norms

    def compute_target_matches(self, pairs: Pairs, words: UserWords) -> np.ndarray:
        """Return each word's match with the profile of its pair's item, without the pair's review, shape (W,)."""
        item_indices = pairs.item_indices[words.batch_indices]
        target_indices = pairs.target_indices[words.batch_indices]
        review_values = _get_entries(self._review_vectors, target_indices, words.word_indices)
        review_values = np.where(self._data.is_training_review(target_indices), review_values, 0)
        values = _get_entries(self._item_profiles, item_indices, words.word_indices) - review_values
        inverse_norms = _compute_inverse_norms(self._compute_held_out_norms(pairs))[words.batch_indices]
        inverse_norms[item_indices < 0] = 0
        return values.clip(min=0) * inverse_norms * self._idf[words.word_indices]

    def compute_ratio(self, match_sums: Any, mean_match_sums: Any) -> Any:
        """Return the smoothed ratio of two arrays or tensors, whose logarithm is the feature. No words give 1."""
        prior = self._prior + 1e-9
        return ((match_sums + prior) / (mean_match_sums + prior) + RATIO_OFFSET) / (1 + RATIO_OFFSET)

    def compute_features(self, inputs: ModelInputs, item_indices: np.ndarray) -> np.ndarray:
        """Return shape (B, N), for sorted `item_indices` (N,)."""
        pair_count, words = len(inputs), self.find_user_words(inputs)
        coordinates = words.batch_indices, words.word_indices
        queries = sparse.csr_array((self._idf[words.word_indices], coordinates), (pair_count, len(self._idf)))
        match_sums = self._word_items.multiply_columns(queries, item_indices)
        rows, columns = find_training_targets(self._data, inputs.pairs, item_indices)
        if len(rows):
            target_matches = self.compute_target_matches(inputs.pairs, words)
            match_sums[rows, columns] = np.bincount(words.batch_indices, target_matches, pair_count)[rows]
        mean_match_sums = np.bincount(words.batch_indices, self.mean_matches[words.word_indices], pair_count)
        return np.log(self.compute_ratio(match_sums, mean_match_sums.astype("f4")[:, None]))
