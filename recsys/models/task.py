"""The interface between a model and the training loop."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Literal, Protocol

import numpy as np
from pydantic import Field
from torch import Tensor, nn

from recsys.core.config import Config
from recsys.core.ragged import ceil_div


class TrainingConfig(Config):
    """The hyperparameters of the training loop."""

    epochs: int = Field(
        30,
        ge=1,
        description="Maximum number of epochs. With no validation rows, at most `patience` + 1 passes are made.",
    )
    batch_size: int = Field(
        128, ge=1, description="Examples in one step. It is scaled up when an epoch exceeds `epoch_rows`."
    )
    micro_batch_size: int = Field(
        1024,
        ge=1,
        alias="chunk_size",
        description="Examples in a CPU's memory at once. A GPU takes as many as fit.",
    )
    learning_rate: float = Field(1e-3, gt=0, description="Initial learning rate of AdamW.")
    weight_decay: float = Field(
        0.0, ge=0, description="Weight decay per pass over the data, not per step, so that it suits any data size."
    )
    samples_per_epoch: int = Field(
        10_000,
        ge=1,
        alias="epoch_rows",
        description="With more examples, each epoch is a new sample of this size, or of a quarter of them if larger.",
    )
    patience: int = Field(5, ge=1, description="Epochs without improvement on the validation set before stopping.")
    min_relative_improvement: float = Field(
        0.0,
        ge=0,
        alias="tolerance",
        description="Fraction of the validation metric that an epoch must gain to count as an improvement.",
    )
    ema_epochs: float = Field(
        0.0,
        ge=0,
        alias="averaging",
        description="Span, in epochs, of the moving average of the weights. 0 turns averaging off.",
    )

    @classmethod
    def override_default(cls, name: str, default: Any) -> Any:
        """Return, for a subclass, the field `name` with another default and the same key, bounds and description."""
        field = cls.model_fields[name]
        bounds = {bound: value for constraint in field.metadata for bound, value in asdict(constraint).items()}
        return Field(default, alias=field.alias, description=field.description, **bounds)


@dataclass(frozen=True, kw_only=True)
class TrainingTask:
    """One set of parameters, and the loss that fits them.

    Attributes:
        name: The label of its learning curve. A task that is named after a mode is skipped if no one needs that mode.
        network: The trainer switches it between training and evaluation mode, and restores its best state.
        parameters: What the optimizer updates.
        example_count: The number of training examples.
        compute_loss: Takes example indices, shape (B,), and returns their mean loss.
        validate: Returns the value of `metric` on the validation set. None if there is no such set.
        example_sizes: Shape (example_count,). Examples of similar size are batched together, to minimize padding.
        has_batch_negatives: The examples of a batch are each other's negatives, so it cannot be split to fit the
            memory. `compute_loss` then also takes a micro-batch size, and keeps activations for that many at most.
    """

    name: str
    network: nn.Module
    parameters: list[nn.Parameter]
    example_count: int
    compute_loss: Callable[..., Tensor]
    validate: Callable[[], float] | None
    metric: Literal["rmse", "ndcg@10"]
    config: TrainingConfig
    example_sizes: np.ndarray | None = None
    has_batch_negatives: bool = False

    @property
    def epoch_size(self) -> int:
        return min(self.example_count, max(self.config.samples_per_epoch, self.example_count // 4))

    @property
    def batch_size(self) -> int:
        """It grows with the epoch: each step updates every id's embedding, so more steps would cost reviews × ids."""
        base_epoch_size = self.config.samples_per_epoch
        return self.config.batch_size * max(self.epoch_size, base_epoch_size) // base_epoch_size

    @property
    def steps_per_epoch(self) -> int:
        return ceil_div(self.epoch_size, self.batch_size)


class Trainer(Protocol):
    def run_task(self, task: TrainingTask) -> None:
        """Fit `task.parameters`, and leave `task.network` in evaluation mode with its best validated state."""
