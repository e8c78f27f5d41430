"""A lexicon: ridge regression of the bias model's residuals on unigrams and bigrams.

A term is a unigram's vocabulary index, or `previous * vocabulary_size + word` for a bigram; 0 is no term.
Shapes: W is the total number of words in the given sentences.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from recsys.core import metrics, ragged
from recsys.core.ragged import PADDING_INDEX
from recsys.data.indices import VALID
from recsys.models.features.folds import assign_review_folds
from recsys.models.inputs import RunContext
from recsys.models.state import ArrayState
from recsys.text.corpus import Corpus

L2_PENALTIES = (3.0, 1.0, 10.0)  # the first is used if there is no validation set
MIN_TERM_COUNT = 2
REVIEW_BATCH_SIZE = 20_000  # counting terms takes many times the memory of the counts


def _extract_terms(corpus: Corpus, sentence_indices: np.ndarray) -> np.ndarray:
    """Return each word's unigram, and its bigram with the previous word of the sentence, shape (2, W)."""
    words = corpus.get_sentence_words(sentence_indices).astype(np.int64)
    previous_words = np.roll(words, 1)
    bigrams = previous_words * len(corpus.vocabulary) + words
    bigrams[(previous_words == 0) | (words == 0)] = 0
    bigrams[ragged.compute_offsets(corpus.word_counts[sentence_indices])[:-1]] = 0
    return np.stack([words, bigrams])


def select_frequent_terms(context: RunContext, batch_size: int = REVIEW_BATCH_SIZE) -> np.ndarray:
    """Return the sorted terms that occur at least MIN_TERM_COUNT times in the training text."""
    corpus = context.corpus
    batch_counts = [
        np.unique(_extract_terms(corpus, corpus.get_review_sentences(review_indices)), return_counts=True)
        for review_indices in ragged.iterate_chunks(context.data.train_indices, batch_size)
    ]
    batch_terms, counts = map(np.concatenate, zip(*batch_counts, strict=True))
    terms, inverse = np.unique(batch_terms, return_inverse=True)
    return terms[(np.bincount(inverse, counts) >= MIN_TERM_COUNT) & (terms > 0)]


