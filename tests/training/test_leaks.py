"""Training must not depend on the test reviews."""

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from recsys.models.checkpoint import FITTED_ARRAYS_FILE, WEIGHTS_FILE


@pytest.fixture(scope="module")
def rewritten_indices(run):
    return run.data.reviews.index[run.data.reviews.split == "test"][::2]


@pytest.fixture(scope="module")
def rewritten_run(run, rewritten_indices, train, tmp_path_factory):
    """The same run, but every other test review has a new text and a rating outside the scale."""
    reviews = run.data.reviews.drop(columns=["review_id", "moment"]).assign(synthetic="true")
    texts = [f"Leaked words number {index}. Dreadful zebra zebra!" for index in rewritten_indices]
    reviews.loc[rewritten_indices, "text"] = texts
    reviews.loc[rewritten_indices, "rating"] = np.where(reviews.rating[rewritten_indices] > 3, 0.5, 4.5)
    rewritten_run = train(tmp_path_factory.mktemp("rewritten"), reviews)
    assert rewritten_run.manifest.stages["hnner"] != run.manifest.stages["hnner"]
    return rewritten_run


def load_fitted_arrays(run):
    files = [(name, file_name) for name in run.model_names for file_name in (WEIGHTS_FILE, FITTED_ARRAYS_FILE)]
    files.append(("topics", "topics.safetensors"))
    return {file: load_file(run.loaded.get_stage_directory(file[0]) / file[1]) for file in files}


def test_vocabulary_and_scale_are_independent_of_test_reviews(run, rewritten_run):
    assert rewritten_run.loaded.context.corpus.vocabulary == run.loaded.context.corpus.vocabulary
    assert rewritten_run.data.scale == run.data.scale


def test_weights_are_independent_of_test_reviews(run, rewritten_run):
    np.testing.assert_equal(load_fitted_arrays(rewritten_run), load_fitted_arrays(run))


def test_predictions_change_only_for_rewritten_given_reviews(run, rewritten_run, rewritten_indices):
    def load_other_predictions(source_run, name):
        predictions = source_run.loaded.load_held_out(name)
        is_rewritten = predictions.row.isin(rewritten_indices) & (predictions["mode"] == "review-given")
        return predictions[~is_rewritten].reset_index(drop=True)

    for name in run.model_names:
        expected = load_other_predictions(run, name)
        pd.testing.assert_frame_equal(load_other_predictions(rewritten_run, name), expected, atol=1e-3)


@pytest.mark.parametrize("name", ["hnner", "dlur"])
def test_learning_curves_are_equal_when_seed_is_equal(run, rewritten_run, name):
    expected, actual = (
        pd.DataFrame(source_run.loaded.load_training_record(name)["curves"]).drop(columns="seconds")
        for source_run in (run, rewritten_run)
    )
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
