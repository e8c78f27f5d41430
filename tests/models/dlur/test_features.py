from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from recsys.core.modes import RANKING
from recsys.data.dataset import Dataset
from recsys.data.indices import Pairs
from recsys.data.splitting import split_reviews
from recsys.models.dlur.features import (
    Cooccurrence,
    build_cooccurrence_tables,
    compute_popularity,
    compute_time_gap_buckets,
)
from recsys.models.dlur.lexical_match import LexicalMatch, build_word_profiles, compute_consensus_by_fold
from recsys.models.features.folds import get_user_folds
from tests.models.helpers import hold_out_review, list_reviews_with_history


def test_cooccurrence_excludes_reviews_of_same_user():
    rows = [("alone", item, step) for step, item in enumerate("abc")] + [("other", "a", 0), ("other", "d", 1)]
    reviews = pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"]).assign(rating=5.0, text="", split="train")
    data = Dataset(split_reviews(reviews, "column", 0), None, {})
    history_indices = data.visibility.get_history(0, 2)[None]
    counts = Cooccurrence(data, build_cooccurrence_tables(data)).compute_dense_counts(history_indices, np.arange(4))
    assert (counts[:, 0, :3] < 1e-6).all()
    assert (counts[:, 0, 3] > 0).all()


def test_time_gaps_start_at_latest_unmasked_review(run):
    days = [1000, 990, 990, 0, None]
    timestamps = pd.array([None if day is None else 86400 * day for day in days], run.data.reviews.timestamp.dtype)
    data = Dataset(run.data.reviews[:5].assign(timestamp=timestamps), None, {})
    unmasked, masked = compute_time_gap_buckets(data, np.array([[0, 1, 2, 3, 4], [-1, 1, 2, 3, 4]]))
    assert 0 == unmasked[0] < unmasked[1] == unmasked[2] < unmasked[3] < unmasked[4]
    assert list(masked[1:3]) == [0, 0]


def score_popularity(context, inputs):
    return compute_popularity(context.data, inputs.pairs, inputs.pairs.item_indices).item()


def score_lexical_match(context, inputs):
    return (
        LexicalMatch(context, build_word_profiles(context)).compute_features(inputs, inputs.pairs.item_indices).item()
    )


@pytest.mark.parametrize("score_pair", [score_popularity, score_lexical_match])
def test_feature_scores_training_pair_as_if_held_out(run, score_pair):
    context, model, errors = run.loaded.context, run.loaded.get_model("dlur"), []
    for review_index in list_reviews_with_history(run.data):
        inputs = model.build_inputs(run.data.get_review_pairs(np.array([review_index])), RANKING)
        no_target = replace(inputs, pairs=Pairs(inputs.pairs.user_indices, inputs.pairs.item_indices, np.array([-1])))
        expected = score_pair(replace(context, data=hold_out_review(run.data, review_index)), inputs)
        errors.append([abs(score_pair(context, each) - expected) for each in (inputs, no_target)])
    corrected_error, uncorrected_error = np.mean(errors, axis=0)
    assert corrected_error < uncorrected_error / 4


def test_out_of_fold_consensus_excludes_target(run):
    review_index = list_reviews_with_history(run.data)[-1]
    fold = get_user_folds(run.data.user_indices[review_index])
    datasets = run.data, hold_out_review(run.data, review_index)
    before, after = (compute_consensus_by_fold(replace(run.loaded.context, data=data))[fold] for data in datasets)
    assert np.corrcoef(before[after != 0], after[after != 0])[0, 1] > 0.99999
