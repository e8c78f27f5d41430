"""Latent factors of the ratings and of the interactions, solved on training reviews."""

import numpy as np
import torch
from scipy import linalg, sparse

from recsys.data.dataset import Dataset
from recsys.models.features.folds import FOLD_COUNT, get_user_folds

ALS_ITERATION_COUNT = 10
POWER_ITERATION_COUNT = 5


def _solve_ridge(targets: sparse.csr_array, fixed_factors: np.ndarray, l2_penalty: float) -> np.ndarray:
    """Return the factors (R, F) that fit the stored entries of `targets` (R, C), given `fixed_factors` (C, F)."""
    factor_count = fixed_factors.shape[1]
    is_observed = sparse.csr_array((np.ones(targets.nnz), targets.indices, targets.indptr), targets.shape)
    outer_products = np.einsum("if,ig->ifg", fixed_factors, fixed_factors).reshape(len(fixed_factors), -1)
    gram = (is_observed @ outer_products).reshape(-1, factor_count, factor_count)
    return np.linalg.solve(gram + l2_penalty * np.eye(factor_count), (targets @ fixed_factors)[..., None])[..., 0]


def fit_factors(
    data: Dataset, review_indices: np.ndarray, targets: np.ndarray, factor_count: int, l2_penalty: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Factorize `targets`, one value for each of `review_indices`, by alternating least squares.

    Returns:
        The user factors (user_count, factor_count) and the item factors (item_count, factor_count).
    """
    shape = len(data.user_ids), len(data.item_ids)
    by_user = sparse.csr_array((targets, (data.user_indices[review_indices], data.item_indices[review_indices])), shape)
    by_item = by_user.T.tocsr()
    item_factors = np.random.default_rng(seed).normal(0, 0.1, (shape[1], factor_count))
    for _ in range(ALS_ITERATION_COUNT):
        user_factors = _solve_ridge(by_user, item_factors, l2_penalty)
        item_factors = _solve_ridge(by_item, user_factors, l2_penalty)
    return user_factors, item_factors


def _list_fold_reviews(data: Dataset) -> list[np.ndarray]:
    """Return the training reviews without each fold's users, and then all training reviews."""
    folds = get_user_folds(data.user_indices[data.train_indices])
    return [data.train_indices[folds != fold] for fold in range(FOLD_COUNT + 1)]


def fit_implicit_factors_by_fold(data: Dataset, factor_count: int, seed: int) -> np.ndarray:
    """Return unit vectors from a truncated SVD of the interactions, which are similar for items with the same users.

    Returns:
        Shape (FOLD_COUNT + 1, item_count, factor_count). Entry f excludes the users of fold f, and the last no one.
    """
    item_count, user_count = len(data.item_ids), len(data.user_ids)
    fold_factors = np.zeros((FOLD_COUNT + 1, item_count, factor_count), "f4")
    for factors, review_indices in zip(fold_factors, _list_fold_reviews(data), strict=True):
        users, items = data.user_indices[review_indices], data.item_indices[review_indices]
        weights = ((1 + np.bincount(users)[users]) * (1 + np.bincount(items)[items])) ** -0.5
        matrix = sparse.csr_array((weights, (items, users)), (item_count, user_count))
        basis = np.random.default_rng(seed).normal(size=(item_count, min(factor_count, item_count)))
        for _ in range(POWER_ITERATION_COUNT):
            basis = torch.linalg.qr(torch.from_numpy(matrix @ (matrix.T @ basis))).Q.numpy()
        eigenvalues, rotation = np.linalg.eigh(basis.T @ (matrix @ (matrix.T @ basis)))
        factors[:, : len(rotation)] = basis @ rotation * eigenvalues.clip(min=0) ** 1.5
    return fold_factors / np.linalg.norm(fold_factors, axis=2, keepdims=True).clip(min=1e-6)


def fit_rating_factors_by_fold(data: Dataset, factor_count: int, l2_penalty: float, seed: int) -> np.ndarray:
    """Return the item factors of the centered ratings, in the layout of `fit_implicit_factors_by_fold`."""
    fold_factors = [
        fit_factors(data, reviews, data.ratings[reviews] - data.mean_rating, factor_count, l2_penalty, seed)[1]
        for reviews in _list_fold_reviews(data)
    ]
    # Factors are defined only up to a rotation, and one network takes those of every fold.
    aligned = [factors @ linalg.orthogonal_procrustes(factors, fold_factors[-1])[0] for factors in fold_factors]
    return np.stack(aligned).astype("f4")
