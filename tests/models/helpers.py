"""What the tests of several models share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from recsys.data.dataset import Dataset
from recsys.models.registry import MODELS


@dataclass
class CallbackTrainer:
    """A Trainer that passes each task to a function."""

    run_task: Callable


def build_model(name, context, overrides):
    """Return the untrained model `name`, seeded, with `overrides` by config key."""
    torch.manual_seed(0)
    spec = MODELS[name]
    return spec.model_class(spec.model_class.config_type.build(name, "default", spec.overrides | overrides), context)


def compute_task_loss(task, batch_indices):
    if task.has_batch_negatives:
        return task.compute_loss(batch_indices, len(batch_indices))
    return task.compute_loss(batch_indices)


def list_trained_parameters(model):
    """Return the names of the parameters that get a non-zero gradient in any task of `model.fit`."""
    names = set()

    def run_two_steps(task):  # HNNER's output layer starts at zero, which blocks the first step's gradients
        task.network.train()
        optimizer = torch.optim.Adam(task.parameters, lr=0.01)
        for _ in range(2):
            optimizer.zero_grad()
            compute_task_loss(task, np.arange(48)).backward()
            optimizer.step()
        gradients = {name: parameter.grad for name, parameter in model.network.named_parameters()}
        names.update(
            name for name, gradient in gradients.items() if gradient is not None and gradient.abs().max() > 1e-9
        )

    model.fit(CallbackTrainer(run_two_steps))
    return names


def change_training_rating(data):
    """Return the index of a five-star training review with text, and a copy of `data` in which it has one star."""
    review_index = next(index for index in data.train_indices if data.ratings[index] == 5 and data.has_text[index])
    reviews = data.reviews.copy()
    reviews.loc[review_index, "rating"] = 1.0
    changed_data = Dataset(reviews, None, {})
    changed_data.mean_rating = data.mean_rating  # the only statistic that includes every training review
    return review_index, changed_data


def hold_out_review(data, review_index):
    """Return a copy of `data` in which the review is in the validation set."""
    partitions = data.reviews.split.mask(data.reviews.index == review_index, "valid")
    return Dataset(data.reviews.assign(split=partitions), None, {})


def list_reviews_with_history(data):
    """Return every tenth training review that has more than two earlier reviews by its user."""
    return [
        index for index in data.train_indices if len(data.visibility.get_history(data.user_indices[index], index)) > 2
    ][::10]
