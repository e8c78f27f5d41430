import numpy as np

from recsys.models.features.ngram_ridge import fit_lexicon
from tests.models.helpers import change_training_rating


def test_out_of_fold_word_weights_exclude_target(run):
    context = run.loaded.context
    review_index, changed_data = change_training_rating(run.data)
    word_indices = context.corpus.get_word_indices(context.corpus.get_review_sentences(np.array([review_index])))
    before, after = (fit_lexicon(context, data.ratings - 4)[1] for data in (run.data, changed_data))
    assert np.array_equal(before[word_indices], after[word_indices])
    assert not np.allclose(before, after)


def test_fit_lexicon_is_independent_of_batch_size(run):
    residuals = run.data.ratings - run.data.mean_rating
    expected_lexicon, expected_weights = fit_lexicon(run.loaded.context, residuals)
    lexicon, word_weights = fit_lexicon(run.loaded.context, residuals, batch_size=100)
    np.testing.assert_equal(lexicon.to_arrays(), expected_lexicon.to_arrays())
    np.testing.assert_array_equal(word_weights, expected_weights)
