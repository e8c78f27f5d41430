"""Folds of the training reviews, for out-of-fold features."""

import numpy as np

from recsys.data.dataset import Dataset

FOLD_COUNT = 5


def assign_review_folds(data: Dataset, seed: int, fold_count: int = FOLD_COUNT) -> np.ndarray:
    """Return each review's fold, shape (review_count,): the same within a duplicate group, and -1 outside training."""
    groups = data.duplicate_groups[data.train_indices]
    _, first_indices, inverse = np.unique(groups, return_index=True, return_inverse=True)
    random_folds = np.random.default_rng(seed).permutation(len(groups)) % fold_count
    folds = np.full(len(data.ratings), -1)
    folds[data.train_indices] = random_folds[first_indices][inverse]
    return folds


def get_user_folds(user_indices: np.ndarray) -> np.ndarray:
    """Return each user's fold, in the shape of `user_indices`."""
    return user_indices % FOLD_COUNT
