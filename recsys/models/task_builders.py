"""The inputs, validators and tasks that a model's `fit` is made of."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from recsys.core import metrics
from recsys.core.modes import RANKING, REVIEW_GIVEN, Mode
from recsys.data.indices import TRAIN, VALID
from recsys.models.base import Recommender
from recsys.models.inputs import ModelInputs, RunContext
from recsys.models.scoring import MAX_VALIDATION_PAIRS, compute_ratings, compute_target_ranks, get_scorable_indices
from recsys.models.state import ArrayState
from recsys.models.task import TrainingConfig, TrainingTask


def build_training_inputs(model: Recommender, mode: Mode) -> ModelInputs:
    review_indices = get_scorable_indices(model.context, TRAIN, mode)
    return model.build_inputs(model.context.data.get_review_pairs(review_indices), mode)


def sample_validation_indices(context: RunContext, mode: Mode, max_count: int = MAX_VALIDATION_PAIRS) -> np.ndarray:
    """Return a seeded sample of at most `max_count` validation reviews, as sorted indices."""
    review_indices = get_scorable_indices(context, VALID, mode)
    return np.sort(np.random.default_rng(context.seed).permutation(review_indices)[:max_count])


def build_validation_inputs(model: Recommender, mode: Mode) -> ModelInputs | None:
    """Return None if `mode` can score no validation review."""
    review_indices = sample_validation_indices(model.context, mode)
    if not len(review_indices):
        return None
    return model.build_inputs(model.context.data.get_review_pairs(review_indices), mode)


def build_ranking_validator(
    inputs: ModelInputs | None, rank_targets: Callable[[ModelInputs], np.ndarray]
) -> Callable[[], float] | None:
    """Return a function that computes the NDCG@10 of `rank_targets(inputs)`, or None with no `inputs`."""
    if inputs is None:
        return None
    return lambda: metrics.compute_ndcg(rank_targets(inputs), 10)


def build_validator(model: Recommender, mode: Mode) -> Callable[[], float] | None:
    """Return a function that computes the validation RMSE, or NDCG@10 for ranking. None with no validation set."""
    inputs = build_validation_inputs(model, mode)
    if inputs is None:
        return None
    if mode == RANKING:
        return build_ranking_validator(inputs, partial(compute_target_ranks, model))
    ratings = model.context.data.ratings[inputs.pairs.target_indices]
    return lambda: metrics.compute_rmse(ratings, compute_ratings(model, inputs))


def assign_best_state(model: Recommender, mode: Mode, states: Iterable[ArrayState]) -> None:
    """Set `model.state` to the one of `states` that validates best in `mode`, or with no validation set the first."""
    validate = build_validator(model, mode)
    best_state, best_error = None, np.inf
    for state in states:
        model.state = state
        if validate is None:
            return
        error = -validate() if mode == RANKING else validate()
        if best_state is None or error < best_error:
            best_state, best_error = state, error
    model.state = best_state


def build_rating_task(model: Recommender, mode: Mode, network: nn.Module, config: TrainingConfig) -> TrainingTask:
    """Return the task that fits `network` to the squared error of `model.score_batch` on the training ratings."""
    inputs = build_training_inputs(model, mode)

    def compute_loss(batch_indices: np.ndarray) -> Tensor:
        ratings = model.to_device(model.context.data.ratings[inputs.pairs.target_indices[batch_indices]])
        return functional.mse_loss(model.score_batch(inputs[batch_indices], out_of_fold=True).score, ratings)

    return TrainingTask(
        name=mode,
        network=network,
        parameters=list(network.parameters()),
        example_count=len(inputs),
        compute_loss=compute_loss,
        validate=build_validator(model, mode),
        metric="rmse",
        config=config,
        example_sizes=(inputs.sentence_indices >= 0).sum((1, 2)) if mode == REVIEW_GIVEN else None,
    )
