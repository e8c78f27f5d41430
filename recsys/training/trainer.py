"""The training loop of all models: AdamW, learning rate decay on a plateau, and early stopping.

It is not a library's, because it samples epochs, retries a step that runs out of memory, and reports to the pages.
"""

import math
import time
from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recsys.core import ragged
from recsys.core.device import AdaptiveBatchSize
from recsys.core.errors import Remedy, UserError
from recsys.core.progress import create_progress_bar, report_epoch
from recsys.models.base import Recommender
from recsys.models.checkpoint import round_to_float16
from recsys.models.task import TrainingTask
from recsys.training.optimizer import EmaOptimizer

PLATEAU_FACTOR = 0.9
SORTED_BATCH_COUNT = 12  # the examples of this many batches at a time are sorted by size
MAX_NEGATIVE_POOL_SIZE = 1024  # in-batch negatives come from at most this many examples, on any device


def sample_batches(task: TrainingTask, rng: np.random.Generator) -> list[np.ndarray]:
    """Return the example indices of each step of one epoch."""
    order = rng.permutation(task.example_count)[: task.epoch_size]
    if task.example_sizes is not None:
        blocks = np.arange(len(order)) // (SORTED_BATCH_COUNT * task.batch_size)
        order = order[np.lexsort((task.example_sizes[order], blocks))]
    batches = list(ragged.iterate_chunks(order, task.batch_size))
    return [batches[index] for index in rng.permutation(len(batches))]


def accumulate_gradients(task: TrainingTask, batch_indices: np.ndarray, micro_batch_size: int) -> Tensor:
    """Set the gradients of `task.parameters` to those of the batch's mean loss, and return that loss."""
    for parameter in task.parameters:
        parameter.grad = None
    losses = []
    chunk_size = MAX_NEGATIVE_POOL_SIZE if task.has_batch_negatives else micro_batch_size
    for chunk in ragged.iterate_chunks(batch_indices, chunk_size):
        mean_loss = task.compute_loss(chunk, micro_batch_size) if task.has_batch_negatives else task.compute_loss(chunk)
        loss = mean_loss * len(chunk) / len(batch_indices)
        loss.backward()
        losses.append(loss.detach())
    return torch.stack(losses).sum()


def run_step(
    task: TrainingTask, optimizer: EmaOptimizer, batch_indices: np.ndarray, micro_batch_size: AdaptiveBatchSize
) -> Tensor:
    """Update the parameters from one batch, and return its mean loss."""
    loss = micro_batch_size.run_with_oom_retry(lambda size: accumulate_gradients(task, batch_indices, size))
    optimizer.step()
    return loss


def _get_epoch_count(task: TrainingTask) -> int:
    if task.validate:
        return task.config.epochs
    # With no validation set, training makes `patience + 1` passes over the examples.
    return min(task.config.epochs, (1 + task.config.patience) * task.example_count // task.epoch_size)


class _EarlyStopping:
    """Tracks the lowest validation error, and the network's state at that epoch."""

    def __init__(self, task: TrainingTask) -> None:
        self._task = task
        self.best_error = math.inf
        self.best_state: dict[str, Tensor] = {}
        self.epochs_without_improvement = 0

    def record_error(self, error: float) -> None:
        if error < self.best_error - self._task.config.min_relative_improvement * abs(error):
            self.epochs_without_improvement = 0
        else:
            self.epochs_without_improvement += 1
        if error < self.best_error:
            self.best_error = error
            self.best_state = {name: tensor.clone() for name, tensor in self._task.network.state_dict().items()}


class GradientTrainer:
    """The Trainer that a model's `fit` receives.

    Attributes:
        curves: One record for each epoch of each task that has run.
    """

    def __init__(self, model: Recommender, model_name: str, skipped_tasks: Collection[str] = ()) -> None:
        self._model, self._model_name, self._skipped_tasks = model, model_name, skipped_tasks
        self.curves: list[dict[str, Any]] = []

    def _check_finite(self, task: TrainingTask, epoch: int, name: str, value: float | None) -> None:
        if value is not None and not math.isfinite(value):
            raise UserError(
                f"Training {self._model_name}, {task.name} diverged in epoch {epoch}: the {name} is {value}, "
                f"with a learning rate of {task.config.learning_rate:g}.",
                remedy=Remedy("set_option", "settings", purpose="To use a lower learning_rate"),
            )

    def _set_training_mode(self, task: TrainingTask, *, is_training: bool) -> None:
        task.network.train(is_training)
        self._model.clear_caches()

    def run_task(self, task: TrainingTask) -> None:
        if task.name in self._skipped_tasks:
            return
        context, config, epoch_count = self._model.context, task.config, _get_epoch_count(task)
        rng, optimizer, stopping = np.random.default_rng(context.seed), EmaOptimizer(task), _EarlyStopping(task)
        is_cuda = context.device.type == "cuda"
        micro_batch_size = AdaptiveBatchSize(task.batch_size if is_cuda else config.micro_batch_size)

        with create_progress_bar(f"{self._model_name}, {task.name}", epoch_count * task.steps_per_epoch, "step") as bar:
            for epoch in range(1, epoch_count + 1):
                start_time, losses = time.perf_counter(), []
                self._set_training_mode(task, is_training=True)
                for batch_indices in sample_batches(task, rng):
                    losses.append(run_step(task, optimizer, batch_indices, micro_batch_size))
                    bar.update()
                self._set_training_mode(task, is_training=False)
                loss = float(torch.stack(losses).mean())
                self._check_finite(task, epoch, "loss", loss)

                with optimizer.use_averaged_weights():
                    metric_value = task.validate() if task.validate else None
                    self._check_finite(task, epoch, f"validation {task.metric}", metric_value)
                    if metric_value is None:
                        stopping.record_error(-epoch)  # the latest epoch counts as the best
                    else:
                        stopping.record_error(metric_value if task.metric == "rmse" else -metric_value)
                self._record_epoch(task, epoch, loss, metric_value, time.perf_counter() - start_time)
                if metric_value is not None:
                    status = f"epoch {epoch}, best validation {task.metric} {abs(stopping.best_error):.4f}"
                    bar.set_postfix_str(status, refresh=False)

                if stopping.epochs_without_improvement >= config.patience:
                    bar.total = bar.n
                    break
                if stopping.epochs_without_improvement:
                    optimizer.scale_learning_rate(PLATEAU_FACTOR)
        task.network.zero_grad()
        task.network.load_state_dict(stopping.best_state)
        self._model.clear_caches()

    def _record_epoch(
        self, task: TrainingTask, epoch: int, loss: float, metric_value: float | None, seconds: float
    ) -> None:
        record = {
            "task": task.name,
            "epoch": epoch,
            "passes": round(epoch * task.epoch_size / task.example_count, 3),
            "loss": loss,
            task.metric: metric_value,
            "seconds": round(seconds, 2),
        }
        self.curves.append(record)
        report_epoch(self._model_name, record)


def train_model(model: Recommender, model_name: str, skipped_tasks: Collection[str] = ()) -> list[dict[str, Any]]:
    """Fit `model`, except for the tasks named in `skipped_tasks`, and return one record for each epoch."""
    if model.network is not None:
        model.network.to(model.context.device).eval()
    trainer = GradientTrainer(model, model_name, skipped_tasks)
    model.fit(trainer)
    if model.network is not None:
        round_to_float16(model.network)
    model.clear_caches()
    return trainer.curves
