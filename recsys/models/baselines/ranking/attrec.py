"""AttRec (Zhang et al. 2018): self-attention over the latest items, and a user embedding, in a metric space."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from recsys.core.modes import RANKING
from recsys.models.base import Capabilities, Ranker
from recsys.models.inputs import USER_SIDE, InputLimits, ModelInputs, RunContext, collate_history_items, collate_ids
from recsys.models.task import Trainer, TrainingConfig, TrainingTask
from recsys.models.task_builders import build_training_inputs, build_validator
from recsys.nn.layers import IdEmbedding
from recsys.nn.masking import masked_softmax, normalize_l1, pool_vectors


class AttRecConfig(TrainingConfig):
    embedding_size: int = Field(64, ge=2, multiple_of=2, description="Width of the user and item embeddings.")
    max_sequence_length: int = Field(3, ge=1, alias="history", description="Maximum number of history items.")
    long_term_weight: float = Field(
        0.2, ge=0, le=1, alias="long_term", description="Weight of the user embedding's distance (omega in the paper)."
    )
    margin: float = Field(0.5, gt=0, description="Margin of the hinge loss.")
    negatives: int = Field(128, ge=1, description="Number of sampled negatives, shared by a batch.")
    epochs: int = TrainingConfig.override_default("epochs", 40)
    batch_size: int = TrainingConfig.override_default("batch_size", 512)
    learning_rate: float = TrainingConfig.override_default("learning_rate", 0.01)
    weight_decay: float = TrainingConfig.override_default("weight_decay", 0.3)
    ema_epochs: float = TrainingConfig.override_default("ema_epochs", 1.0)
    min_relative_improvement: float = TrainingConfig.override_default("min_relative_improvement", 2e-3)


def _compute_squared_distances(queries: Tensor, items: Tensor) -> Tensor:
    """Return shape (B, N), for `queries` (B, d) and `items` (N, d)."""
    return queries.square().sum(1, keepdim=True) - 2 * queries @ items.T + items.square().sum(1)


class AttRecNetwork(nn.Module):
    def __init__(self, config: AttRecConfig, user_count: int, item_count: int) -> None:
        super().__init__()
        size = config.embedding_size
        self.user_embeddings = IdEmbedding(user_count, size)  # U
        self.long_term_embeddings = IdEmbedding(item_count, size)  # V
        self.short_term_embeddings = IdEmbedding(item_count, size)  # X
        self.projection = nn.Linear(size, size, bias=False)
        angles = torch.arange(config.max_sequence_length)[:, None] / 10000 ** (torch.arange(0, size, 2) / size)
        self.position_encodings = nn.Buffer(torch.cat([angles.sin(), angles.cos()], dim=1), persistent=False)

    def encode_intent(self, history_items: Tensor) -> Tensor:
        """Return the short-term intent (B, d) of `history_items` (B, L), which are padded with -1."""
        embeddings, padding_mask = self.short_term_embeddings(history_items), history_items >= 0
        keys = self.projection(embeddings + self.position_encodings[: history_items.shape[1]]).relu()
        # An item attends to itself only if it is the only one.
        off_diagonal = ~torch.eye(history_items.shape[1], dtype=torch.bool, device=history_items.device)
        attention_mask = padding_mask[:, None] & (off_diagonal | (padding_mask.sum(1) == 1)[:, None, None])
        weights = masked_softmax(keys @ keys.mT / keys.shape[2] ** 0.5, attention_mask)
        return pool_vectors(normalize_l1(padding_mask), weights @ embeddings)

    def forward(self, users: Tensor, history_items: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """Return the long-term and the short-term squared distances (B, N) from `users` (B,) to `items` (N,)."""
        return (
            _compute_squared_distances(self.user_embeddings(users), self.long_term_embeddings(items)),
            _compute_squared_distances(self.encode_intent(history_items), self.short_term_embeddings(items)),
        )


class AttRec(Ranker):
    config_type = AttRecConfig
    config: AttRecConfig
    network: AttRecNetwork
    capabilities = Capabilities(modes=(RANKING,), input_groups=("ids", "sequence"))

    def __init__(self, config: AttRecConfig, context: RunContext) -> None:
        super().__init__(config, context)
        self.input_limits = InputLimits(history_length=config.max_sequence_length)
        self.network = AttRecNetwork(config, len(context.data.user_ids), len(context.data.item_ids))

    def _score_items(self, inputs: ModelInputs, item_indices: np.ndarray) -> Tensor:
        users, history_items = collate_ids(self.context, inputs, USER_SIDE), collate_history_items(self.context, inputs)
        long_term, short_term = self.network(users, history_items, self.to_device(item_indices))
        weight = self.config.long_term_weight
        long_term_mask = self.to_device(inputs.use_ids[:, None])
        short_term_mask = self.to_device((inputs.use_ids | inputs.use_sequence)[:, None])
        return -weight * long_term * long_term_mask - (1 - weight) * short_term * short_term_mask

    def score_catalogue(self, inputs: ModelInputs) -> Tensor:
        return self._score_items(inputs, np.arange(len(self.context.data.item_ids)))

    def _compute_hinge_loss(self, inputs: ModelInputs) -> Tensor:
        data, pairs = self.context.data, inputs.pairs
        negatives = torch.randint(len(data.item_ids), (self.config.negatives,)).numpy()
        item_indices, columns = np.unique(np.concatenate([pairs.item_indices, negatives]), return_inverse=True)
        positive_columns, negative_columns = map(self.to_device, np.split(columns, [len(pairs)]))
        scores = self._score_items(inputs, item_indices)
        differences = scores.index_select(1, negative_columns) - scores.gather(1, positive_columns[:, None])
        is_negative = self.to_device(~data.is_training_pair(pairs.user_indices[:, None], negatives))
        return ((self.config.margin + differences).relu() * is_negative).mean()

    def fit(self, trainer: Trainer) -> None:
        inputs = build_training_inputs(self, RANKING)
        task = TrainingTask(
            name=RANKING,
            network=self.network,
            parameters=list(self.network.parameters()),
            example_count=len(inputs),
            compute_loss=lambda batch_indices: self._compute_hinge_loss(inputs[batch_indices]),
            validate=build_validator(self, RANKING),
            metric="ndcg@10",
            config=self.config,
        )
        trainer.run_task(task)
