import numpy as np

from recsys.models.features.biases import RidgeBiasModel
from tests.models.helpers import change_training_rating


def fit_out_of_fold_biases(data):
    bias_model = RidgeBiasModel(data, seed=0)
    bias_model.fit()
    return bias_model.out_of_fold_biases


def test_out_of_fold_biases_exclude_target(run):
    review_index, changed_data = change_training_rating(run.data)
    before, after = fit_out_of_fold_biases(run.data), fit_out_of_fold_biases(changed_data)
    assert np.array_equal(before[review_index], after[review_index])
    assert not np.allclose(before, after)
