"""User and item biases, solved by ridge regression on training reviews."""

from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np

from recsys.core import metrics
from recsys.data.dataset import Dataset
from recsys.data.indices import VALID, Pairs
from recsys.models.features.folds import assign_review_folds
from recsys.models.inputs import ModelInputs, normalize_ratings
from recsys.models.state import ArrayState, ModelArrays

BIAS_FOLD_COUNT = 20
BIAS_ITERATION_COUNT = 15
L2_PENALTIES = (5.0, 1.0, 2.0, 10.0, 20.0)  # the first is used if there is no validation set
SLOPE_L2_PENALTY = 4.0  # in squared rating units
STACKING_L2_PENALTY = 3.0
LOW_RATING_FRACTION = 0.375  # a rating in this lowest fraction of the scale counts as low

L2Penalties = tuple[float, float]  # of the user biases and of the item biases


@dataclass(frozen=True)
class Biases(ArrayState):
    """Each array ends with a zero, which index -1, an unknown id, selects."""

    user_bias: np.ndarray  # (user_count + 1,)
    item_bias: np.ndarray  # (item_count + 1,)

    def compute_sums(self, pairs: Pairs) -> np.ndarray:
        """Return each pair's user bias plus its item bias, shape (B,)."""
        return self.user_bias[pairs.user_indices] + self.item_bias[pairs.item_indices]


def fit_biases(
    data: Dataset, review_indices: np.ndarray, l2_penalties: L2Penalties, targets: np.ndarray | None = None
) -> Biases:
    """Fit biases on `review_indices` by alternating least squares.

    Args:
        targets: A centered value for every review, shape (review_count,). By default, the centered ratings.
    """
    users, items = data.user_indices[review_indices], data.item_indices[review_indices]
    values = data.ratings[review_indices] - data.mean_rating if targets is None else targets[review_indices]
    user_size, item_size = len(data.user_ids) + 1, len(data.item_ids) + 1
    user_denominators = l2_penalties[0] + np.bincount(users, minlength=user_size)
    item_denominators = l2_penalties[1] + np.bincount(items, minlength=item_size)
    user_bias = np.zeros(user_size)
    for _ in range(BIAS_ITERATION_COUNT):
        item_bias = np.bincount(items, values - user_bias[users], item_size) / item_denominators
        user_bias = np.bincount(users, values - item_bias[items], user_size) / user_denominators
    return Biases(user_bias, item_bias)


def select_l2_penalties(data: Dataset) -> L2Penalties:
    """Return the penalties whose biases have the lowest validation RMSE."""
    pairs = data.get_review_pairs(data.get_partition_indices(VALID))
    if not len(pairs):
        return L2_PENALTIES[0], L2_PENALTIES[0]

    def compute_error(l2_penalties: L2Penalties) -> float:
        predictions = data.mean_rating + fit_biases(data, data.train_indices, l2_penalties).compute_sums(pairs)
        return metrics.compute_rmse(data.ratings[pairs.target_indices], predictions.clip(*data.scale))

    return min(product(L2_PENALTIES, L2_PENALTIES), key=compute_error)


