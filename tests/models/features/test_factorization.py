import numpy as np

from recsys.models.features.factorization import fit_implicit_factors_by_fold, fit_rating_factors_by_fold
from recsys.models.features.folds import get_user_folds
from tests.models.helpers import change_training_rating, hold_out_review, list_reviews_with_history


def test_out_of_fold_rating_factors_exclude_target(run):
    review_index, changed_data = change_training_rating(run.data)
    fold = get_user_folds(run.data.user_indices[review_index])
    before, after = (fit_rating_factors_by_fold(data, 4, 1.0, 0) for data in (run.data, changed_data))
    # The Gram matrices do not depend on the factors' rotation.
    np.testing.assert_allclose(before[fold] @ before[fold].T, after[fold] @ after[fold].T, atol=1e-5)
    assert not np.allclose(before[-1] @ before[-1].T, after[-1] @ after[-1].T, atol=1e-3)


def test_out_of_fold_implicit_factors_exclude_target(run):
    review_index = list_reviews_with_history(run.data)[-1]
    fold = get_user_folds(run.data.user_indices[review_index])
    datasets = run.data, hold_out_review(run.data, review_index)
    before, after = (fit_implicit_factors_by_fold(data, 8, 0) for data in datasets)
    assert np.array_equal(before[fold], after[fold])
    assert not np.allclose(before[-1], after[-1])
