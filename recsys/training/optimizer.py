"""AdamW with gradient clipping and an exponential moving average (EMA) of the weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from recsys.core.ragged import ceil_div
from recsys.models.task import TrainingTask

MAX_GRADIENT_NORM = 5.0
MAX_DECAY_PER_STEP = 0.5


class EmaOptimizer:
    """Updates a task's parameters. Weight decay applies to matrices only."""

    def __init__(self, task: TrainingTask) -> None:
        config, self._parameters = task.config, task.parameters
        steps_per_pass = ceil_div(task.example_count, task.batch_size)
        weight_decay = config.weight_decay / (config.learning_rate * steps_per_pass)
        groups = [
            {
                "params": [parameter for parameter in task.parameters if parameter.dim() > 1],
                "weight_decay": min(weight_decay, MAX_DECAY_PER_STEP / config.learning_rate),
            },
            {"params": [parameter for parameter in task.parameters if parameter.dim() <= 1], "weight_decay": 0},
        ]
        self._optimizer = torch.optim.AdamW(groups, lr=config.learning_rate, fused=True)
        self._weights = [parameter.detach() for parameter in task.parameters]
        self._averages = [weight.clone() for weight in self._weights]
        self._ema_steps = max(1.0, config.ema_epochs * task.steps_per_epoch)
        self._step_count = 0

    def step(self) -> None:
        torch.nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM, foreach=True)
        self._optimizer.step()
        self._step_count += 1
        torch._foreach_lerp_(self._averages, self._weights, 1 / min(self._step_count, self._ema_steps))

    def scale_learning_rate(self, factor: float) -> None:
        for group in self._optimizer.param_groups:
            group["lr"] *= factor

    @contextmanager
    def use_averaged_weights(self) -> Iterator[None]:
        """Replace the weights with their moving average within the block."""
        current_weights = [weight.clone() for weight in self._weights]
        torch._foreach_copy_(self._weights, self._averages)
        yield
        torch._foreach_copy_(self._weights, current_weights)