def _fit_bias_tables(
    data: Dataset, review_indices: np.ndarray, l2_penalties: L2Penalties, *, extended: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return `user_table` and `item_table` of a RidgeBiasState."""
    ratings = normalize_ratings(data)
    biases = fit_biases(data, review_indices, l2_penalties, ratings)
    if not extended:
        return biases.user_bias[:, None], biases.item_bias[:, None]

    low, high = data.scale
    columns = [biases]
    for indicator in (data.ratings >= high, data.ratings <= low + LOW_RATING_FRACTION * (high - low)):
        columns.append(fit_biases(data, review_indices, l2_penalties, indicator - indicator[review_indices].mean()))

    pairs, user_size = data.get_review_pairs(review_indices), len(biases.user_bias)
    item_biases = biases.item_bias[pairs.item_indices]
    residuals = ratings[review_indices] - biases.compute_sums(pairs)
    covariances = np.bincount(pairs.user_indices, residuals * item_biases, user_size)
    slopes = covariances / (np.bincount(pairs.user_indices, item_biases**2, user_size) + SLOPE_L2_PENALTY)
    return (
        np.column_stack([*(column.user_bias for column in columns), slopes]),
        np.column_stack([*(column.item_bias for column in columns), biases.item_bias]),
    )


def _gather_terms(user_table: np.ndarray, item_table: np.ndarray, pairs: Pairs) -> np.ndarray:
    """Return the terms (B, 2, C). If extended, the user's last one is their slope times the item's bias."""
    terms = np.stack([user_table[pairs.user_indices], item_table[pairs.item_indices]], axis=1)
    if terms.shape[2] > 1:
        terms[:, 0, -1] = terms[..., -1].prod(1)
        terms[:, 1, -1] = 0
    return terms


@dataclass(frozen=True)
class RidgeBiasState(ArrayState):
    """Column 0 of each table is the rating bias, in rating units.

    Extended biases have C = 4 columns. The next two are the biases of giving the top rating and a low rating. The
    last is the user's slope on the item's bias, and for an item that bias again.
    """

    stored_names: ClassVar = {"user_table": "users", "item_table": "items", "term_weights": "bias_weights"}

    user_table: np.ndarray  # (user_count + 1, C)
    item_table: np.ndarray  # (item_count + 1, C)
    term_weights: np.ndarray  # (2, C)


class RidgeBiasModel:
    """The biases that a network starts from.

    Attributes:
        state: Set by `fit`, or from a checkpoint.
        out_of_fold_biases: Set by `fit`: each review's user and item bias in rating units, shape (review_count, 2).
            Those of a training review come from a fit without its fold.
    """

    state: RidgeBiasState
    out_of_fold_biases: np.ndarray

    def __init__(self, data: Dataset, seed: int, *, extended: bool = False) -> None:
        self._data, self._seed, self._extended = data, seed, extended

    def fit(self) -> None:
        data, train_indices = self._data, self._data.train_indices
        l2_penalties = select_l2_penalties(data)
        user_table, item_table = _fit_bias_tables(data, train_indices, l2_penalties, extended=self._extended)
        terms = _gather_terms(user_table, item_table, data.get_review_pairs(np.arange(len(data.ratings))))
        folds = assign_review_folds(data, self._seed, BIAS_FOLD_COUNT)
        for fold in np.unique(folds[train_indices]):
            fold_indices, other_indices = np.flatnonzero(folds == fold), train_indices[folds[train_indices] != fold]
            if len(other_indices):
                tables = _fit_bias_tables(data, other_indices, l2_penalties, extended=self._extended)
                terms[fold_indices] = _gather_terms(*tables, data.get_review_pairs(fold_indices))
            else:
                terms[fold_indices] = 0

        weights = np.zeros(terms.shape[1:])
        weights[:, 0] = 1
        if self._extended:  # a ridge regression that shrinks towards the rating biases alone
            features = terms[train_indices].reshape(len(train_indices), -1)
            residuals = normalize_ratings(data, train_indices) - features @ weights.ravel()
            gram = features.T @ features + STACKING_L2_PENALTY * np.eye(weights.size)
            weights += np.linalg.solve(gram, features.T @ residuals).reshape(2, -1)
        self.state = RidgeBiasState(user_table.astype("f4"), item_table.astype("f4"), weights)
        self.out_of_fold_biases = (terms * weights).sum(2)

    def export_arrays(self) -> ModelArrays:
        return ModelArrays(self.state.to_arrays())

    def import_arrays(self, arrays: ModelArrays) -> None:
        self.state = RidgeBiasState.from_arrays(arrays.fitted_arrays)

    def compute_pair_biases(self, inputs: ModelInputs, *, out_of_fold: bool) -> np.ndarray:
        """Return each pair's user bias and item bias in rating units, shape (B, 2). Masked ids give zeros."""
        if out_of_fold:
            return self.out_of_fold_biases[inputs.pairs.target_indices]
        terms = _gather_terms(self.state.user_table, self.state.item_table, inputs.pairs)
        return (terms * self.state.term_weights).sum(2) * inputs.use_ids[:, None]

    def compute_bias_scores(self, inputs: ModelInputs, item_indices: np.ndarray, *, out_of_fold: bool) -> np.ndarray:
        """Return user bias plus item bias in rating units, shape (B, N), without the extended terms.

        Args:
            inputs: A batch of B pairs. A pair whose ids are masked scores 0.
            item_indices: Items to score, shape (B, N).
            out_of_fold: If True, ignore `item_indices` and return the out-of-fold bias of each training pair,
                shape (B, 1).
        """
        if out_of_fold:
            return self.out_of_fold_biases[inputs.pairs.target_indices].sum(1, keepdims=True)
        user_biases = self.state.user_table[inputs.pairs.user_indices, :1]
        return (user_biases + self.state.item_table[item_indices, 0]) * inputs.use_ids[:, None]
