from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from recsys import UserError
from recsys.models.base import Recommender
from recsys.models.task import TrainingConfig, TrainingTask
from recsys.text.corpus import Corpus
from recsys.training.trainer import sample_batches, train_model

CONTEXT = SimpleNamespace(corpus=Corpus.build([], {}), device=torch.device("cpu"), seed=0)


class ScalarModel(Recommender):
    """Fits one weight to `compute_loss(weight, batch_indices)`, and takes its validation errors from a list."""

    def __init__(self, compute_loss, errors=None, *, example_count=1, **settings):
        super().__init__(TrainingConfig(**settings), CONTEXT)
        self.weight = nn.Parameter(torch.zeros(()))
        self.network = nn.ParameterList([self.weight])
        self.task = TrainingTask(
            name="scalar",
            network=self.network,
            parameters=[self.weight],
            example_count=example_count,
            compute_loss=lambda batch_indices: compute_loss(self.weight, batch_indices),
            validate=iter(errors).__next__ if errors else None,
            metric="rmse",
            config=self.config,
        )

    def fit(self, trainer):
        trainer.run_task(self.task)

    def score_batch(self, inputs, word_gate=None, *, out_of_fold=False):
        raise NotImplementedError


def build_increasing_model(errors):
    """Return a model whose weight increases by the learning rate, 1, in each epoch."""
    return ScalarModel(lambda weight, _: -weight, errors, patience=2, learning_rate=1.0)


def test_training_stops_after_patience_epochs_without_improvement():
    curves = train_model(build_increasing_model([3, 1, 2, 2, 0]), "model")
    assert [epoch["rmse"] for epoch in curves] == [3, 1, 2, 2]


def test_training_restores_weights_of_best_epoch():
    model = build_increasing_model([3, 1, 2, 2, 0])
    train_model(model, "model")
    assert model.weight.item() == pytest.approx(2)


def test_training_skips_named_task():
    assert train_model(build_increasing_model([1]), "model", skipped_tasks={"scalar"}) == []


def test_trainer_clears_caches_before_validation_and_after_restoring_weights():
    model, weights = build_increasing_model([1, 2, 2]), []
    model.clear_caches = lambda: weights.append(round(model.weight.item(), 1))
    train_model(model, "model")
    assert {1, 2, 2.9} <= set(weights)  # the third epoch has a decayed learning rate
    assert weights[-1] == 1


@pytest.mark.parametrize(("loss_scale", "error"), [(np.nan, 1.0), (1.0, np.nan)])
def test_training_raises_when_loss_or_validation_error_is_nan(loss_scale, error):
    with pytest.raises(UserError, match="diverged in epoch 1") as raised:
        train_model(ScalarModel(lambda weight, _: weight * loss_scale, [error]), "model")
    assert raised.value.remedy.option == "settings"


def test_more_examples_give_larger_batches_and_no_more_steps():
    task = ScalarModel(None, example_count=20, batch_size=4, epoch_rows=20).task
    small_epoch = sample_batches(task, np.random.default_rng(0))
    large_epoch = sample_batches(replace(task, example_count=400), np.random.default_rng(0))
    assert [len(batch) for batch in small_epoch] == [4, 4, 4, 4, 4]
    assert [len(batch) for batch in large_epoch] == [20, 20, 20, 20, 20]  # a quarter of the examples


def train_with_memory_limit(max_batch_size):
    """Return the loss curve of fitting a mean, on a device with memory for `max_batch_size` examples."""

    def compute_loss(weight, batch_indices):
        if len(batch_indices) > max_batch_size:
            raise torch.OutOfMemoryError
        return (weight - torch.from_numpy(np.sin(batch_indices) + 0.2).float()).square().mean()

    model = ScalarModel(compute_loss, example_count=64, batch_size=16, epochs=3, learning_rate=0.1)
    return [epoch["loss"] for epoch in train_model(model, "model")]


def test_out_of_memory_retry_changes_no_loss():
    assert train_with_memory_limit(3) == pytest.approx(train_with_memory_limit(16), rel=1e-5)


def test_training_suggests_cpu_when_one_example_exceeds_memory():
    with pytest.raises(UserError) as raised:
        train_with_memory_limit(0)
    assert (raised.value.remedy.option, raised.value.remedy.value) == ("device", "cpu")