def find_term_indices(corpus: Corpus, sentence_indices: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Return the index in the sorted `terms` of each word's unigram and bigram, or PADDING_INDEX: shape (2, W)."""
    word_terms = _extract_terms(corpus, sentence_indices)
    if not len(terms):
        return np.full(word_terms.shape, PADDING_INDEX)
    indices = np.searchsorted(terms, word_terms)
    return np.where(terms.take(indices, mode="clip") == word_terms, indices, PADDING_INDEX)


def build_count_matrix(
    term_indices: np.ndarray, row_indices: np.ndarray, word_weights: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    """Return weighted term counts, with `shape` (row_count, term_count).

    Args:
        term_indices: The result of `find_term_indices`, shape (2, W).
        row_indices: The row that each word is counted in, shape (W,).
        word_weights: What each word adds to the counts of its terms, shape (W,).
    """
    is_term = term_indices >= 0
    rows, values = (np.broadcast_to(array, is_term.shape)[is_term] for array in (row_indices, word_weights))
    return sparse.csr_array((values, (rows, term_indices[is_term])), shape)


def compute_idf(document_frequencies: np.ndarray, document_count: int) -> np.ndarray:
    """Return the smoothed inverse document frequency of each term, in the shape of `document_frequencies`."""
    return 1 + np.log((1 + document_count) / (1 + document_frequencies))


def _sum_term_weights(term_indices: np.ndarray, term_weights: np.ndarray) -> np.ndarray:
    """Return each word's weight, shape (W,). A bigram's weight is split equally between its two words."""
    unigram_weights, bigram_weights = ragged.take_padded(term_weights, term_indices, 0).astype(float)
    return unigram_weights + (bigram_weights + np.roll(bigram_weights, -1)) / 2


@dataclass(frozen=True)
class Lexicon(ArrayState):
    terms: np.ndarray  # (term_count,), sorted
    term_weights: np.ndarray  # (term_count,)

    def compute_word_weights(self, corpus: Corpus, sentence_indices: np.ndarray) -> np.ndarray:
        """Return shape (W,). A text's predicted residual is their sum over the square root of its word count."""
        return _sum_term_weights(find_term_indices(corpus, sentence_indices, self.terms), self.term_weights)


def _build_features(
    corpus: Corpus, review_indices: np.ndarray, terms: np.ndarray
) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the reviews' term indices (2, W), and their term counts over the square root of their word counts."""
    sentence_indices = corpus.get_review_sentences(review_indices)
    term_indices = find_term_indices(corpus, sentence_indices, terms).astype(np.int32)
    sentence_rows = np.arange(len(review_indices), dtype=np.int32).repeat(corpus.sentence_counts[review_indices])
    word_rows = sentence_rows.repeat(corpus.word_counts[sentence_indices])
    word_weights = 1 / np.sqrt(np.bincount(word_rows)[word_rows])
    return term_indices, build_count_matrix(term_indices, word_rows, word_weights, (len(review_indices), len(terms)))


def fit_lexicon(
    context: RunContext, residuals: np.ndarray, batch_size: int = REVIEW_BATCH_SIZE
) -> tuple[Lexicon, np.ndarray]:
    """Fit the term weights on the training reviews.

    Args:
        residuals: The regression target of every review, shape (review_count,).
        batch_size: The number of reviews whose terms are counted at once. It does not affect the result.

    Returns:
        The lexicon, and the weight of every word of the corpus. In a training review, these come from a fit without
        the review's fold.
    """
    data, corpus, train_indices = context.data, context.corpus, context.data.train_indices
    terms = select_frequent_terms(context, batch_size)
    batches = ragged.iterate_chunks(np.arange(len(data.ratings)), batch_size)
    batch_term_indices, features = zip(*(_build_features(corpus, batch, terms) for batch in batches), strict=True)
    features = sparse.vstack(features, "csr")
    idf = compute_idf(np.bincount(features[train_indices].indices, minlength=len(terms)), len(train_indices))
    idf /= 1 + np.log(1 + len(train_indices)) * 0.7  # so that a row's norm is near 1, as in TF-IDF
    features.data *= idf[features.indices]

    def solve_ridge(review_indices: np.ndarray, l2_penalty: float) -> np.ndarray:
        damping = np.sqrt(l2_penalty)
        return lsqr(features[review_indices], residuals[review_indices], damp=damping, atol=1e-3, btol=1e-3)[0]

    def compute_corpus_weights(term_weights: np.ndarray) -> np.ndarray:
        return np.concatenate([_sum_term_weights(indices, term_weights).astype("f4") for indices in batch_term_indices])

    valid_indices = data.get_partition_indices(VALID)
    l2_penalties = L2_PENALTIES if len(valid_indices) else L2_PENALTIES[:1]
    solutions = [solve_ridge(train_indices, l2_penalty) for l2_penalty in l2_penalties]
    best_index = 0
    if len(valid_indices):
        predictions = (features[valid_indices] @ solution for solution in solutions)
        best_index = int(np.argmin([metrics.compute_rmse(residuals[valid_indices], values) for values in predictions]))
    term_weights = solutions[best_index] * idf

    word_weights = compute_corpus_weights(term_weights)
    folds = assign_review_folds(data, context.seed)
    word_folds = folds.astype("i1")[corpus.sentence_review_indices].repeat(corpus.word_counts)
    for fold in np.unique(folds[train_indices]):
        fold_term_weights = solve_ridge(train_indices[folds[train_indices] != fold], l2_penalties[best_index]) * idf
        is_in_fold = word_folds == fold
        word_weights[is_in_fold] = compute_corpus_weights(fold_term_weights)[is_in_fold]
    return Lexicon(terms, term_weights.astype("f4")), word_weights
