"""What every registered model must do. A new model is covered by its registry entry."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from recsys.core.modes import RANKING
from recsys.data.indices import TEST
from recsys.data.synthetic import generate_sample
from recsys.models.masks import InputMask
from recsys.models.registry import MODELS
from recsys.models.scoring import compute_ratings, compute_target_ranks, get_scorable_indices


@pytest.fixture(scope="module")
def run(train, tmp_path_factory):
    """Every model, trained for one epoch."""
    settings = {
        f"{name}.epochs": 1 for name, spec in MODELS.items() if "epochs" in spec.model_class.config_type.model_fields
    }
    reviews = generate_sample(user_count=24).reviews
    return train(tmp_path_factory.mktemp("runs") / "all", reviews, models=list(MODELS), settings=settings)


@pytest.fixture(params=list(MODELS))
def name(request):
    return request.param


@pytest.fixture
def model(run, name):
    return run.loaded.get_model(name)


def iterate_test_inputs(model):
    """Yield six test pairs in each of the model's modes."""
    for mode in model.capabilities.modes:
        review_indices = get_scorable_indices(model.context, TEST, mode)[:6]
        yield model.build_inputs(model.context.data.get_review_pairs(review_indices), mode)


def test_model_rates_or_ranks(model):
    assert model.capabilities.can_rate or model.capabilities.can_rank


def test_score_is_independent_of_batch(model):
    for inputs in iterate_test_inputs(model):
        single_inputs = (model.build_inputs(inputs.pairs[[index]], inputs.mode) for index in range(len(inputs)))
        expected = np.concatenate(list(map(model.compute_scores, single_inputs)))
        np.testing.assert_allclose(model.compute_scores(inputs), expected, atol=1e-4)


def test_loaded_model_matches_held_out_predictions(run, name, model):
    for mode, predictions in run.loaded.load_held_out(name).groupby("mode"):
        inputs = model.build_inputs(run.data.get_review_pairs(predictions.row.to_numpy()), mode)
        actual = compute_target_ranks(model, inputs) if mode == RANKING else compute_ratings(model, inputs)
        np.testing.assert_allclose(actual, predictions.value, atol=1e-5)


def test_unknown_id_gets_finite_prediction_and_notice(run, name):
    user_id, item_id = run.data.user_ids[0], run.data.item_ids[0]
    for pair, prefix in [(("nobody", item_id), "Unknown user"), ((user_id, "nothing"), "Unknown item")]:
        explanation = run.explain(*pair, model=name)
        assert np.isfinite(explanation.prediction)
        assert any(notice.startswith(prefix) for notice in explanation.notices)


def test_masked_score_is_independent_of_batch(model):
    rng = np.random.default_rng(0)
    for inputs in iterate_test_inputs(model):
        pair_inputs = inputs[[0]]
        mask = InputMask.build_unmasked(pair_inputs, 6)
        for keep_mask in vars(mask).values():
            keep_mask[1:] = rng.random(keep_mask[1:].shape) < 0.7
        scores = model.score_masked(pair_inputs, mask)
        assert scores[0] == pytest.approx(model.compute_scores(pair_inputs)[0], abs=1e-4)
        expected = [model.score_masked(pair_inputs, mask[[index]])[0] for index in range(6)]
        np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_score_is_constant_when_all_input_groups_are_masked(model):
    """No input reaches the score outside the declared groups."""
    for inputs in iterate_test_inputs(model):
        scores = []
        for index in range(len(inputs)):
            mask = InputMask.build_unmasked(inputs[[index]], 1)
            for group in model.capabilities.input_groups:
                getattr(mask, group)[:] = False
            scores.append(model.score_masked(inputs[[index]], mask)[0])
        assert np.ptp(scores) < 1e-4


def test_group_attributions_sum_to_prediction(run, name, model):
    for inputs in iterate_test_inputs(model):
        user_id = run.data.user_ids[inputs.pairs.user_indices[0]]
        item_id = run.data.item_ids[inputs.pairs.item_indices[0]]
        explanation = run.explain(user_id, item_id, model=name, mode=inputs.mode)
        assert explanation.mode == inputs.mode
        assert sum(source.value for source in explanation.sources) == pytest.approx(explanation.prediction, abs=1e-6)
        assert (explanation.sources[-1].name == "clipping") == (inputs.mode != RANKING)


def test_attention_sums_to_one_and_is_zero_on_padding(model):
    for inputs in iterate_test_inputs(model):
        with torch.no_grad():
            attention = model.score_batch(inputs).sentence_attention
        assert (attention is not None) == model.capabilities.has_attention
        if attention is not None:
            padding_mask = inputs.sentence_indices >= 0
            axes = 2 if inputs.mode == RANKING else (1, 2)
            assert not attention.numpy()[~padding_mask].any()
            np.testing.assert_allclose(attention.numpy().sum(axes), padding_mask.any(axes), atol=1e-5)


def test_text_changes_score_only_when_model_declares_it(model):
    for inputs in iterate_test_inputs(model):
        empty_inputs = replace(
            inputs,
            sentence_indices=np.full_like(inputs.sentence_indices, -1),
            topic_distributions=np.zeros_like(inputs.topic_distributions),
        )
        max_change = np.abs(model.compute_scores(inputs) - model.compute_scores(empty_inputs)).max()
        assert (max_change > 1e-6) == model.capabilities.reads_text


def test_model_supports_declared_modes(run, name, model):
    user_id = run.data.user_ids[3]
    if model.capabilities.can_rate:
        assert run.predict(run.data.reviews.head(20), model=name).prediction.between(*run.data.scale).all()
    if model.capabilities.can_rank:
        recommendations = run.recommend(user_id, top=1000, model=name)
        reviewed_items = set(run.data.reviews.query("user_id == @user_id").item_id)
        assert set(recommendations.item_id) == set(run.data.item_ids) - reviewed_items
        assert recommendations.score.is_monotonic_decreasing
        explanation = run.explain(user_id, recommendations.item_id[2], model=name, mode=RANKING)
        assert explanation.rank == 3
        assert explanation.prediction == pytest.approx(recommendations.score[2], abs=1e-4)
