import numpy as np
import pandas as pd
import pytest

from recsys.core.errors import Remedy
from recsys.core.modes import HISTORY_ONLY, RANKING
from recsys.data.indices import TEST, VALID
from recsys.inference import held_out
from recsys.inference.held_out import describe_missing_held_out, get_held_out_indices, predict_held_out


@pytest.mark.parametrize(
    ("split_strategy", "expected"),
    [
        ("last", Remedy("set_option", "split", "random")),
        ("time", Remedy("set_option", "split", "last")),
        ("random", None),
        ("column", None),
    ],
)
def test_describe_missing_held_out_suggests_another_split(split_strategy, expected):
    assert describe_missing_held_out(split_strategy).remedy == expected


def test_get_held_out_indices_defaults_to_test_partition(demo):
    review_indices = get_held_out_indices(demo.loaded.context, HISTORY_ONLY)
    assert np.array_equal(review_indices, demo.data.get_partition_indices(TEST))


def test_get_held_out_indices_samples_only_ranking_when_catalogue_is_large(demo, monkeypatch):
    monkeypatch.setattr(held_out, "MAX_RANKING_SCORE_COUNT", 0)
    monkeypatch.setattr(held_out, "MIN_RANKING_SAMPLE_SIZE", 20)
    validation_indices = demo.data.get_partition_indices(VALID)
    sampled_indices = get_held_out_indices(demo.loaded.context, RANKING, VALID)
    assert len(np.intersect1d(sampled_indices, validation_indices)) == len(sampled_indices) == 20
    assert np.array_equal(get_held_out_indices(demo.loaded.context, HISTORY_ONLY, VALID), validation_indices)


@pytest.mark.parametrize("model_name", ["bias", "popularity"])
def test_predict_held_out_matches_stored_predictions(demo, model_name):
    predictions, diagnostics = predict_held_out(demo.loaded.get_model(model_name))
    pd.testing.assert_frame_equal(predictions, demo.loaded.load_held_out(model_name))
    assert diagnostics == {}
